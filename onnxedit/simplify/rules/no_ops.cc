// Identity(x) => x, and every other way of doing nothing.
#include <algorithm>

#include "onnxedit/ops/op_facts.h"
#include "onnxedit/shape/op_context.h"
#include "onnxedit/simplify/permutation.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

bool KeepsShape(RuleContext& context, const Node& node, const Value* input) {
  return context.dims(input) && context.dims(node.output()) &&
         *context.dims(input) == *context.dims(node.output());
}

bool IsAll(RuleContext& context, const Value* value, Number wanted) {
  constexpr int64_t kMostElements = 1 << 14;
  if (!context.IsConstant(value) ||
      ElementCount(context.model().HeaderOf(*value).dims) > kMostElements)
    return false;
  // Most weights differ at once.
  bool all = true;
  const absl::Status status = context.model().ReadInPieces(*value, 256, [&](const Tensor& piece) {
    all = BitsOf(piece.type()) > 0 && KindOf(piece.type()) != ElementKind::kComplex;
    for (int64_t i = 0; all && i < piece.size(); ++i) all = piece.At(i) == wanted;
    return all;
  });
  return all && status.ok();
}

// The operand that the other one leaves as it is.
const Value* ThroughNeutral(RuleContext& context, const Node& node) {
  const Number neutral = IsOneOf(node, {"And", "Div", "Mul", "Pow"}) ? 1 : 0;
  for (const int slot : {0, 1}) {
    if (slot == 1 && IsOneOf(node, {"Div", "Pow", "Sub"})) break;
    const Value* other = node.input(1 - slot);
    const bool is_scalar = context.dims(other) && context.dims(other)->empty();
    if ((is_scalar || KeepsShape(context, node, node.input(slot))) &&
        IsAll(context, other, neutral))
      return node.input(slot);
  }
  return nullptr;
}

bool IsInference(RuleContext& context, const Node& dropout) {
  if (context.opset() < 7) return dropout.IntAttribute("is_test", 0) != 0;
  return dropout.input(2) == nullptr || context.Scalar(dropout.input(2)) == 0;
}

const Value* Source(RuleContext& context, const Node& node) {
  const Value* input = node.input(0);
  const auto if_so = [&](bool holds) { return holds ? input : nullptr; };
  const auto all_are = [](const std::optional<Dims>& list, int64_t wanted) {
    return list && std::ranges::count(*list, wanted) == std::ssize(*list);
  };
  if (IsOneOf(node, {"Add", "And", "Div", "Mul", "Or", "Pow", "Sub"}))
    return ThroughNeutral(context, node);
  if (FactsOf(node).kind == OpKind::kReshape || IsOneOf(node, {"Expand", "Tile"}))
    return if_so(KeepsShape(context, node, input));
  if (IsOneOf(node, {"Cast", "CastLike"})) {
    const ElementType type = context.shape(input).element_type;
    // Casts to the float8 types may saturate infinities.
    return if_so(type != 0 && type == context.shape(node.output()).element_type &&
                 (!IsFloat(type) || BitsOf(type) > 8));
  }
  if (node.Is("Dropout")) return if_so(IsInference(context, node));
  if (node.Is("Pad")) return if_so(all_are(context.Ints(node, "pads"), 0));
  if (node.Is("Slice"))
    return if_so(KeepsShape(context, node, input) &&
                 (!node.input(4) || all_are(context.Ints(node, "steps"), 1)));
  if (node.Is("Split")) return if_so(node.outputs().size() == 1);
  if (node.Is("Transpose")) {
    const std::optional<Dims> permutation = PermutationOf(context, node);
    return if_so(permutation && std::ranges::is_sorted(*permutation));
  }
  if (node.Is("Where")) {
    const Value* chosen = IsAll(context, input, 1)   ? node.input(1)
                          : IsAll(context, input, 0) ? node.input(2)
                                                     : nullptr;
    return KeepsShape(context, node, chosen) ? chosen : nullptr;
  }
  return if_so(node.inputs().size() == 1);
}

absl::StatusOr<bool> Apply(RuleContext& context, const Node& node) {
  const Value* source = Source(context, node);
  return source ? context.Bypass(node, *source) : false;
}

}  // namespace

Rule NoOpsRule() {
  return {.name = "no-ops",
          .summary = "Remove Identity, Dropout, and any op whose result is its input.",
          .ops = {"Add",    "And",     "Cast",     "CastLike",  "Concat",    "Div",   "Dropout",
                  "Expand", "Flatten", "Identity", "Max",       "Mean",      "Min",   "Mul",
                  "Or",     "Pad",     "Pow",      "Reshape",   "Slice",     "Split", "Squeeze",
                  "Sub",    "Sum",     "Tile",     "Transpose", "Unsqueeze", "Where"},
          .apply = Apply};
}

}  // namespace onnxedit
