// The samples that compare and verify make up.
#ifndef ONNXEDIT_RUNTIME_MADE_UP_SAMPLES_H_
#define ONNXEDIT_RUNTIME_MADE_UP_SAMPLES_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "onnxedit/runtime/parts.h"
#include "onnxedit/samples.h"

namespace onnxedit {

// Whether the caller gave no values at all.
bool AreMadeUp(const std::vector<Sample>& samples);

// Takes a sample's name and inputs, and says whether the reference ran on them. An error ends the
// sampling.
using SampleVisitor = absl::FunctionRef<absl::StatusOr<bool>(const std::string&, NamedTensors)>;

struct SampleSubject {
  // The inputs are made for this one.
  const Model& model;
  const Model& other;
  // Pairs the inputs of `other` with those of `model`.
  NameMap inputs;
  bool other_is_reference = false;
  // As for FindThresholds.
  bool on_the_edge = true;
  bool zeros = true;
};

// Offers the usual inputs, at larger sizes until the reference runs; then other sizes, size 1, an
// empty cache, the values that either model compares its inputs with, a padded mask, negative
// integers, and zeros. None is much larger than the first.
absl::Status OfferMadeUpSamples(const SampleSubject& subject, const InputOptions& options,
                                SampleVisitor visit);

}  // namespace onnxedit

#endif  // ONNXEDIT_RUNTIME_MADE_UP_SAMPLES_H_
