#include "onnxedit/runtime/pairing.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "onnxedit/base/text.h"
#include "onnxedit/inspect/match.h"
#include "onnxedit/select.h"

namespace onnxedit {
namespace {

using Role = Port::Role;
using Values = std::vector<const Value*>;

Values Interface(const Model& model, Role role) {
  Values values = role == Role::kInput ? model.graph().inputs() : model.graph().outputs();
  if (role == Role::kInput)
    std::erase_if(values, [&](const Value* input) { return model.IsFixed(*input); });
  return values;
}

// Pairs the inputs, or the outputs, by one kind of evidence after another.
class Pairer {
 public:
  Pairer(const Model& a, const Model& b, Role role)
      : a_(a), b_(b), role_(role), ours_(Interface(a, role)), theirs_(Interface(b, role)) {}

  void ByLineage(const Lineage& lineage) {
    for (const Port* port : b_.graph().ports(role_)) {
      const std::optional<std::string> origin = lineage.OriginOf(*port);
      if (origin && (role_ == Role::kOutput || !b_.IsFixed(port->listed())))
        Pair(a_.graph().Find(*origin), &port->listed());
    }
  }

  // In the same place of the list, and on the same nodes. This tells names that were swapped.
  void ByConnections() {
    if (ours_.size() != theirs_.size() || NamesOf(ours_) == NamesOf(theirs_) ||
        !HaveSameOps(a_, b_))
      return;
    absl::flat_hash_map<const Node*, int64_t> places = {{nullptr, -1}};
    for (const Model* model : {&a_, &b_}) {
      for (int64_t place = 0; const Node* node : model->nodes()) places[node] = place++;
    }
    const auto connections = [&](const Value& value) {
      std::vector<std::pair<int64_t, int64_t>> found;
      for (const auto [node, slot] : value.uses()) found.emplace_back(places[node], slot);
      std::ranges::sort(found);
      if (const Node* node = value.producer()) {
        found.emplace_back(places[node],
                           std::ranges::find(node->outputs(), &value) - node->outputs().begin());
      }
      return found;
    };
    for (size_t i = 0; i < ours_.size(); ++i) {
      const auto own = connections(*ours_[i]);
      if (!own.empty() && own == connections(*theirs_[i])) Pair(ours_[i], theirs_[i]);
    }
  }

  void ByName(bool inner_values) {
    const absl::flat_hash_set<const Value*> listed(ours_.begin(), ours_.end());
    for (const Value* value : theirs_) {
      const Value* namesake = a_.graph().Find(value->name());
      if (!taken_.contains(namesake) && (inner_values || listed.contains(namesake)))
        Pair(namesake, value);
    }
  }

  // Pairs those left over that Match takes for the same, unless the old name is still in use.
  void ByStructure() {
    const auto is_left = [&](const Value* value) { return !taken_.contains(value); };
    const auto is_new = [&](const Value* value) { return !origins_.contains(value); };
    if (std::ranges::none_of(ours_, is_left) || std::ranges::none_of(theirs_, is_new)) return;
    const Matching matching = Match(a_, b_);
    for (const Value* value : ours_) {
      if (is_left(value) && (role_ == Role::kInput || !b_.graph().Find(value->name())))
        Pair(value, matching.Of(*value));
    }
  }

  NameMap Finish() {
    NameMap names;
    for (const Value* value : theirs_) {
      if (const auto origin = origins_.extract(value))
        names.emplace_back(origin.mapped()->name(), value->name());
    }
    return names;
  }

 private:
  void Pair(const Value* ours, const Value* theirs) {
    if (ours && theirs && origins_.try_emplace(theirs, ours).second) taken_.insert(ours);
  }

  const Model& a_;
  const Model& b_;
  Role role_;
  Values ours_;
  Values theirs_;
  absl::flat_hash_map<const Value*, const Value*> origins_;
  absl::flat_hash_set<const Value*> taken_;
};

}  // namespace

Lineage::Lineage(const Model& model) : model_(model), generation_(model.generation()) {
  for (const Value* value : ValuesOf(model.graph())) values_[value] = value->name();
  for (const Role role : {Role::kInput, Role::kOutput}) {
    for (const Port* port : model.graph().ports(role)) {
      ports_[port] = port->listed().name();
      interface_[{role, port->listed().name()}] = &port->listed();
    }
  }
}

std::optional<std::string> Lineage::OriginOf(const Port& port) const {
  if (const auto found = ports_.find(&port); found != ports_.end()) return found->second;
  const Value& value = port.listed();
  // A new port takes the place of an old one of its name, unless that value lives on under another.
  const auto old = interface_.find({port.role(), value.name()});
  if (old != interface_.end() && (old->second == &value || !old->second->is_defined()))
    return value.name();
  const auto found = values_.find(&value);
  return found == values_.end() ? std::nullopt : std::optional(found->second);
}

NameMap Reversed(NameMap names) {
  for (auto& [first, second] : names) first.swap(second);
  return names;
}

void NoteUnpaired(const Model& a, const Model& b, const Pairing& pairing, std::string_view a_name,
                  std::string_view b_name, Comparison& comparison) {
  const auto note = [&](const Model& model, const NameMap& pairs, std::string_view which) {
    const absl::flat_hash_map<std::string, std::string> paired(pairs.begin(), pairs.end());
    std::vector<std::string> names = NamesOf(model.graph().outputs());
    std::erase_if(names, [&](const std::string& name) { return paired.contains(name); });
    if (!names.empty())
      comparison.notes.push_back(absl::StrCat("only ", which, " has ", QuoteList(names)));
  };
  note(a, pairing.outputs, a_name);
  note(b, Reversed(pairing.outputs), b_name);
}

bool HaveSameOps(const Model& a, const Model& b) {
  return std::ranges::equal(a.nodes(), b.nodes(), {}, &Node::op_type, &Node::op_type);
}

Pairing PairByName(const Model& a, const Model& b) {
  Pairer inputs(a, b, Role::kInput);
  Pairer outputs(a, b, Role::kOutput);
  inputs.ByName(/*inner_values=*/false);
  inputs.ByStructure();
  outputs.ByName(/*inner_values=*/false);
  return {inputs.Finish(), outputs.Finish()};
}

Pairing PairEdited(const Model& original, const Model& edited, const Lineage* lineage,
                   bool is_part) {
  const auto pair = [&](Role role) {
    Pairer pairer(original, edited, role);
    if (lineage && lineage->is_valid()) {
      pairer.ByLineage(*lineage);
    } else {
      pairer.ByConnections();
      pairer.ByName(is_part);
      pairer.ByStructure();
    }
    return pairer.Finish();
  };
  return {pair(Role::kInput), pair(Role::kOutput)};
}

}  // namespace onnxedit
