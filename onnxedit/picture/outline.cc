#include "onnxedit/picture/outline.h"

#include <algorithm>
#include <limits>

#include "absl/crc/crc32c.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "onnxedit/picture/grouping.h"
#include "onnxedit/select.h"

namespace onnxedit {
namespace {

using Kind = Part::Kind;

constexpr size_t kMostPinned = 8;

// Its readers show it.
bool IsFolded(const Node& node) {
  const Value* output = node.output();
  return output && output->has_data() && !output->uses().empty() && !output->is_output();
}

// Takes out the inputs or outputs that stay in sight. Of many, the numbered ones, such as a
// cache's, go with the nodes that use them.
std::vector<Part*> TakePinned(std::vector<Part*>& ports) {
  const bool few = ports.size() <= kMostPinned;
  std::vector<Part*> pinned;
  std::erase_if(ports, [&](Part* part) {
    const bool numbered =
        part->port->listed().name().find_first_of("0123456789") != std::string::npos;
    if (pinned.size() == kMostPinned || (numbered && !few)) return false;
    pinned.push_back(part);
    return true;
  });
  return pinned;
}

// Those that found no group would make one long row. Null if they are few.
Part* GatherPorts(std::vector<Part*>& parts, Kind kind, std::deque<Part>& storage) {
  std::vector<Part*> ports;
  std::ranges::copy_if(parts, std::back_inserter(ports),
                       [&](const Part* part) { return part->kind == kind; });
  if (ports.size() <= kMostPinned) return nullptr;
  std::erase_if(parts, [&](const Part* part) { return part->kind == kind; });
  return &storage.emplace_back(
      Part{.label = kind == Kind::kInput ? "more inputs" : "more outputs", .children = ports});
}

// Puts each input before its first reader, and each output after its producer.
std::vector<Part*> Interleave(const std::vector<Part*>& inputs, std::vector<Part*> nodes,
                              const std::vector<Part*>& outputs) {
  if (inputs.empty() && outputs.empty()) return nodes;
  using Waiting = absl::flat_hash_map<const Value*, std::vector<Part*>>;
  Waiting before;
  Waiting after;
  for (Part* input : inputs) before[&input->port->listed()].push_back(input);
  for (Part* output : outputs) after[&output->port->listed()].push_back(output);
  std::vector<Part*> all;
  const auto place = [&](Waiting& waiting, const Value* value) {
    if (const auto entry = waiting.extract(value))
      std::ranges::copy(entry.mapped(), std::back_inserter(all));
  };
  for (Part* part : nodes) {
    for (const Value* value : part->node->Dependencies()) place(before, value);
    all.push_back(part);
    for (const Value* value : part->node->outputs()) place(after, value);
  }
  for (const Part* input : inputs) place(before, &input->port->listed());
  for (const Part* output : outputs) place(after, &output->port->listed());
  return all;
}

}  // namespace

std::string Part::id() const {
  return node ? absl::StrCat("n", node->id()) : absl::StrCat("p", key);
}

std::vector<const Value*> Reads(const Part& part) {
  if (part.node) return {part.node->inputs().begin(), part.node->inputs().end()};
  return part.kind == Kind::kOutput ? std::vector{&part.port->listed()}
                                    : std::vector<const Value*>();
}

std::vector<const Value*> Makes(const Part& part) {
  if (part.node) return {part.node->outputs().begin(), part.node->outputs().end()};
  return part.kind == Kind::kInput ? std::vector{&part.port->listed()}
                                   : std::vector<const Value*>();
}

Outline::Outline(const Model& model) : roots_(model.functions()), scopes_(model.scopes()) {
  Part* root = AddBody(model.graph(), "");
  if (!roots_.empty()) {
    std::vector<Part*> bodies;
    for (const Graph* function : roots_) bodies.push_back(AddBody(*function, function->path()));
    root->children.push_back(&storage_.emplace_back(
        Part{.label = "functions", .children = GroupByPosition(bodies, storage_)}));
  }
  roots_.insert(roots_.begin(), &model.graph());
  Number(*root);
  Connect();
}

Part* Outline::AddBody(const Graph& graph, std::string label) {
  std::vector<Part*> inputs;
  std::vector<Part*> nodes;
  std::vector<Part*> outputs;
  for (const Port* port : graph.ports(Port::Role::kInput)) {
    if (!port->listed().has_data())
      inputs.push_back(&storage_.emplace_back(Part{.kind = Kind::kInput, .port = port}));
  }
  for (const Port* port : graph.ports(Port::Role::kOutput))
    outputs.push_back(&storage_.emplace_back(Part{.kind = Kind::kOutput, .port = port}));
  for (const Node* node : SortedNodes(graph)) {
    if (IsFolded(*node)) continue;
    Part* part =
        nodes.emplace_back(&storage_.emplace_back(Part{.kind = Kind::kNode, .node = node}));
    for (const Graph* body : node->subgraphs())
      part->children.push_back(AddBody(*body, body->attribute_name()));
  }
  std::vector<Part*> children = TakePinned(inputs);
  const std::vector<Part*> last = TakePinned(outputs);
  std::vector<Part*> inner = GroupParts(Interleave(inputs, std::move(nodes), outputs), storage_);
  if (Part* group = GatherPorts(inner, Kind::kInput, storage_)) inner.insert(inner.begin(), group);
  if (Part* group = GatherPorts(inner, Kind::kOutput, storage_)) inner.push_back(group);
  children.insert(children.end(), inner.begin(), inner.end());
  children.insert(children.end(), last.begin(), last.end());
  return &storage_.emplace_back(
      Part{.kind = Kind::kBody, .label = std::move(label), .children = std::move(children)});
}

void Outline::Number(Part& part) {
  part.first = static_cast<int>(parts_.size());
  parts_.push_back(&part);
  if (part.node) {
    part.nodes = 1;
    part.key = part.node->id();
    if (std::ssize(by_node_) <= part.node->id()) by_node_.resize(part.node->id() + 1);
    by_node_[part.node->id()] = &part;
  }
  absl::flat_hash_map<std::string, int> namesakes;
  for (Part* child : part.children) {
    child->parent = &part;
    if (!child->node) {
      const std::string name =
          child->port ? absl::StrCat(static_cast<int>(child->kind), "#", child->port->listed().id())
                      : child->label;
      child->key = static_cast<uint32_t>(
          absl::ComputeCrc32c(absl::StrCat(part.id(), "/", name, "/", namesakes[name]++)));
    }
    Number(*child);
    part.nodes += child->nodes;
  }
  part.last = static_cast<int>(parts_.size()) - 1;
}

void Outline::Connect() {
  wires_.reserve(parts_.size());
  for (const Part* part : parts_) {
    for (const Value* value : Makes(*part)) {
      if (value) wires_[value] = {value, part->first, std::numeric_limits<int>::max(), -1};
    }
  }
  for (const Part* part : parts_) {
    for (const Value* value : Reads(*part)) {
      const auto found = wires_.find(value);
      if (found == wires_.end()) continue;
      found->second.first_reader = std::min(found->second.first_reader, part->first);
      found->second.last_reader = part->first;
    }
  }
}

const Wire* Outline::WireOf(const Value* value) const {
  const auto found = wires_.find(value);
  return found == wires_.end() || found->second.last_reader < 0 ? nullptr : &found->second;
}

const Part* Outline::Find(std::string_view id) const {
  uint32_t number = 0;
  if (id.starts_with('v')) return FindValue(id) ? Showing(*FindValue(id)) : nullptr;
  if (id.empty() || !absl::SimpleAtoi(id.substr(1), &number)) return nullptr;
  if (id[0] == 'n') return number < by_node_.size() ? by_node_[number] : nullptr;
  const auto found = std::ranges::find_if(
      parts_, [&](const Part* part) { return !part->node && part->key == number; });
  return found == parts_.end() ? nullptr : *found;
}

const Part* Outline::Showing(const Node& node) const {
  if (IsFolded(node)) return Showing(*node.output());
  return node.id() < std::ssize(by_node_) ? by_node_[node.id()] : nullptr;
}

const Part* Outline::Showing(const Value& value) const {
  if (const auto found = wires_.find(&value); found != wires_.end())
    return parts_[found->second.producer];
  // A faulty Constant may read a constant.
  for (const Use use : value.uses()) {
    if (!IsFolded(*use.node)) return Showing(*use.node);
  }
  return nullptr;
}

std::string Outline::IdOf(const Value& value) const {
  return absl::StrCat("v", std::ranges::find(roots_, &value.graph().root()) - roots_.begin(), ".",
                      value.id());
}

const Value* Outline::FindValue(std::string_view id) const {
  if (!id.starts_with('v')) return nullptr;
  const std::pair<std::string_view, std::string_view> numbers = absl::StrSplit(id.substr(1), '.');
  size_t root = 0;
  int number = 0;
  if (!absl::SimpleAtoi(numbers.first, &root) || root >= roots_.size() ||
      !absl::SimpleAtoi(numbers.second, &number))
    return nullptr;
  for (const Graph* scope : scopes_) {
    if (&scope->root() != roots_[root]) continue;
    const std::vector<const Value*> values = ValuesOf(*scope);
    if (const auto found = std::ranges::find(values, number, &Value::id); found != values.end())
      return *found;
  }
  return nullptr;
}

}  // namespace onnxedit
