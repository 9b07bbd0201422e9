// Relu(Relu(x)) => Relu(x). Neg(Neg(x)) => x. Where(Not(c), a, b) => Where(c, b, a).
#include "onnxedit/ops/op_facts.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

absl::StatusOr<bool> Apply(RuleContext& context, const Node& node) {
  const Node* first = node.input(0)->producer();
  if (first && node.Is("Where") && first->Is("Not"))
    return context.Replace(node, "Where", {first->input(0), node.input(2), node.input(1)});
  if (first == nullptr || node.Is("Where") || !first->Is(node.op_type())) return false;
  return context.Bypass(node, FactsOf(node).Has(kInvolution) ? *first->input(0) : *node.input(0));
}

}  // namespace

Rule RepeatedOpsRule() {
  return {.name = "repeated-ops",
          .summary = "Remove an op that repeats or undoes the one before it.",
          .ops = StandardOpsWhere([](const OpFacts& op) {
            return op.Has(kIdempotent) || op.Has(kInvolution) || op.name == "Where";
          }),
          .apply = Apply};
}

}  // namespace onnxedit
