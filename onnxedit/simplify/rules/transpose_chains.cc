// Transpose(Transpose(x)) => Transpose(x)
#include <algorithm>

#include "onnxedit/model/attributes.h"
#include "onnxedit/simplify/permutation.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

absl::StatusOr<bool> Apply(RuleContext& context, const Node& node) {
  const Node* first = node.input(0)->producer();
  if (first == nullptr || !first->Is("Transpose") || &first->graph() != &node.graph()) return false;
  const std::optional<Dims> inner = PermutationOf(context, *first);
  std::optional<Dims> both = PermutationOf(context, node);
  if (!inner || !both || inner->size() != both->size()) return false;
  for (int64_t& axis : *both) axis = (*inner)[axis];
  if (std::ranges::is_sorted(*both)) return context.Bypass(node, *first->input(0));
  return context.Replace(node, "Transpose", {first->input(0)}, {IntsAttribute("perm", *both)});
}

}  // namespace

Rule TransposeChainsRule() {
  return {.name = "transpose-chains",
          .summary = "Merge two Transposes.",
          .ops = {"Transpose"},
          .apply = Apply};
}

}  // namespace onnxedit
