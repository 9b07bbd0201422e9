// Builds the index, for a whole model or for a part that an edit adds.
#include "onnxedit/model/index.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace onnxedit {
namespace {

onnx::ValueInfoProto Named(const std::string& name) {
  onnx::ValueInfoProto info;
  info.set_name(name);
  return info;
}

}  // namespace

Index::Index(onnx::ModelProto proto, Journal& journal) : proto_(std::move(proto)) {
  Graph& main = NewGraph(nullptr);
  main.proto_ = proto_.mutable_graph();
  IndexGraph(main);
  for (onnx::FunctionProto& function : *proto_.mutable_functions()) IndexFunction(function);
  journal_ = &journal;
}

std::vector<const Graph*> Index::functions() const {
  std::vector<const Graph*> live(functions_.begin(), functions_.end());
  std::erase_if(live, [](const Graph* function) { return function->removed_; });
  return live;
}

const Graph* Index::FunctionCalledBy(const onnx::NodeProto& node) const {
  if (functions_.empty()) return nullptr;
  const auto found = functions_by_id_.find({node.domain(), node.op_type(), node.overload()});
  return found == functions_by_id_.end() || !found->second || found->second->removed_
             ? nullptr
             : found->second;
}

std::string Index::UniqueName(std::string_view stem) {
  std::string name(stem);
  const auto last = next_suffixes_.find(stem);
  const std::optional<int> last_suffix =
      last == next_suffixes_.end() ? std::nullopt : std::optional(last->second);
  while (name.empty() || main().names_.contains(name) || inner_values_.contains(name) ||
         !next_suffixes_.try_emplace(name, 0).second) {
    name = absl::StrCat(stem, "_", ++next_suffixes_[stem]);
  }
  // Edits that are taken back leave no trace in later names.
  journal_->RecordAside([this, name, stem = std::string(stem), last_suffix] {
    next_suffixes_.erase(name);
    last_suffix ? void(next_suffixes_[stem] = *last_suffix) : void(next_suffixes_.erase(stem));
  });
  return name;
}

bool Index::IsVisible(const Graph& graph, std::string_view name) const {
  for (const Graph* scope = &graph; scope != nullptr; scope = scope->parent()) {
    const auto found = scope->names_.find(name);
    if (found != scope->names_.end() &&
        (found->second->is_defined() || !found->second->is_unused())) {
      return true;
    }
  }
  return false;
}

const Value* Index::Clash(const Graph& graph, std::string_view name) const {
  const Value* visible = graph.Find(name);
  return visible ? visible : Inside(graph, name);
}

bool Index::IsShadowed(const Value& value) const {
  return Inside(value.graph(), value.name()) != nullptr;
}

const Value* Index::Inside(const Graph& graph, std::string_view name) const {
  const auto found = inner_values_.find(name);
  if (found == inner_values_.end()) return nullptr;
  for (const Value* value : found->second) {
    if (value->name() == name && value->is_defined() && &value->graph() != &graph &&
        graph.Encloses(value->graph()) && !value->graph().is_removed()) {
      return value;
    }
  }
  return nullptr;
}

std::vector<const Value*> Index::ValuesNamed(std::string_view name) const {
  std::vector<const Value*> values;
  if (const Value* outer = main().Find(name)) values.push_back(outer);
  if (const auto found = inner_values_.find(name); found != inner_values_.end()) {
    for (const Value* value : found->second) {
      if (value->graph().Find(name) == value && !value->graph().is_removed() &&
          std::ranges::count(values, value) == 0)
        values.push_back(value);
    }
  }
  return values;
}

std::vector<const Node*> Index::NodesNamed(std::string_view name) const {
  const std::scoped_lock lock(node_names_mutex_);
  for (; named_nodes_ < nodes_.size(); ++named_nodes_) {
    const Node& node = nodes_[named_nodes_];
    if (!node.proto().name().empty()) node_names_[node.name()].push_back(&node);
  }
  std::vector<const Node*> nodes;
  if (const auto found = node_names_.find(name); found != node_names_.end())
    nodes.assign(found->second.begin(), found->second.end());
  for (const Value* value : ValuesNamed(name)) nodes.push_back(value->producer());
  std::erase_if(nodes, [&](const Node* node) {
    return !node || node->is_removed() || node->graph().is_removed() || node->name() != name;
  });
  std::ranges::sort(nodes, {}, &Node::id);
  nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
  return nodes;
}

Graph& Index::NewGraph(Node* owner) {
  Graph& graph = graphs_.emplace_back();
  graph.owner_ = owner;
  graph.root_ = owner ? owner->graph_->root_ : &graph;
  return graph;
}

