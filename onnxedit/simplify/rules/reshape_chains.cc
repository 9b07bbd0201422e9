// Reshape(Unsqueeze(x)) => Reshape(x), for any two ops that only change dims.
#include <algorithm>

#include "onnxedit/ops/op_facts.h"
#include "onnxedit/simplify/permutation.h"
#include "onnxedit/simplify/reshape_target.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

// A Transpose that moves only axes of size 1 is one of those.
bool OnlyChangesDims(RuleContext& context, const Node& node) {
  if (!node.Is("Transpose")) return node.is_standard() && FactsOf(node).kind == OpKind::kReshape;
  std::optional<Dims> permutation = PermutationOf(context, node);
  const Shape* dims = context.dims(node.input(0));
  if (!permutation || !dims || dims->size() != permutation->size()) return false;
  std::erase_if(*permutation, [&](int64_t axis) { return (*dims)[axis] == 1; });
  return std::ranges::is_sorted(*permutation);
}

absl::StatusOr<bool> Apply(RuleContext& context, const Node& node) {
  const Node* first = node.input(0)->producer();
  if (first == nullptr || !OnlyChangesDims(context, *first) || !OnlyChangesDims(context, node))
    return false;
  const Value& source = *first->input(0);
  if (context.dims(&source) && context.dims(node.output()) &&
      *context.dims(&source) == *context.dims(node.output())) {
    return context.Bypass(node, source);
  }
  // Where the first stays for other readers, a Reshape is no better than what is there.
  if (!node.Is("Reshape") && !context.SoleReader(node.input(0), {node.op_type()})) return false;
  return ReshapeFrom(context, node, source);
}

}  // namespace

Rule ReshapeChainsRule() {
  return {.name = "reshape-chains",
          .summary = "Merge runs of Reshape, Flatten, Squeeze and Unsqueeze.",
          .ops = StandardOpsWhere([](const OpFacts& op) {
            return op.kind == OpKind::kReshape || op.name == "Transpose";
          }),
          .apply = Apply,
          .min_opset = 5};
}

}  // namespace onnxedit
