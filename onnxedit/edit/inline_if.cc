#include "onnxedit/edit/inline_if.h"

#include <algorithm>

#include "onnxedit/base/errors.h"
#include "onnxedit/model/index.h"
#include "onnxedit/select.h"

namespace onnxedit {

absl::Status InlineIf(Rewriter& edit, const Node& node, bool then_branch) {
  const auto found = std::ranges::find(
      node.subgraphs(), then_branch ? "then_branch" : "else_branch", &Graph::attribute_name);
  if (found == node.subgraphs().end() || (*found)->outputs().size() != node.outputs().size()) {
    return Refused(node.Describe(), " does not match its branches");
  }
  const Graph& branch = **found;
  const Graph& outer = node.graph();
  // Other subgraphs may have the same names, which must not come to mean these values.
  for (const Value* value : ValuesOf(branch)) {
    edit.index().Rename(*value, edit.UniqueName(value->name()));
  }
  std::vector<onnx::NodeProto> nodes;
  for (const Node* inner : SortedNodes(branch)) nodes.push_back(edit.index().Snapshot(*inner));
  const std::vector<const Value*> results = branch.outputs();
  for (size_t slot = 0; slot < results.size(); ++slot) {
    if (node.output(slot) == nullptr) continue;
    onnx::NodeProto& link = nodes.emplace_back();
    link.set_op_type("Identity");
    link.add_input(results[slot]->name());
    link.add_output(node.output(slot)->name());
  }
  const std::vector<const Value*> needed = node.Dependencies();
  edit.index().RemoveNode(node);
  for (const Value* constant : branch.initializers()) {
    ABSL_ASSIGN_OR_RETURN(const Tensor tensor, edit.model().Read(*constant));
    ABSL_RETURN_IF_ERROR(edit.AddConstant(outer, constant->name(), tensor).status());
  }
  for (onnx::NodeProto& inner : nodes) {
    // Runtimes want node names to be unique in a graph.
    if (!inner.name().empty()) inner.set_name(edit.UniqueName(node.name() + "/" + inner.name()));
    ABSL_RETURN_IF_ERROR(edit.AddNode(outer, std::move(inner)).status());
  }
  edit.RemoveUnused(needed);
  return absl::OkStatus();
}

}  // namespace onnxedit