void Index::IndexGraph(Graph& graph) {
  onnx::GraphProto& proto = *graph.proto_;
  graph.names_.reserve(proto.node_size() + proto.initializer_size() + proto.input_size());
  for (auto& input : *proto.mutable_input()) NewPort(graph, Port::Role::kInput, &input);
  for (auto& tensor : *proto.mutable_initializer()) {
    auto& entry = initializers_.emplace_back();
    entry.message = &tensor;
    Append(graph.initializers_, &entry);
    Initialize(graph, tensor.name(), entry, &Value::initializer_);
  }
  for (auto& sparse : *proto.mutable_sparse_initializer()) {
    auto& entry = sparse_initializers_.emplace_back();
    entry.message = &sparse;
    Append(graph.sparse_initializers_, &entry);
    Initialize(graph, sparse.values().name(), entry, &Value::sparse_);
  }
  IndexNodes(graph, *proto.mutable_node());
  for (auto& output : *proto.mutable_output()) NewPort(graph, Port::Role::kOutput, &output);
  for (auto& record : *proto.mutable_value_info()) NewPort(graph, Port::Role::kRecord, &record);
}

void Index::IndexFunction(onnx::FunctionProto& proto) {
  Graph& graph = NewGraph(nullptr);
  graph.function_ = &proto;
  Append(functions_, &graph);
  Graph*& first = functions_by_id_[{proto.domain(), proto.name(), proto.overload()}];
  if (first == nullptr || first->removed_) Assign(first, &graph);
  for (const auto& name : proto.input()) NewOwnedPort(graph, Port::Role::kInput, Named(name));
  IndexNodes(graph, *proto.mutable_node());
  for (const auto& name : proto.output()) NewOwnedPort(graph, Port::Role::kOutput, Named(name));
  for (auto& record : *proto.mutable_value_info()) NewPort(graph, Port::Role::kRecord, &record);
}

// All definitions before any reads, since the nodes may be out of order.
void Index::IndexNodes(Graph& graph, google::protobuf::RepeatedPtrField<onnx::NodeProto>& protos) {
  for (onnx::NodeProto& proto : protos) NewNode(graph, &proto);
  for (Node* node : graph.nodes_) IndexReads(*node);
}

Node& Index::NewNode(Graph& graph, onnx::NodeProto* proto) {
  Node& node = nodes_.emplace_back();
  node.message = proto;
  node.graph_ = &graph;
  node.id_ = node_count() - 1;
  node.removed = true;  // What a rollback leaves.
  Assign(node.removed, false);
  Append(graph.nodes_, &node);
  for (const std::string& name : proto->output()) {
    Value* value = name.empty() ? nullptr : &Define(graph, name);
    if (value) Assign(value->producer_, &node);
    node.outputs_.push_back(value);
  }
  return node;
}

void Index::IndexReads(Node& node) {
  onnx::NodeProto& proto = *node.message;
  node.inputs_.resize(proto.input_size());
  node.use_positions_.resize(proto.input_size());
  for (int slot = 0; slot < proto.input_size(); ++slot) {
    if (!proto.input(slot).empty()) Link(node, slot, &Resolve(*node.graph_, proto.input(slot)));
  }
  for (onnx::AttributeProto& attribute : *proto.mutable_attribute()) {
    const auto add = [&](onnx::GraphProto* body) {
      Graph& subgraph = NewGraph(&node);
      subgraph.proto_ = body;
      subgraph.attribute_name_ = attribute.name();
      node.subgraphs_.push_back(&subgraph);
      IndexGraph(subgraph);
    };
    if (attribute.has_g()) add(attribute.mutable_g());
    for (onnx::GraphProto& body : *attribute.mutable_graphs()) add(&body);
  }
}

Port& Index::NewPort(Graph& graph, Port::Role role, onnx::ValueInfoProto* proto) {
  Port& port = ports_.emplace_back();
  port.message = proto;
  port.role_ = role;
  port.graph_ = &graph;
  if (role == Port::Role::kInput) {
    const Value* known = graph.Find(proto->name());
    const bool is_default =
        known && known->graph_ == &graph && !known->is_input_ && !known->producer_;
    port.value = is_default ? &Mutable(*known) : &Define(graph, proto->name());
    Assign(port.value->is_input_, true);
  } else {
    port.value = &Resolve(graph, proto->name());
  }
  Append(port.value->ports_, &port);
  Append(graph.ports_[static_cast<int>(role)], &port);
  return port;
}

Port& Index::NewOwnedPort(Graph& graph, Port::Role role, onnx::ValueInfoProto proto) {
  auto owned = std::make_unique<onnx::ValueInfoProto>(std::move(proto));
  Port& port = NewPort(graph, role, owned.get());
  port.owned = std::move(owned);
  return port;
}

template <typename Message>
void Index::Initialize(Graph& graph, const std::string& name, internal::ValueEntry<Message>& entry,
                       internal::ValueEntry<Message>* Value::* definition) {
  const Value* known = graph.Find(name);
  const bool is_default =
      known && known->graph_ == &graph && known->is_input_ && !known->has_data();
  entry.value = is_default ? &Mutable(*known) : &Define(graph, name);
  Assign(entry.value->*definition, &entry);
}

