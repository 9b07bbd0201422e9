// The verdict on one sample's outputs.
#ifndef ONNXEDIT_RUNTIME_JUDGE_H_
#define ONNXEDIT_RUNTIME_JUDGE_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "onnxedit/compare.h"

namespace onnxedit {

// Outputs that both have by name, and sequences, maps and optionals whose parts are not the same.
// `runs` are as for Measure.
std::vector<OutputComparison> MeasureOutputs(const std::string& sample, const NamedTensors& actual,
                                             const NamedTensors& reference,
                                             const Tolerance& tolerance,
                                             const std::vector<NamedTensors>& runs = {});

// As MeasureOutputs. Where the default tolerance fails, it measures the rounding noise of the model
// that gave `plain`, which `rerun` runs with other rounding errors. An output whose very shape
// changes with rounding is left out, with a note in `comparison`.
//
// Noise excuses only about 1% of a channel's scale. An output that needs more fails, unless the
// caller has other means to judge it: then it passes, and its failure is added to `unproven`.
std::vector<OutputComparison> MeasureBeyondNoise(
    const std::string& sample, const NamedTensors& actual, const NamedTensors& reference,
    const Tolerance& tolerance, const NamedTensors& plain,
    absl::FunctionRef<absl::StatusOr<NamedTensors>()> rerun, Comparison& comparison,
    std::vector<OutputComparison>* unproven = nullptr);

bool AllPassed(const std::vector<OutputComparison>& outputs);
void MergeOutputs(const std::vector<OutputComparison>& outputs, Comparison& comparison);
// Adds it unless it is there.
void AddNote(std::string note, Comparison& comparison);

}  // namespace onnxedit

#endif  // ONNXEDIT_RUNTIME_JUDGE_H_
