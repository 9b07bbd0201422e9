// What run, compare and --verify share.
#ifndef ONNXEDIT_COMMANDS_RUNTIME_OPTIONS_H_
#define ONNXEDIT_COMMANDS_RUNTIME_OPTIONS_H_

#include "onnxedit/commands/command.h"
#include "onnxedit/compare.h"

namespace onnxedit {

std::vector<Parameter> WithRunOptions(std::vector<Parameter> own);
// Notes in the report which inputs will be made up.
absl::StatusOr<CompareOptions> ReadRunOptions(const Model& model, const Arguments& arguments,
                                              Report& report);
void FinishRunReport(const std::vector<absl::Status>& failures, Report& report);

// --atol and --rtol.
absl::StatusOr<Tolerance> ReadTolerance(const Arguments& arguments);

// Samples under the names of the original's inputs, or else of the edited model's.
absl::StatusOr<std::vector<Sample>> FindSamplesForEdit(const std::vector<std::string>& sources,
                                                       const Model& original, const Model& edited);

Json ComparisonToJson(const Comparison& comparison);

}  // namespace onnxedit

#endif  // ONNXEDIT_COMMANDS_RUNTIME_OPTIONS_H_
