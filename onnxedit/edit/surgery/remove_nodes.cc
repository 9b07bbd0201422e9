#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/edit/bypass.h"
#include "onnxedit/info.h"
#include "onnxedit/model/index.h"
#include "onnxedit/surgery.h"

namespace onnxedit {
namespace {

absl::StatusOr<std::vector<const Node*>> Choose(const Model& model, const NodeFilter& filter) {
  return filter.empty() ? Invalid("say which nodes, with --nodes or --op")
                        : SelectNodes(model, filter);
}

absl::Status Remove(Transaction& edit, const Node& node) {
  const std::vector<const Value*> inputs = node.Dependencies();
  edit.Report({"node", node.name(), QualifiedOp(node), ""});
  if (std::ranges::all_of(node.outputs(),
                          [](const Value* output) { return !output || output->is_unused(); })) {
    ABSL_RETURN_IF_ERROR(edit.RemoveNode(node));
  } else {
    const auto computed = std::ranges::find_if(
        node.inputs(), [&](const Value* input) { return input && !edit.model().IsFixed(*input); });
    const Value* source = computed == node.inputs().end() ? node.input(0) : *computed;
    if (source == nullptr || node.output() == nullptr)
      return Refused("it has no input to pass on; rewire its readers, or use --downstream");
    if (source != node.input(0))
      edit.Note(absl::StrCat(node.Describe(), " starts with a constant, so its readers get ",
                             Quote(source->name())));
    if (!CanBypass(edit, node, *source))
      return Refused(Quote(node.output()->name()), " needs it, to keep its name");
    ABSL_RETURN_IF_ERROR(Bypass(edit, node, *source));
  }
  edit.RemoveUnused(inputs, Rewriter::Inputs::kGo);
  return absl::OkStatus();
}

// Each after the node that it depends on. A subgraph that loses an output takes its owner along.
std::vector<const Node*> WithDependents(std::vector<const Node*> nodes) {
  absl::flat_hash_set<const Node*> seen(nodes.begin(), nodes.end());
  for (size_t i = 0; i < nodes.size(); ++i) {
    const auto add = [&](const Node* node) {
      if (node && seen.insert(node).second) nodes.push_back(node);
    };
    for (const Value* output : nodes[i]->outputs()) {
      if (output == nullptr) continue;
      for (const Use use : output->uses()) add(use.node);
      for (const Port* port : output->ports())
        add(port->role() == Port::Role::kOutput ? port->graph().owner() : nullptr);
    }
  }
  return nodes;
}

}  // namespace

absl::StatusOr<EditReport> RemoveNodes(Model& model, const NodeFilter& filter) {
  ABSL_ASSIGN_OR_RETURN(const auto nodes, Choose(model, filter));
  Transaction edit(model);
  for (const Node* node : nodes) {
    const std::string context = "cannot remove " + node->Describe();
    if (!node->is_removed()) ABSL_RETURN_IF_ERROR(WithContext(context, Remove(edit, *node)));
  }
  return edit.Commit();
}

absl::StatusOr<EditReport> RemoveDownstream(Model& model, const NodeFilter& filter) {
  ABSL_ASSIGN_OR_RETURN(const auto chosen, Choose(model, filter));
  const Graph& graph = model.graph();
  const std::vector<const Graph*> called = model.CalledFunctions();
  Transaction edit(model);
  std::vector<const Value*> read;
  absl::flat_hash_set<const Value*> read_by_chosen;
  absl::flat_hash_set<const Value*> conditions;
  for (const Node* node : chosen) {
    if (node->graph().root().function())
      return Refused(node->Describe(), " is in a function, whose outputs must stay");
    // One inside an If or a Loop stands for all of that, but for its condition and count.
    while (node->graph().owner()) node = node->graph().owner();
    if (node->Is("If") || node->Is("Loop")) conditions.insert({node->input(0), node->input(1)});
    for (const Value* value : node->Dependencies()) {
      if (!conditions.contains(value)) read_by_chosen.insert(value);
    }
  }
  for (const Node* node : WithDependents(chosen)) {
    if (node->is_removed()) continue;
    std::ranges::copy(node->Dependencies(), std::back_inserter(read));
    edit.Report({"node", node->name(), QualifiedOp(*node), ""});
    edit.index().RemoveNode(*node);
    for (const Value* output : node->outputs()) {
      if (output && output->graph().is_main() && output->is_output())
        ABSL_RETURN_IF_ERROR(edit.RemoveOutput(graph, *output));
    }
  }
  for (const Value* value : graph.outputs().empty() ? read : std::vector<const Value*>()) {
    const bool is_result =
        value->producer() && !value->has_data() && value->graph().is_main() && !value->is_output();
    if (is_result &&
        ((value->is_unused() && !conditions.contains(value)) || read_by_chosen.contains(value)))
      ABSL_RETURN_IF_ERROR(edit.AddOutput(graph, *value));
  }
  if (graph.outputs().empty()) return Refused("that would leave nothing of the model");
  edit.RemoveUnused(read, Rewriter::Inputs::kGo);
  edit.RemoveUnusedFunctions(called);
  return edit.Commit();
}

}  // namespace onnxedit
