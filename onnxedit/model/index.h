#ifndef ONNXEDIT_MODEL_INDEX_H_
#define ONNXEDIT_MODEL_INDEX_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "absl/functional/any_invocable.h"
#include "onnx/onnx_pb.h"
#include "onnxedit/graph.h"

namespace onnxedit {

// Changes that can be taken back.
class Journal {
 public:
  // Rises with every change, and with every rollback.
  uint64_t revision() const { return revision_; }
  size_t size() const { return steps_.size(); }

  void Record(absl::AnyInvocable<void()> undo) {
    steps_.push_back(std::move(undo));
    ++revision_;
  }
  // For bookkeeping that leaves the model as it is.
  void RecordAside(absl::AnyInvocable<void()> undo) { steps_.push_back(std::move(undo)); }
  template <typename T>
  void Assign(T& field, std::type_identity_t<T> value) {
    Record([&field, old = std::exchange(field, std::move(value))]() mutable {
      field = std::move(old);
    });
  }
  template <typename List>
  void Append(List& list, typename List::value_type item) {
    list.push_back(item);
    Record([&list] { list.pop_back(); });
  }

  void RollBackTo(size_t size) {
    for (; steps_.size() > size; steps_.pop_back(), ++revision_) steps_.back()();
  }
  void Forget() { steps_.clear(); }
  void MarkChanged() { ++revision_; }

 private:
  std::deque<absl::AnyInvocable<void()>> steps_;
  uint64_t revision_ = 1;
};

// Owns a ModelProto, and maps each name in it to its definition and its uses. The mutators change
// both together and write to the journal; they check nothing, which is Rewriter's job.
//
// It takes faulty models too: a name that is read but not defined is an undefined Value of the
// root scope, and a second definition is a Value that its name does not lead to.
class Index {
 public:
  Index(onnx::ModelProto proto, Journal& journal);
  Index(const Index&) = delete;
  Index& operator=(const Index&) = delete;

  const onnx::ModelProto& proto() const { return proto_; }
  onnx::ModelProto& proto() { return proto_; }
  const Graph& main() const { return graphs_.front(); }
  std::vector<const Graph*> functions() const;
  const Graph* FunctionCalledBy(const onnx::NodeProto& node) const;
  int node_count() const { return static_cast<int>(nodes_.size()); }
  std::string UniqueName(std::string_view stem);
  // False only if no scope other than the main graph has the name.
  bool HasInnerNamesake(std::string_view name) const { return inner_values_.contains(name); }
  // Counts values that wait for a new definition too.
  bool IsVisible(const Graph& graph, std::string_view name) const;
  // A value that a definition of `name` in `graph` would collide with, outside it or inside.
  const Value* Clash(const Graph& graph, std::string_view name) const;
  // One of that name in a subgraph of `graph`.
  const Value* Inside(const Graph& graph, std::string_view name) const;

  // Whether a subgraph within its scope has a value of the same name.
  bool IsShadowed(const Value& value) const;

  // Of any scope, by exact name. The first call for nodes indexes their names.
  std::vector<const Node*> NodesNamed(std::string_view name) const;
  std::vector<const Value*> ValuesNamed(std::string_view name) const;

  const Node& AddNode(const Graph& graph, onnx::NodeProto proto);
  // Leaves the outputs undefined, with whatever uses they have, for a new definition to take up.
  void RemoveNode(const Node& handle);
  void SetInput(const Node& handle, int slot, const Value* value);
  // Gives the output another Value; the old one is left undefined.
  void SetOutput(const Node& handle, int slot, const std::string& name);
  // For changes to a node's name or plain attributes.
  void EditNode(const Node& handle, absl::FunctionRef<void(onnx::NodeProto&)> edit);
  void Rename(const Value& handle, const std::string& name);

  const Value& AddInitializer(const Graph& graph, onnx::TensorProto proto);
  void AddSparseInitializer(const Graph& graph, onnx::SparseTensorProto proto);
  void SetInitializer(const Value& value, onnx::TensorProto proto);
  void RemoveInitializer(const Value& handle);

