// Read-only handles into a Model: scopes, nodes and values.
//
// A handle lives as long as its model, or until Model::EditProto. One to a part that an edit
// removed stays safe to use, and says so. Edits go through a Transaction.
#ifndef ONNXEDIT_GRAPH_H_
#define ONNXEDIT_GRAPH_H_

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "onnx/onnx_pb.h"

namespace onnxedit {

class Graph;
class Node;
class Value;

namespace internal {

// A message of one of the proto's lists. Lists are settled at commit, so the entry owns the
// message from when it is added until then, and again after its removal.
template <typename Message>
struct Entry {
  Message* message = nullptr;
  std::unique_ptr<Message> owned;
  bool removed = false;
};

template <typename Message>
struct ValueEntry : Entry<Message> {
  Value* value = nullptr;
};

}  // namespace internal

// One read of a value. The node may sit in a subgraph that captures the value.
struct Use {
  const Node* node;
  int slot;
  bool operator==(const Use&) const = default;
};

// A place where a graph lists a value: as an input, as an output, or in value_info.
class Port : private internal::ValueEntry<onnx::ValueInfoProto> {
 public:
  enum class Role : uint8_t { kInput, kOutput, kRecord };

  bool is_removed() const { return removed; }
  Role role() const { return role_; }
  // The value of Model::revision() after it was last pointed at another value.
  uint64_t revision() const { return revision_; }
  const Graph& graph() const { return *graph_; }
  const Value& listed() const { return *value; }
  // A function lists only names, so its inputs and outputs have no type here.
  const onnx::ValueInfoProto& proto() const { return *message; }

 private:
  friend class Index;
  Role role_ = Role::kRecord;
  uint64_t revision_ = 0;
  Graph* graph_ = nullptr;
};

// A name in a scope.
class Value {
 public:
  const std::string& name() const { return name_; }
  // The scope that defines it.
  const Graph& graph() const { return *graph_; }
  // Dense, and unique within the main graph or one function, subgraphs included.
  int id() const { return id_; }

  // False once removed, and for a name that a faulty model reads but never defines.
  bool is_defined() const { return producer_ || is_input_ || initializer_ || sparse_; }
  bool is_input() const { return is_input_; }
  bool is_output() const;
  const Node* producer() const { return producer_; }
  const onnx::TensorProto* initializer() const;
  const onnx::SparseTensorProto* sparse_initializer() const;
  // True for an initializer, and for the output of a Constant node. Model::Read gives the data.
  bool has_data() const;

  // In the same order on every run, though not in graph order.
  std::span<const Use> uses() const { return uses_; }
  bool is_unused() const { return uses_.empty() && !is_output(); }
  std::span<const Port* const> ports() const { return ports_; }
  // What the file says of it, which need not be true; InferShapes gives what is.
  const onnx::TypeProto* declared_type() const;

 private:
  friend class Index;
  std::string name_;
  Graph* graph_ = nullptr;
  Node* producer_ = nullptr;
  internal::ValueEntry<onnx::TensorProto>* initializer_ = nullptr;
  internal::ValueEntry<onnx::SparseTensorProto>* sparse_ = nullptr;
  absl::InlinedVector<Use, 1> uses_;
  absl::InlinedVector<const Port*, 2> ports_;
  int id_ = 0;
  bool is_input_ = false;
};

class Node : private internal::Entry<onnx::NodeProto> {
 public:
  const onnx::NodeProto& proto() const { return *message; }
  const Graph& graph() const { return *graph_; }
  // Dense, and unique within the model.
  int id() const { return id_; }
  bool is_removed() const { return removed; }
  // The value of Model::revision() after the node was added or last changed.
  uint64_t revision() const { return revision_; }

  // An unnamed node goes by its first output.
  const std::string& name() const;
  const std::string& op_type() const { return message->op_type(); }
  // Whether this is the standard ONNX op of that name, and not a vendor's.
  bool Is(std::string_view op_type) const { return message->op_type() == op_type && is_standard(); }
  bool is_standard() const { return message->domain().empty() || message->domain() == "ai.onnx"; }
  // `Conv node "conv1"`, with its scope if that is not the main graph.
  std::string Describe() const;

