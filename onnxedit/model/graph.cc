#include "onnxedit/graph.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "onnxedit/base/text.h"

namespace onnxedit {
namespace {

void AddCaptures(const Graph& inner, const Graph& outer, std::vector<const Value*>& captures) {
  const auto consider = [&](const Value* value) {
    if (value != nullptr && value->graph().Encloses(outer)) captures.push_back(value);
  };
  for (const Node* node : inner.nodes()) {
    std::ranges::for_each(node->inputs(), consider);
    for (const Graph* subgraph : node->subgraphs()) AddCaptures(*subgraph, outer, captures);
  }
  std::ranges::for_each(inner.outputs(), consider);
}

}  // namespace

bool Value::is_output() const {
  return std::ranges::count(ports_, Port::Role::kOutput, &Port::role) > 0;
}

const onnx::TensorProto* Value::initializer() const {
  return initializer_ ? initializer_->message : nullptr;
}

const onnx::SparseTensorProto* Value::sparse_initializer() const {
  return sparse_ ? sparse_->message : nullptr;
}

bool Value::has_data() const {
  if (initializer_ || sparse_) return true;
  return producer_ && producer_->Is("Constant") && producer_->proto().attribute_size() == 1 &&
         !producer_->proto().attribute(0).has_ref_attr_name();
}

const onnx::TypeProto* Value::declared_type() const {
  const Port* best = nullptr;
  for (const Port* port : ports_) {
    if (port->proto().type().value_case() == onnx::TypeProto::VALUE_NOT_SET) continue;
    if (best == nullptr || port->role() < best->role()) best = port;
  }
  return best ? &best->proto().type() : nullptr;
}

const std::string& Node::name() const {
  if (message->name().empty()) {
    for (const std::string& output : message->output()) {
      if (!output.empty()) return output;
    }
  }
  return message->name();
}

std::string Node::Describe() const {
  return absl::StrCat(Escape(op_type()), " node ", Quote(name()),
                      graph_->is_main() ? "" : " in " + Quote(graph_->path()));
}

std::vector<const Value*> Node::Dependencies() const {
  std::vector<const Value*> values(inputs_.begin(), inputs_.end());
  std::erase(values, nullptr);
  for (const Graph* subgraph : subgraphs_) AddCaptures(*subgraph, *graph_, values);
  return values;
}

const onnx::AttributeProto* Node::attribute(std::string_view name) const {
  for (const onnx::AttributeProto& attribute : message->attribute()) {
    if (attribute.name() == name) return &attribute;
  }
  return nullptr;
}

int64_t Node::IntAttribute(std::string_view name, int64_t otherwise) const {
  const onnx::AttributeProto* found = attribute(name);
  return found ? found->i() : otherwise;
}

float Node::FloatAttribute(std::string_view name, float otherwise) const {
  const onnx::AttributeProto* found = attribute(name);
  return found ? found->f() : otherwise;
}

bool Graph::Encloses(const Graph& inner) const {
  const Graph* scope = &inner;
  while (scope != nullptr && scope != this) scope = scope->parent();
  return scope == this;
}

std::string Graph::path() const {
  if (function_) {
    return absl::StrCat(function_->domain(), ".", function_->name(),
                        function_->overload().empty() ? "" : ":", function_->overload());
  }
  if (owner_ == nullptr) return "main";
  return absl::StrCat(parent()->is_main() ? "" : parent()->path() + "/", owner_->name(), "/",
                      attribute_name_);
}

std::vector<const Node*> Graph::nodes() const {
  std::vector<const Node*> live(nodes_.begin(), nodes_.end());
  std::erase_if(live, [](const Node* node) { return node->is_removed(); });
  return live;
}

std::vector<const Value*> Graph::Listed(Port::Role role) const {
  std::vector<const Value*> values;
  for (const Port* port : ports(role)) values.push_back(&port->listed());
  return values;
}

std::vector<const Value*> Graph::initializers() const {
  std::vector<const Value*> values;
  const auto add = [&](const auto* entry) {
    if (!entry->removed) values.push_back(entry->value);
  };
  std::ranges::for_each(initializers_, add);
  std::ranges::for_each(sparse_initializers_, add);
  return values;
}

std::vector<const Port*> Graph::ports(Port::Role role) const {
  const std::vector<Port*>& all = ports_[static_cast<int>(role)];
  std::vector<const Port*> live(all.begin(), all.end());
  std::erase_if(live, [](const Port* port) { return port->is_removed(); });
  return live;
}

const Value* Graph::Find(std::string_view name) const {
  for (const Graph* scope = this; scope != nullptr; scope = scope->parent()) {
    const auto found = scope->names_.find(name);
    if (found != scope->names_.end() && found->second->is_defined()) return found->second;
  }
  return nullptr;
}

std::vector<const Node*> SortedNodes(const Graph& graph, std::vector<const Node*>* cycles) {
  enum class State : uint8_t { kWaiting, kOpen, kDone };
  struct Visit {
    const Node* node;
    std::vector<const Value*> all;  // Only for nodes with subgraphs.
    size_t next = 0;
  };
  const std::vector<const Node*> nodes = graph.nodes();
  if (nodes.empty()) return {};
  const auto [first, last] = std::ranges::minmax(nodes, {}, &Node::id);
  std::vector<State> states(last->id() - first->id() + 1);
  const auto state_of = [&](const Node* node) -> State& {
    return states[node->id() - first->id()];
  };
  std::vector<const Node*> sorted;
  sorted.reserve(nodes.size());
  std::vector<Visit> stack;
  const auto open = [&](const Node* node) {
    State& state = state_of(node);
    if (state == State::kOpen && cycles != nullptr) cycles->push_back(stack.back().node);
    if (state != State::kWaiting) return;
    state = State::kOpen;
    stack.push_back({node, {}});
    if (!node->subgraphs().empty()) stack.back().all = node->Dependencies();
  };
  for (const Node* start : nodes) {
    for (open(start); !stack.empty();) {
      Visit& visit = stack.back();
      const auto needs = visit.all.empty() ? visit.node->inputs() : visit.all;
      if (visit.next == needs.size()) {
        state_of(visit.node) = State::kDone;
        sorted.push_back(visit.node);
        stack.pop_back();
      } else if (const Value* value = needs[visit.next++];
                 value && value->producer() && &value->graph() == &graph) {
        open(value->producer());
      }
    }
  }
  return sorted;
}

}  // namespace onnxedit
