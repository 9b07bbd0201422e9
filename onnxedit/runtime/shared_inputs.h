// The same inputs for two models.
#ifndef ONNXEDIT_RUNTIME_SHARED_INPUTS_H_
#define ONNXEDIT_RUNTIME_SHARED_INPUTS_H_

#include "onnxedit/samples.h"

namespace onnxedit {

// `options` for `a`, with the dims that only `b` fixes. Fails if no input could suit both.
absl::StatusOr<InputOptions> SuitBoth(const Model& a, const Model& b, InputOptions options);

// The inputs of `from` under the names and types of `to`. Any others that it needs are made up.
absl::StatusOr<NamedTensors> CarryOver(const Model& from, const NamedTensors& inputs,
                                       const Model& to, uint64_t seed);

// Whether the model has an input that is a single bool, and so is worth running both ways.
bool HasFlag(const Model& model);

// The input of `other` that stands for `input`: its namesake, or the one in its position if the
// names were changed.
const Value* Counterpart(const Model& own, const Value& input, const Model& other);

}  // namespace onnxedit

#endif  // ONNXEDIT_RUNTIME_SHARED_INPUTS_H_
