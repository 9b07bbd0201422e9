// Constant() => an initializer
#include "onnxedit/base/errors.h"
#include "onnxedit/model/index.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

absl::StatusOr<bool> Apply(RuleContext& context, const Node& node) {
  const Value& value = *node.output();
  const Model& model = context.model();
  const bool has_room = node.graph().is_main() || model.structure().ir_version() >= 4;
  if (!value.has_data() || value.is_output() || !has_room || node.attribute("sparse_value") ||
      context.edit().index().IsShadowed(value))
    return false;
  const onnx::TensorProto* stored = StoredTensor(value);
  if (stored && model.structure().ir_version() >= 4) {
    // The payload stays where it lies.
    onnx::TensorProto tensor = *stored;
    tensor.set_name(value.name());
    context.edit().index().RemoveNode(node);
    context.edit().index().AddInitializer(node.graph(), std::move(tensor));
    return true;
  }
  const std::optional<Tensor> tensor = context.Constant(&value);
  if (tensor) ABSL_RETURN_IF_ERROR(context.Materialize(value, *tensor));
  return tensor.has_value();
}

}  // namespace

Rule ConstantNodesRule() {
  return {.name = "constant-nodes",
          .summary = "Turn Constant nodes into initializers.",
          .ops = {"Constant"},
          .apply = Apply};
}

}  // namespace onnxedit