  const Port& AddPort(const Graph& graph, Port::Role role, onnx::ValueInfoProto proto);
  void SetPort(const Port& handle, const Value& value);
  void SetPortType(const Port& port, onnx::TypeProto type);
  void RemovePort(const Port& port);
  void SetPortOrder(const Graph& graph, Port::Role role, const std::vector<const Port*>& ports);

  void SetNodeOrder(const Graph& graph, const std::vector<const Node*>& nodes);
  const Graph& AddFunction(onnx::FunctionProto proto);
  void RemoveFunction(const Graph& function);

  // Nodes that were added or changed, or whose outputs lost a reader, since the last call.
  std::vector<const Node*> TakeTouched() { return std::exchange(touched_, {}); }

  // Copies, with their lists as Settle would leave them.
  static onnx::NodeProto Snapshot(const Node& node);
  static onnx::GraphProto Snapshot(const Graph& graph);
  onnx::ModelProto Snapshot() const;

  // Brings the proto's lists in line with the index. The journal can no longer be rolled back.
  void Settle();

 private:
  // Building, in index.cc.
  Graph& NewGraph(Node* owner);
  void IndexGraph(Graph& graph);
  void IndexFunction(onnx::FunctionProto& proto);
  void IndexNodes(Graph& graph, google::protobuf::RepeatedPtrField<onnx::NodeProto>& protos);
  Node& NewNode(Graph& graph, onnx::NodeProto* proto);
  void IndexReads(Node& node);
  Port& NewPort(Graph& graph, Port::Role role, onnx::ValueInfoProto* proto);
  Port& NewOwnedPort(Graph& graph, Port::Role role, onnx::ValueInfoProto proto);
  template <typename Message>
  void Initialize(Graph& graph, const std::string& name, internal::ValueEntry<Message>& entry,
                  internal::ValueEntry<Message>* Value::* definition);
  Value& NewValue(Graph& graph, const std::string& name);
  Value& Define(Graph& graph, const std::string& name);
  Value& Resolve(Graph& graph, const std::string& name);
  void Bind(Value& value);
  void Link(Node& node, int slot, const Value* value);

  // Editing, in index_edits.cc.
  void Unbind(Value& value);
  void Unlink(Node& node, int slot);
  void Detach(const Port& port);
  void Touch(Node& node);
  void RenameInAnnotations(Graph& graph, const std::string& from, const std::string& to);

  // Settling, in index_settle.cc.
  void Settle(Graph& graph);

  // While the first index is built there is nothing to roll back to.
  template <typename T>
  void Assign(T& field, std::type_identity_t<T> value) {
    if (journal_) return journal_->Assign(field, std::move(value));
    field = std::move(value);
  }
  template <typename List>
  void Append(List& list, typename List::value_type item) {
    if (journal_) return journal_->Append(list, item);
    list.push_back(item);
  }

  onnx::ModelProto proto_;
  Journal* journal_ = nullptr;
  // Never shrink, so that handles stay valid.
  std::deque<Graph> graphs_;
  std::deque<Node> nodes_;
  std::deque<Value> values_;
  std::deque<Port> ports_;
  std::deque<internal::ValueEntry<onnx::TensorProto>> initializers_;
  std::deque<internal::ValueEntry<onnx::SparseTensorProto>> sparse_initializers_;
  std::vector<std::unique_ptr<onnx::FunctionProto>> removed_functions_;

  std::vector<Graph*> functions_;
  absl::node_hash_map<std::tuple<std::string_view, std::string_view, std::string_view>, Graph*>
      functions_by_id_;
  // Every value outside the main graph that ever had the name.
  absl::flat_hash_map<std::string, std::vector<const Value*>> inner_values_;
  absl::flat_hash_map<std::string, int> next_suffixes_;  // Its keys count as taken.
  std::vector<const Node*> touched_;
  // Every node below `named_nodes_` that ever had the name.
  mutable std::mutex node_names_mutex_;
  mutable absl::flat_hash_map<std::string, absl::InlinedVector<const Node*, 1>> node_names_;
  mutable size_t named_nodes_ = 0;
};

// The index hands out const handles, and is the one place that changes what they refer to.
template <typename T>
T& Mutable(const T& handle) {
  return const_cast<T&>(handle);
}

}  // namespace onnxedit

#endif  // ONNXEDIT_MODEL_INDEX_H_
