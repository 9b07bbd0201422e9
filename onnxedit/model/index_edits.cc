// Changes and removes what is in the index.
#include <algorithm>

#include "onnxedit/model/index.h"

namespace onnxedit {

void Index::Touch(Node& node) {
  for (Node* at = &node; at != nullptr; at = at->graph_->owner_) {
    journal_->Assign(at->revision_, journal_->revision() + 1);
  }
  touched_.push_back(&node);
}

// Costs the same however many readers the value has: the last use fills the gap.
void Index::Unlink(Node& node, int slot) {
  if (node.inputs_[slot] == nullptr) return;
  Value& value = Mutable(*std::exchange(node.inputs_[slot], nullptr));
  const int position = node.use_positions_[slot];
  const auto place = [&value](Use use, int at) {
    value.uses_[at] = use;
    Mutable(*use.node).use_positions_[use.slot] = at;
  };
  place(value.uses_.back(), position);
  value.uses_.pop_back();
  if (value.producer_) touched_.push_back(value.producer_);
  journal_->Record([&node, &value, slot, position, place] {
    const int last = static_cast<int>(value.uses_.size());
    value.uses_.emplace_back();
    if (position < last) place(value.uses_[position], last);
    place({&node, slot}, position);
    node.inputs_[slot] = &value;
  });
}

void Index::Unbind(Value& value) {
  auto& names = value.graph_->names_;
  const auto found = names.find(value.name_);
  if (found == names.end() || found->second != &value) return;
  names.erase(found);
  journal_->Record([&] { names[value.name_] = &value; });
}

void Index::RemoveNode(const Node& handle) {
  Node& node = Mutable(handle);
  for (const Graph* subgraph : node.subgraphs_) {
    for (const Node* inner : subgraph->nodes()) RemoveNode(*inner);
    for (const Port::Role role : {Port::Role::kOutput, Port::Role::kRecord}) {
      for (const Port* port : subgraph->ports(role)) RemovePort(*port);
    }
  }
  for (int slot = 0; slot < std::ssize(node.inputs_); ++slot) Unlink(node, slot);
  for (const Value* output : node.outputs_) {
    if (output) Assign(Mutable(*output).producer_, nullptr);
  }
  Assign(node.removed, true);
  node.graph_->unsettled_ = true;
}

void Index::SetInput(const Node& handle, int slot, const Value* value) {
  Node& node = Mutable(handle);
  while (slot >= std::ssize(node.inputs_)) {
    Append(node.inputs_, nullptr);
    Append(node.use_positions_, 0);
    node.message->add_input();
    journal_->Record([&node] { node.message->mutable_input()->RemoveLast(); });
  }
  Unlink(node, slot);
  if (value) Link(node, slot, value);
  std::string old = std::exchange(*node.message->mutable_input(slot), value ? value->name() : "");
  journal_->Record([&node, slot, old = std::move(old)] { node.message->set_input(slot, old); });
  Touch(node);
}

void Index::SetOutput(const Node& handle, int slot, const std::string& name) {
  Node& node = Mutable(handle);
  if (const Value* old = node.outputs_[slot]) Assign(Mutable(*old).producer_, nullptr);
  Value* value = name.empty() ? nullptr : &Define(*node.graph_, name);
  if (value) Assign(value->producer_, &node);
  Assign(node.outputs_[slot], value);
  Assign(*node.message->mutable_output(slot), name);
  node.graph_->unsettled_ = true;
  Touch(node);
}

void Index::EditNode(const Node& handle, absl::FunctionRef<void(onnx::NodeProto&)> edit) {
  Node& node = Mutable(handle);
  // Attributes with graphs are set aside: the index points into them, so they must not move.
  using Attributes = google::protobuf::RepeatedPtrField<onnx::AttributeProto>;
  const auto exchange = [&node](std::string name, const Attributes& plain) {
    Attributes& all = *node.message->mutable_attribute();
    for (int i = all.size(); i-- > 0;) {
      if (!all[i].has_g() && all[i].graphs().empty()) all.DeleteSubrange(i, 1);
    }
    all.MergeFrom(plain);
    if (name != node.message->name()) node.message->set_name(std::move(name));
  };
  onnx::NodeProto before;
  before.set_name(node.message->name());
  for (const onnx::AttributeProto& attribute : node.message->attribute()) {
    if (!attribute.has_g() && attribute.graphs().empty()) *before.add_attribute() = attribute;
  }
  onnx::NodeProto after = before;
  edit(after);
  exchange(after.name(), after.attribute());
  if (after.name() != before.name()) {
    for (const std::string& name : {before.name(), after.name()})
      node_names_[name].push_back(&node);
  }
  journal_->Record(
      [exchange, before = std::move(before)] { exchange(before.name(), before.attribute()); });
  Touch(node);
}

void Index::RenameInAnnotations(Graph& graph, const std::string& from, const std::string& to) {
  if (graph.proto_ == nullptr) return;
  for (onnx::TensorAnnotation& annotation : *graph.proto_->mutable_quantization_annotation()) {
    if (annotation.tensor_name() == from) Assign(*annotation.mutable_tensor_name(), to);
    for (auto& parameter : *annotation.mutable_quant_parameter_tensor_names()) {
      if (parameter.value() == from) Assign(*parameter.mutable_value(), to);
    }
  }
}

void Index::Rename(const Value& handle, const std::string& name) {
  Value& value = Mutable(handle);
  Graph& graph = *value.graph_;
  if (const auto found = graph.names_.find(name); found != graph.names_.end()) {
    // An undefined value holds the name: its readers now read this one.
    Value& missing = *found->second;
    while (!missing.uses_.empty()) {
      SetInput(*missing.uses_.back().node, missing.uses_.back().slot, &value);
    }
    while (!missing.ports_.empty()) {
      const Port& port = *missing.ports_.back();
      port.role() == Port::Role::kRecord ? RemovePort(port) : SetPort(port, value);
    }
    Unbind(missing);
  }
  RenameInAnnotations(graph, value.name_, name);
  Unbind(value);
  Assign(value.name_, name);
  Bind(value);
  for (const Use use : value.uses_) {
    Assign(*Mutable(*use.node).message->mutable_input(use.slot), name);
  }
  for (const Port* port : value.ports_) {
    Assign(*Mutable(*port).message->mutable_name(), name);
    port->graph_->unsettled_ = true;
  }
  if (Node* node = value.producer_) {
    const auto slot = std::ranges::find(node->outputs_, &value) - node->outputs_.begin();
    Assign(*node->message->mutable_output(static_cast<int>(slot)), name);
  }
  if (value.initializer_) Assign(*value.initializer_->message->mutable_name(), name);
  if (value.sparse_) Assign(*value.sparse_->message->mutable_values()->mutable_name(), name);
}

void Index::SetInitializer(const Value& value, onnx::TensorProto proto) {
  Assign(*value.initializer_->message, std::move(proto));
  for (const Use use : value.uses_) touched_.push_back(use.node);
}

void Index::RemoveInitializer(const Value& handle) {
  Value& value = Mutable(handle);
  if (value.initializer_) Assign(value.initializer_->removed, true);
  if (value.sparse_) Assign(value.sparse_->removed, true);
  Assign(value.initializer_, nullptr);
  Assign(value.sparse_, nullptr);
  value.graph_->unsettled_ = true;
}

void Index::Detach(const Port& port) {
  auto others = port.value->ports_;
  others.erase(std::ranges::find(others, &port));
  Assign(port.value->ports_, std::move(others));
  if (port.value->producer_) touched_.push_back(port.value->producer_);
  port.graph_->unsettled_ = true;
}

void Index::SetPort(const Port& handle, const Value& value) {
  Port& port = Mutable(handle);
  Detach(port);
  Assign(port.value, &Mutable(value));
  Assign(port.revision_, journal_->revision() + 1);
  Append(port.value->ports_, &port);
  Assign(*port.message->mutable_name(), value.name());
  if (Node* owner = port.graph_->owner_) Touch(*owner);
}

void Index::SetPortType(const Port& port, onnx::TypeProto type) {
  onnx::ValueInfoProto& info = *port.message;
  journal_->Record([&info, had = info.has_type(), old = info.type()] {
    *info.mutable_type() = old;
    if (!had) info.clear_type();
  });
  *info.mutable_type() = std::move(type);
}

void Index::RemovePort(const Port& port) {
  Detach(port);
  Assign(Mutable(port).removed, true);
  if (port.role() == Port::Role::kInput) Assign(port.value->is_input_, false);
}

namespace {

// `live` in its order, then the removed entries, which Settle has yet to see.
template <typename T>
std::vector<T*> Reordered(const std::vector<T*>& all, const std::vector<const T*>& live) {
  std::vector<T*> order;
  order.reserve(all.size());
  for (const T* entry : live) order.push_back(&Mutable(*entry));
  std::ranges::copy_if(all, std::back_inserter(order), &T::is_removed);
  return order;
}

}  // namespace

void Index::SetPortOrder(const Graph& graph, Port::Role role,
                         const std::vector<const Port*>& ports) {
  std::vector<Port*>& all = Mutable(graph).ports_[static_cast<int>(role)];
  Assign(all, Reordered(all, ports));
  Mutable(graph).unsettled_ = true;
}

void Index::SetNodeOrder(const Graph& graph, const std::vector<const Node*>& nodes) {
  Assign(Mutable(graph).nodes_, Reordered(graph.nodes_, nodes));
  Mutable(graph).unsettled_ = true;
}

void Index::RemoveFunction(const Graph& function) { Assign(Mutable(function).removed_, true); }

}  // namespace onnxedit
