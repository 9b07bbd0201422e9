#ifndef ONNXEDIT_RUNTIME_FRAGMENT_H_
#define ONNXEDIT_RUNTIME_FRAGMENT_H_

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "onnxedit/model.h"

namespace onnxedit {

// The nodes that `outputs` are computed by, producers first, back to the values that `is_given`.
std::vector<const Node*> NodesBehind(std::span<const Value* const> outputs,
                                     absl::FunctionRef<bool(const Value&)> is_given);

// A model of those nodes, which may be of any scope, for the runtime. Of what they read from
// elsewhere, values for which `input_type` gives a type become inputs, and the others must be
// initializers.
onnx::ModelProto MakeFragment(
    const Model& model, std::span<const Node* const> nodes, std::span<const Value* const> outputs,
    absl::FunctionRef<std::optional<onnx::TypeProto>(const Value&)> input_type);

}  // namespace onnxedit

#endif  // ONNXEDIT_RUNTIME_FRAGMENT_H_
