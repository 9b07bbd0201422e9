// Gather(Shape(x), 1) => 3, wherever inference knows all elements.
#include "onnxedit/base/errors.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

absl::StatusOr<bool> Apply(RuleContext& context, const Node& node) {
  bool changed = false;
  for (const Value* output : node.Is("Constant")
                                 ? std::vector<const Value*>()
                                 : std::vector(node.outputs().begin(), node.outputs().end())) {
    if (output == nullptr || output->is_unused()) continue;
    const std::optional<Tensor> tensor = context.shape(output).static_contents();
    // Before opset 9, a Constant node holds only floats.
    if (!tensor || (context.opset() < 9 && (output->is_output() || !node.graph().is_main())))
      continue;
    ABSL_RETURN_IF_ERROR(context.Materialize(*output, *tensor));
    changed = true;
  }
  return changed;
}

}  // namespace

Rule KnownValuesRule() {
  return {.name = "known-values",
          .summary = "Replace arithmetic on fixed sizes by its result.",
          .apply = Apply};
}

}  // namespace onnxedit