  // An omitted optional input or output is null, as is one past the end.
  std::span<const Value* const> inputs() const { return inputs_; }
  std::span<const Value* const> outputs() const { return outputs_; }
  const Value* input(size_t slot) const { return slot < inputs_.size() ? inputs_[slot] : nullptr; }
  const Value* output(size_t slot = 0) const {
    return slot < outputs_.size() ? outputs_[slot] : nullptr;
  }
  // The inputs, then the outer values that its subgraphs read. Costs the size of the subgraphs.
  std::vector<const Value*> Dependencies() const;

  const onnx::AttributeProto* attribute(std::string_view name) const;
  int64_t IntAttribute(std::string_view name, int64_t otherwise) const;
  float FloatAttribute(std::string_view name, float otherwise) const;
  std::span<const Graph* const> subgraphs() const { return subgraphs_; }

 private:
  friend class Index;
  Graph* graph_ = nullptr;
  absl::InlinedVector<const Value*, 2> inputs_;
  absl::InlinedVector<int, 4> use_positions_;  // Of each input, in that value's uses.
  absl::InlinedVector<const Value*, 2> outputs_;
  std::vector<const Graph*> subgraphs_;
  uint64_t revision_ = 0;
  int id_ = 0;
};

// A scope: the main graph, a subgraph of If, Loop or Scan, or the body of a function.
// The lists are copies, so a loop over one may edit the graph.
class Graph {
 public:
  // The node whose attribute this is; null for the main graph and for functions.
  const Node* owner() const { return owner_; }
  const std::string& attribute_name() const { return attribute_name_; }
  const Graph* parent() const { return owner_ ? &owner_->graph() : nullptr; }
  // The main graph or function around it.
  const Graph& root() const { return *root_; }
  bool is_main() const { return root_ == this && function_ == nullptr; }
  bool is_removed() const {
    return owner_ ? owner_->is_removed() || parent()->is_removed() : removed_;
  }
  // True also for the scope itself.
  bool Encloses(const Graph& inner) const;
  // One of these is null. Inside a transaction, their lists are not settled yet.
  const onnx::GraphProto* proto() const { return proto_; }
  const onnx::FunctionProto* function() const { return function_; }
  // "main", "NODE/then_branch", "DOMAIN.FUNCTION".
  std::string path() const;

  std::vector<const Node*> nodes() const;
  std::vector<const Value*> inputs() const { return Listed(Port::Role::kInput); }
  std::vector<const Value*> outputs() const { return Listed(Port::Role::kOutput); }
  // Dense ones in file order, then sparse ones.
  std::vector<const Value*> initializers() const;
  std::vector<const Port*> ports(Port::Role role) const;

  // The value that `name` means here, looking outwards; null if there is none.
  const Value* Find(std::string_view name) const;

 private:
  friend class Index;
  std::vector<const Value*> Listed(Port::Role role) const;

  onnx::GraphProto* proto_ = nullptr;
  onnx::FunctionProto* function_ = nullptr;
  Node* owner_ = nullptr;
  Graph* root_ = nullptr;
  std::string attribute_name_;
  std::vector<Node*> nodes_;
  std::array<std::vector<Port*>, 3> ports_;  // By role.
  std::vector<internal::ValueEntry<onnx::TensorProto>*> initializers_;
  std::vector<internal::ValueEntry<onnx::SparseTensorProto>*> sparse_initializers_;
  absl::flat_hash_map<std::string_view, Value*> names_;
  int value_count_ = 0;  // Roots only.
  bool unsettled_ = false;
  bool removed_ = false;  // Functions only.
};

// The graph's nodes with producers before readers, and otherwise in the order they have. Nodes
// that close a cycle are added to `cycles`.
std::vector<const Node*> SortedNodes(const Graph& graph,
                                     std::vector<const Node*>* cycles = nullptr);

}  // namespace onnxedit

#endif  // ONNXEDIT_GRAPH_H_
