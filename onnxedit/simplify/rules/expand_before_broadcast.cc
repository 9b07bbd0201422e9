// Add(Expand(x), y) => Add(x, y), where y brings the same dims.
#include <algorithm>

#include "onnxedit/ops/op_facts.h"
#include "onnxedit/shape/op_context.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

absl::StatusOr<bool> Apply(RuleContext& context, const Node& node) {
  const Shape* out = context.dims(node.output());
  for (size_t slot = 0; out && slot < node.inputs().size(); ++slot) {
    const Node* expand = context.Feeder(node.input(slot), {"Expand"});
    if (expand == nullptr) continue;
    OpContext scratch;
    Shape without;
    const bool known = std::ranges::all_of(node.inputs(), [&](const Value* input) {
      const Shape* dims = context.dims(input == expand->output() ? expand->input(0) : input);
      if (dims) without = scratch.BroadcastShapes(without, *dims);
      return dims != nullptr;
    });
    if (known && without == *out)
      return context.Rewire(node, static_cast<int>(slot), expand->input(0));
  }
  return false;
}

}  // namespace

Rule ExpandBeforeBroadcastRule() {
  return {.name = "expand-before-broadcast",
          .summary = "Remove an Expand whose reader would broadcast anyway.",
          .ops = StandardOpsWhere([](const OpFacts& op) {
            // A weight, such as PRelu's slope, may not make the result larger.
            return op.kind == OpKind::kBroadcast && op.role(1) == InputRole::kData;
          }),
          .apply = Apply,
          .min_opset = 8};
}

}  // namespace onnxedit
