// Removes what no output depends on.
#include "onnxedit/base/errors.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

absl::StatusOr<bool> Sweep(RuleContext& context, const Graph& graph) {
  const uint64_t revision = context.model().revision();
  context.edit().RemoveUnused(graph.initializers());
  for (const Node* node : graph.nodes()) context.edit().RemoveUnused(node->outputs());
  if (graph.is_main()) context.edit().RemoveUnusedFunctions(context.model().functions());
  return context.model().revision() != revision;
}

}  // namespace

Rule DeadCodeRule() {
  return {.name = "dead-code",
          .summary = "Remove nodes, constants and functions that no output needs.",
          .sweep = Sweep};
}

}  // namespace onnxedit
