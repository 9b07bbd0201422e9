#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/surgery.h"

namespace onnxedit {
namespace {

// The graph output `old` keeps its name, and comes from `source` now.
absl::Status Redirect(Transaction& edit, const Value& old, const Value& source,
                      std::vector<const Value*>& spare) {
  const std::vector<Use> kept(old.uses().begin(), old.uses().end());
  ABSL_ASSIGN_OR_RETURN(const Value* former,
                        edit.Detach(old, edit.UniqueName(old.name() + "_before")));
  for (const Use use : kept) ABSL_RETURN_IF_ERROR(edit.SetInput(*use.node, use.slot, former));
  spare.push_back(former);
  onnx::NodeProto link;
  link.set_op_type("Identity");
  link.add_input(source.name());
  link.add_output(old.name());
  edit.Report({"source of output", old.name(), old.name(), source.name()});
  return edit.AddNode(old.graph(), std::move(link)).status();
}

// A name that a faulty model reads but does not define can be rewired too.
absl::StatusOr<const Value*> FindOld(const Model& model, const std::string& name,
                                     std::string_view scope) {
  absl::StatusOr<const Value*> found = FindValue(model, name, scope);
  for (const Node* node : found.ok() ? std::vector<const Node*>() : model.nodes()) {
    for (const Value* input : node->inputs()) {
      if (input && !input->is_defined() && input->name() == name) return input;
    }
  }
  return found;
}

}  // namespace

absl::StatusOr<EditReport> SetInputs(Model& model, const NodeFilter& filter,
                                     const std::vector<std::pair<int, std::string>>& inputs) {
  if (filter.empty()) return Invalid("say which nodes, with --nodes or --op");
  ABSL_ASSIGN_OR_RETURN(const auto nodes, SelectNodes(model, filter));
  Transaction edit(model);
  std::vector<const Value*> spare;
  for (const Node* node : nodes) {
    for (const auto& [slot, name] : inputs) {
      const Value* value = name.empty() ? nullptr : node->graph().Find(name);
      if (value == nullptr && !name.empty()) {
        ABSL_ASSIGN_OR_RETURN(value, FindValue(model, name));
      }
      const Value* old = node->input(slot);
      if (old == value) continue;
      if (old && old->has_data()) spare.push_back(old);
      edit.Report({"connection", absl::StrCat(node->name(), " input ", slot),
                   old ? old->name() : "", value ? value->name() : ""});
      ABSL_RETURN_IF_ERROR(edit.SetInput(*node, slot, value));
    }
  }
  edit.RemoveUnused(spare);
  return edit.Commit();
}

absl::StatusOr<EditReport> RemoveInputs(Model& model, const std::vector<std::string>& patterns) {
  ABSL_ASSIGN_OR_RETURN(const auto inputs, SelectAmong(model.graph().inputs(), patterns, "input"));
  Transaction edit(model);
  for (const Value* input : inputs) {
    if (input->is_defined()) ABSL_RETURN_IF_ERROR(edit.RemoveValue(*input));
  }
  return edit.Commit();
}

absl::StatusOr<EditReport> Rewire(Model& model, const NamePairs& values, const NodeFilter& readers,
                                  std::string_view scope) {
  absl::flat_hash_set<const Node*> chosen;
  if (!readers.empty()) {
    ABSL_ASSIGN_OR_RETURN(const auto nodes, SelectNodes(model, readers));
    chosen.insert(nodes.begin(), nodes.end());
  }
  // All are looked up first, so that two values may swap.
  struct Move {
    const Value* from;
    const Value* to;
    std::vector<Use> uses;
  };
  std::vector<Move> moves;
  for (const auto& [old, name] : values) {
    Move& move = moves.emplace_back();
    ABSL_ASSIGN_OR_RETURN(move.from, FindOld(model, old, scope));
    ABSL_ASSIGN_OR_RETURN(move.to, move.from->graph().Find(name) ? move.from->graph().Find(name)
                                                                 : FindValue(model, name, scope));
    std::ranges::copy_if(move.from->uses(), std::back_inserter(move.uses), [&](const Use& use) {
      return readers.empty() ? use.node != move.to->producer() : chosen.contains(use.node);
    });
    if (move.from == move.to) return Invalid(Quote(old), " cannot replace itself");
    if (!move.uses.empty() || (readers.empty() && move.from->is_output())) continue;
    if (!readers.empty() || move.from->uses().empty())
      return Refused(readers.empty() ? "nothing" : "none of those nodes", " reads ", Quote(old));
    return Refused("only ", move.to->producer()->Describe(), " reads ", Quote(old),
                   ", and it would read its own output, in a cycle");
  }
  Transaction edit(model);
  std::vector<const Value*> spare;
  for (const auto& [from, to, uses] : moves) {
    spare.push_back(from);
    for (const Use use : uses) {
      edit.Report({"connection", absl::StrCat(use.node->name(), " input ", use.slot), from->name(),
                   to->name()});
      ABSL_RETURN_IF_ERROR(edit.SetInput(*use.node, use.slot, to));
    }
  }
  for (const auto& [from, to, uses] : moves) {
    if (!readers.empty() || !from->is_output()) continue;
    if (to->is_output() && moves.size() > 1) return Refused("to swap outputs, use rename");
    ABSL_RETURN_IF_ERROR(Redirect(edit, *from, *to, spare));
  }
  edit.RemoveUnused(spare, Rewriter::Inputs::kGo);
  return edit.Commit();
}

}  // namespace onnxedit
