// x * HardSigmoid(x) => HardSwish(x), and the same for x * Clip(x + 3, 0, 6) / 6.
#include "onnxedit/simplify/operands.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

absl::StatusOr<bool> Apply(RuleContext& context, const Node& node) {
  if (!IsFusableFloat(context, node.output())) return false;
  const Value* x = node.input(0);
  const Node* last = nullptr;
  if (node.Is("HardSigmoid")) {
    last = context.SoleReader(node.output(), {"Mul"});
    const bool is_standard =
        IsNear(node.FloatAttribute("alpha", 0.2F), 1 / 6.0L, onnx::TensorProto::FLOAT) &&
        node.FloatAttribute("beta", 0.5F) == 0.5F;
    if (!is_standard || !last || OtherOperand(*last, node.output()) != x) return false;
  } else if (context.Scalar(node.input(1)) == 0 && context.Scalar(node.input(2)) == 6) {
    x = Without(context, context.Feeder(node.input(0), {"Add"}), 3);
    last = x ? ProductWith(context, node.output(), x, 1 / 6.0L) : nullptr;
  }
  return last ? context.Replace(*last, "HardSwish", {x}) : false;
}

}  // namespace

Rule FuseHardSwishRule() {
  return {.name = "fuse-hard-swish",
          .summary = "Turn a spelled-out hard swish into HardSwish (opset 14).",
          .ops = {"Clip", "HardSigmoid"},
          .apply = Apply,
          .min_opset = 14};
}

}  // namespace onnxedit