Value& Index::NewValue(Graph& graph, const std::string& name) {
  Value& value = values_.emplace_back();
  value.name_ = name;
  value.graph_ = &graph;
  value.id_ = graph.root_->value_count_++;
  return value;
}

// Gives the Value for a new definition: the undefined one of that name if there is one.
Value& Index::Define(Graph& graph, const std::string& name) {
  const auto found = graph.names_.find(name);
  if (found != graph.names_.end()) {
    return found->second->is_defined() ? NewValue(graph, name) : *found->second;
  }
  Value& value = NewValue(graph, name);
  Bind(value);
  // In a repair, this scope's reads of a missing name now have something to read.
  const auto missing = graph.root_->names_.find(name);
  if (journal_ && missing != graph.root_->names_.end() && missing->second != &value &&
      !missing->second->is_defined()) {
    const Value& old = *missing->second;
    for (const Use use : std::vector(old.uses_.begin(), old.uses_.end())) {
      if (graph.Encloses(use.node->graph())) SetInput(*use.node, use.slot, &value);
    }
    for (const Port* port : std::vector(old.ports_.begin(), old.ports_.end())) {
      if (graph.Encloses(port->graph())) SetPort(*port, value);
    }
  }
  return value;
}

Value& Index::Resolve(Graph& graph, const std::string& name) {
  if (const Value* value = graph.Find(name)) return Mutable(*value);
  for (Graph* scope = &graph; scope->owner_ != nullptr; scope = scope->owner_->graph_) {
    if (const auto found = scope->names_.find(name); found != scope->names_.end()) {
      return *found->second;
    }
  }
  return Define(*graph.root_, name);
}

void Index::Bind(Value& value) {
  Graph& graph = *value.graph_;
  graph.names_[value.name_] = &value;
  if (journal_) journal_->Record([&] { graph.names_.erase(value.name_); });
  if (graph.is_main()) return;
  inner_values_[value.name_].push_back(&value);
  if (journal_ == nullptr) return;
  journal_->RecordAside([this, name = value.name_] {
    const auto entry = inner_values_.find(name);
    entry->second.pop_back();
    if (entry->second.empty()) inner_values_.erase(entry);
  });
}

void Index::Link(Node& node, int slot, const Value* value) {
  Value& read = Mutable(*value);
  node.inputs_[slot] = value;
  node.use_positions_[slot] = static_cast<int>(read.uses_.size());
  read.uses_.push_back({&node, slot});
  if (journal_ == nullptr) return;
  journal_->Record(
      [&node, slot] { Mutable(*std::exchange(node.inputs_[slot], nullptr)).uses_.pop_back(); });
}

const Node& Index::AddNode(const Graph& graph, onnx::NodeProto proto) {
  auto owned = std::make_unique<onnx::NodeProto>(std::move(proto));
  Node& node = NewNode(Mutable(graph), owned.get());
  node.owned = std::move(owned);
  IndexReads(node);
  Touch(node);
  node.graph_->unsettled_ = true;
  return node;
}

const Value& Index::AddInitializer(const Graph& graph, onnx::TensorProto proto) {
  auto& entry = initializers_.emplace_back();
  entry.owned = std::make_unique<onnx::TensorProto>(std::move(proto));
  entry.message = entry.owned.get();
  Append(Mutable(graph).initializers_, &entry);
  Initialize(Mutable(graph), entry.message->name(), entry, &Value::initializer_);
  Mutable(graph).unsettled_ = true;
  for (const Use use : entry.value->uses_) Touch(Mutable(*use.node));
  return *entry.value;
}

void Index::AddSparseInitializer(const Graph& graph, onnx::SparseTensorProto proto) {
  auto& entry = sparse_initializers_.emplace_back();
  entry.owned = std::make_unique<onnx::SparseTensorProto>(std::move(proto));
  entry.message = entry.owned.get();
  Append(Mutable(graph).sparse_initializers_, &entry);
  Initialize(Mutable(graph), entry.message->values().name(), entry, &Value::sparse_);
  Mutable(graph).unsettled_ = true;
}

const Graph& Index::AddFunction(onnx::FunctionProto proto) {
  onnx::FunctionProto& added = *proto_.add_functions() = std::move(proto);
  journal_->Record(
      [this] { removed_functions_.emplace_back(proto_.mutable_functions()->ReleaseLast()); });
  IndexFunction(added);
  functions_.back()->removed_ = true;  // What a rollback leaves.
  Assign(functions_.back()->removed_, false);
  return *functions_.back();
}

const Port& Index::AddPort(const Graph& graph, Port::Role role, onnx::ValueInfoProto proto) {
  Mutable(graph).unsettled_ = true;
  return NewOwnedPort(Mutable(graph), role, std::move(proto));
}

}  // namespace onnxedit
