// The same inputs for two models.
#ifndef ONNXEDIT_RUNTIME_SHARED_INPUTS_H_
#define ONNXEDIT_RUNTIME_SHARED_INPUTS_H_

#include "absl/functional/function_ref.h"
#include "onnxedit/runtime/parts.h"
#include "onnxedit/samples.h"
#include "onnxedit/shapes.h"

namespace onnxedit {

ValueShape Declared(const Value& value);

// `options` for `a`, with the dims that only `b` fixes, but for the axes of `b` that `is_exempt`.
// `inputs` pairs those of `a` with those of `b`. Fails if no input could suit both.
absl::StatusOr<InputOptions> SuitBoth(
    const Model& a, const Model& b, const NameMap& inputs, InputOptions options,
    absl::FunctionRef<bool(const Value& input, size_t axis)> is_exempt = [](const Value&, size_t) {
      return false;
    });

// The values of `from` as the inputs of `to` that `names` pairs them with, in its types. Any others
// that it needs are made up.
absl::StatusOr<NamedTensors> CarryOver(const Model& from, const NamedTensors& values,
                                       const Model& to, const NameMap& names, uint64_t seed);

// Whether the dims are among those that `declared` allows.
bool Fits(const Dims& dims, const ValueShape& declared);
bool Fits(const NamedTensors& inputs, const Model& model);

}  // namespace onnxedit

#endif  // ONNXEDIT_RUNTIME_SHARED_INPUTS_H_
