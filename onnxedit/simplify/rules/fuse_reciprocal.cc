// Mul(x, Div(1, y)) => Div(x, y), and likewise for Reciprocal(y).
#include "onnxedit/simplify/operands.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

// The y of 1 / y, where the 1 adds no axes.
const Value* Inverted(RuleContext& context, const Value* value) {
  const Node* node = context.Feeder(value, {"Div", "Reciprocal"});
  if (node == nullptr || !IsFusableFloat(context, value)) return nullptr;
  if (node->Is("Reciprocal")) return node->input(0);
  const Shape* one = context.dims(node->input(0));
  const Shape* divisor = context.dims(node->input(1));
  const bool fits = one && (one->empty() || (divisor && one->size() <= divisor->size()));
  return fits && context.Scalar(node->input(0)) == 1 ? node->input(1) : nullptr;
}

absl::StatusOr<bool> Apply(RuleContext& context, const Node& node) {
  for (const size_t slot : {1, 0}) {
    const Value* divisor = Inverted(context, node.input(slot));
    const Value* dividend = OtherOperand(node, node.input(slot));
    if (divisor && dividend) return context.Replace(node, "Div", {dividend, divisor});
  }
  return false;
}

}  // namespace

Rule FuseReciprocalRule() {
  return {.name = "fuse-reciprocal",
          .summary = "Divide, in place of multiplying by a reciprocal.",
          .ops = {"Mul"},
          .apply = Apply,
          .min_opset = 7};
}

}  // namespace onnxedit
