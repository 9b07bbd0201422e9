// Concat(Shape(x)[0], Shape(x)[2]) => Gather(Shape(x), [0, 2])
#include <algorithm>

#include "onnxedit/base/errors.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

absl::StatusOr<bool> Apply(RuleContext& context, const Node& node) {
  const auto& wanted = context.shape(node.output()).contents;
  if (!wanted || context.dims(node.output())->size() > 1 ||
      context.shape(node.output()).element_type != onnx::TensorProto::INT64)
    return false;
  // Back through the nodes that exist only to make this, to the vectors that they pick from.
  std::vector<const Value*> behind(node.inputs().begin(), node.inputs().end());
  size_t spare_nodes = 0;
  for (size_t i = 0; i < behind.size() && i < 64; ++i) {
    const Value* source = behind[i];
    const auto& has = context.shape(source).contents;
    const bool is_vector = has && context.dims(source)->size() == 1 &&
                           context.shape(source).element_type == onnx::TensorProto::INT64;
    Dims positions;
    for (size_t k = 0; is_vector && k < wanted->size(); ++k) {
      const auto found = std::ranges::find(*has, (*wanted)[k]);
      if (found != has->end()) positions.push_back(found - has->begin());
    }
    // Worth it once the Gather stands for more than one node.
    if (is_vector && positions.size() == wanted->size() && spare_nodes > 0 &&
        i >= node.inputs().size()) {
      const Dims dims = context.shape(node.output()).static_dims().value_or(Dims());
      ABSL_ASSIGN_OR_RETURN(const Value* indices,
                            context.AddConstant(node, "indices", *Tensor::Of(dims, positions)));
      return context.Replace(node, "Gather", {source, indices});
    }
    if (const Node* feeder = context.Feeder(
            source, {"Cast", "Concat", "Gather", "Reshape", "Slice", "Squeeze", "Unsqueeze"})) {
      ++spare_nodes;
      behind.insert(behind.end(), feeder->inputs().begin(), feeder->inputs().end());
    }
  }
  return false;
}

}  // namespace

Rule ShapePiecesRule() {
  return {.name = "shape-pieces",
          .summary = "Pick sizes out of a shape with one Gather.",
          .ops = {"Cast", "Concat", "Gather", "Reshape", "Slice", "Squeeze", "Unsqueeze"},
          .apply = Apply};
}

}  // namespace onnxedit
