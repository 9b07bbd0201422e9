// Writes the index's lists back into the proto.
#include <algorithm>

#include "onnxedit/model/index.h"

namespace onnxedit {
namespace {

// Makes `field` hold the live entries' messages, in order. No message moves in memory.
template <typename Message, typename Item, typename EntryOf>
void Refill(google::protobuf::RepeatedPtrField<Message>& field, std::vector<Item*>& items,
            EntryOf entry_of) {
  std::vector<Message*> released(field.size());
  field.ExtractSubrange(0, field.size(), released.data());
  std::erase_if(items, [&](Item* item) {
    internal::Entry<Message>& entry = entry_of(item);
    if (!entry.owned) entry.owned.reset(entry.message);
    if (!entry.removed) field.AddAllocated(entry.owned.release());
    return entry.removed;
  });
}

void ListInterface(const Graph& body, onnx::FunctionProto& function) {
  function.clear_input();
  function.clear_output();
  for (const Value* input : body.inputs()) function.add_input(input->name());
  for (const Value* output : body.outputs()) function.add_output(output->name());
}

}  // namespace

onnx::NodeProto Index::Snapshot(const Node& node) {
  onnx::NodeProto copy = node.proto();
  auto subgraph = node.subgraphs().begin();
  for (onnx::AttributeProto& attribute : *copy.mutable_attribute()) {
    if (attribute.has_g()) *attribute.mutable_g() = Snapshot(**subgraph++);
    for (onnx::GraphProto& body : *attribute.mutable_graphs()) body = Snapshot(**subgraph++);
  }
  return copy;
}

onnx::GraphProto Index::Snapshot(const Graph& graph) {
  onnx::GraphProto copy;
  if (graph.proto_) copy = *graph.proto_;
  copy.clear_node();
  copy.clear_initializer();
  copy.clear_sparse_initializer();
  for (const Node* node : SortedNodes(graph)) *copy.add_node() = Snapshot(*node);
  for (const Value* value : graph.initializers()) {
    if (value->initializer()) *copy.add_initializer() = *value->initializer();
    if (value->sparse_initializer()) *copy.add_sparse_initializer() = *value->sparse_initializer();
  }
  for (const auto& [role, list] : {std::pair(Port::Role::kInput, copy.mutable_input()),
                                   std::pair(Port::Role::kOutput, copy.mutable_output()),
                                   std::pair(Port::Role::kRecord, copy.mutable_value_info())}) {
    list->Clear();
    for (const Port* port : graph.ports(role)) {
      if (role != Port::Role::kRecord || port->listed().is_defined()) *list->Add() = port->proto();
    }
  }
  return copy;
}

onnx::ModelProto Index::Snapshot() const {
  onnx::ModelProto copy = proto_;
  *copy.mutable_graph() = Snapshot(main());
  copy.clear_functions();
  for (const Graph* function : functions()) {
    onnx::GraphProto body = Snapshot(*function);
    onnx::FunctionProto& added = *copy.add_functions() = *function->function_;
    added.mutable_node()->Swap(body.mutable_node());
    added.mutable_value_info()->Swap(body.mutable_value_info());
    ListInterface(*function, added);
  }
  return copy;
}

void Index::Settle() {
  for (Graph& graph : graphs_) {
    if (std::exchange(graph.unsettled_, false)) Settle(graph);
  }
  // Last first, so that the positions of the others hold.
  for (int i = static_cast<int>(functions_.size()); i-- > 0;) {
    if (!functions_[i]->removed_) continue;
    onnx::FunctionProto* released = nullptr;
    proto_.mutable_functions()->ExtractSubrange(i, 1, &released);
    removed_functions_.emplace_back(released);
    functions_.erase(functions_.begin() + i);
  }
  touched_.clear();
}

void Index::Settle(Graph& graph) {
  const auto itself = [](auto* entry) -> auto& { return *entry; };
  const auto node_entry = [](Node* node) -> internal::Entry<onnx::NodeProto>& { return *node; };
  const auto port_entry = [](Port* port) -> internal::Entry<onnx::ValueInfoProto>& {
    return *port;
  };
  auto& [inputs, outputs, records] = graph.ports_;
  if (onnx::FunctionProto* function = graph.function_) {
    Refill(*function->mutable_node(), graph.nodes_, node_entry);
    Refill(*function->mutable_value_info(), records, port_entry);
    return ListInterface(graph, *function);
  }
  onnx::GraphProto& proto = *graph.proto_;
  Refill(*proto.mutable_node(), graph.nodes_, node_entry);
  Refill(*proto.mutable_input(), inputs, port_entry);
  Refill(*proto.mutable_output(), outputs, port_entry);
  Refill(*proto.mutable_value_info(), records, port_entry);
  Refill(*proto.mutable_initializer(), graph.initializers_, itself);
  Refill(*proto.mutable_sparse_initializer(), graph.sparse_initializers_, itself);

  auto& annotations = *proto.mutable_quantization_annotation();
  const auto is_gone = [&](const onnx::TensorAnnotation& annotation) {
    return graph.names_.contains(annotation.tensor_name()) && !graph.Find(annotation.tensor_name());
  };
  annotations.erase(std::remove_if(annotations.begin(), annotations.end(), is_gone),
                    annotations.end());
}

}  // namespace onnxedit
