// 0.5 * x * (1 + erf(x / sqrt(2))) => Gelu(x), and the same for its tanh form.
#include <numbers>

#include "onnxedit/model/attributes.h"
#include "onnxedit/simplify/operands.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

constexpr Number kTanhFactor = std::numbers::sqrt2_v<Number> * std::numbers::inv_sqrtpi_v<Number>;

// x, if `value` is x^3.
const Value* CubeRoot(RuleContext& context, const Value* value) {
  if (const Value* base = Without(context, context.Feeder(value, {"Pow"}), 3)) return base;
  const Node* product = context.Feeder(value, {"Mul"});
  for (const int slot : {0, 1}) {
    const Node* square = product ? context.Feeder(product->input(slot), {"Mul"}) : nullptr;
    if (square && square->input(0) == square->input(1) &&
        square->input(0) == product->input(1 - slot))
      return square->input(0);
  }
  return nullptr;
}

// x, if the node is the erf or tanh of a Gelu of x.
const Value* ArgumentOf(RuleContext& context, const Node& node) {
  if (node.Is("Erf"))
    return Unscaled(context, context.Feeder(node.input(0), {"Div", "Mul"}),
                    1 / std::numbers::sqrt2_v<Number>);
  const Node* sum = context.Feeder(
      Unscaled(context, context.Feeder(node.input(0), {"Mul"}), kTanhFactor), {"Add"});
  for (const int slot : {0, 1}) {
    const Value* cube =
        sum ? Unscaled(context, context.Feeder(sum->input(slot), {"Mul"}), 0.044715L) : nullptr;
    if (cube && CubeRoot(context, cube) == sum->input(1 - slot)) return sum->input(1 - slot);
  }
  return nullptr;
}

absl::StatusOr<bool> Apply(RuleContext& context, const Node& node) {
  const Value* x = ArgumentOf(context, node);
  const Node* plus_one = context.SoleReader(node.output(), {"Add"});
  if (!x || !IsFusableFloat(context, x) || Without(context, plus_one, 1) != node.output())
    return false;
  const Node* last = ProductWith(context, plus_one->output(), x, 0.5);
  if (last == nullptr) return false;
  return node.Is("Erf")
             ? context.Replace(*last, "Gelu", {x})
             : context.Replace(*last, "Gelu", {x}, {StringAttribute("approximate", "tanh")});
}

}  // namespace

Rule FuseGeluRule() {
  return {.name = "fuse-gelu",
          .summary = "Turn a spelled-out GELU into Gelu (opset 20).",
          .ops = {"Erf", "Tanh"},
          .apply = Apply,
          .min_opset = 20};
}

}  // namespace onnxedit
