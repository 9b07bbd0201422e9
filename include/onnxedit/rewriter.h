#ifndef ONNXEDIT_REWRITER_H_
#define ONNXEDIT_REWRITER_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"
#include "onnxedit/graph.h"
#include "onnxedit/model.h"
#include "onnxedit/tensor.h"

namespace onnxedit {

class Index;

// The primitive edits; a Transaction is one. Each checks structure at once and changes nothing if
// it fails. Each costs its neighbourhood, never the graph: order, types and shapes wait for the
// commit. Handles must be this model's.
class Rewriter {
 public:
  Rewriter(const Rewriter&) = delete;
  Rewriter& operator=(const Rewriter&) = delete;

  const Model& model() const { return model_; }
  // `stem`, or `stem_N`: a name that no scope has, and that has not been given out before.
  std::string UniqueName(std::string_view stem);

  // Its inputs must be visible in `graph`, and its outputs new names.
  absl::StatusOr<const Node*> AddNode(const Graph& graph, onnx::NodeProto node);
  // Adds a standard op with one output, named after `stem`, and gives that output.
  absl::StatusOr<const Value*> AddOp(const Graph& graph, std::string_view op_type,
                                     std::span<const Value* const> inputs, std::string_view stem,
                                     std::span<const onnx::AttributeProto> attributes = {});
  // Fails while an output is still read.
  absl::Status RemoveNode(const Node& node);
  // Outputs that `replacement` names again keep their handles and readers; the others must be
  // unused.
  absl::StatusOr<const Node*> ReplaceNode(const Node& node, onnx::NodeProto replacement);
  // Null omits an optional input. A slot past the end lengthens the list.
  absl::Status SetInput(const Node& node, int slot, const Value* value);
  // Not for attributes that hold graphs; use ReplaceNode, or edit the subgraph.
  absl::Status SetAttribute(const Node& node, onnx::AttributeProto attribute);
  absl::Status RemoveAttribute(const Node& node, std::string_view name);
  absl::Status RenameNode(const Node& node, std::string_view name);

  // Nodes that read `from` read `to`, in subgraphs too. Graph outputs stay.
  absl::Status ReplaceUses(const Value& from, const Value& to);
  absl::Status Rename(const Value& value, std::string_view name);
  // Gives the definition of `value` a new name, and returns that new value. `value` keeps its
  // name, readers and place among the outputs, and must be defined again before the commit, by
  // AddNode, AddConstant or AddInput:  y = f(x)  =>  t = f(x); y = <to come>
  absl::StatusOr<const Value*> Detach(const Value& value, std::string_view new_name);

  // An initializer, or a Constant node where the scope can have none.
  absl::StatusOr<const Value*> AddConstant(const Graph& graph, std::string_view name,
                                           const Tensor& tensor);
  // New data, of any type and dims, for an initializer or Constant node.
  absl::Status SetConstant(const Value& constant, const Tensor& tensor);
  // Removes an input or a constant. Fails while it is still read.
  absl::Status RemoveValue(const Value& value);
  // Removes those of `values` that nothing reads, and then whatever only they needed. Inputs that
  // callers may feed stay, unless they are the main graph's and `inputs` says that they go too.
  enum class Inputs : uint8_t { kStay, kGo };
  void RemoveUnused(std::span<const Value* const> values, Inputs inputs = Inputs::kStay);
  // Removes those of `functions` that the main graph does not call, directly or through others.
  void RemoveUnusedFunctions(std::span<const Graph* const> functions);

  absl::StatusOr<const Value*> AddInput(const Graph& graph, onnx::ValueInfoProto input);
  // The commit declares its type, unless it has a declared one already.
  absl::Status AddOutput(const Graph& graph, const Value& value);
  absl::Status RemoveOutput(const Graph& graph, const Value& value);
  // Sets the type everywhere that the value is listed, or else in a new value_info entry.
  absl::Status Declare(const Value& value, const onnx::TypeProto& type);

  // Changes the fields of the ModelProto other than its graph, functions and training_info, which
  // `edit` does not see.
  void EditHeader(absl::FunctionRef<void(onnx::ModelProto&)> edit);

  // For the library's own use.
  Index& index() const;
  // As above, for a tensor that the model's weight store has filled in.
  absl::StatusOr<const Value*> AddStored(const Graph& graph, std::string_view name,
                                         onnx::TensorProto proto);
  absl::Status SetStored(const Value& constant, const onnx::TensorProto& tensor);

 protected:
  explicit Rewriter(Model& model) : model_(model) {}
  ~Rewriter() = default;

  Model& model_;

 private:
  absl::Status CheckNewName(const Graph& graph, std::string_view name) const;
  absl::Status CheckNewNode(const Graph& graph, const onnx::NodeProto& node,
                            const Node* replaced) const;
  const Node& Insert(const Graph& graph, onnx::NodeProto node);
  const Value& AddInitializer(const Graph& graph, onnx::TensorProto tensor);
  void RemoveDefinition(const Value& value);
};

// The type of a tensor with these dims.
onnx::TypeProto MakeTensorType(ElementType type, std::span<const int64_t> dims);

}  // namespace onnxedit

#endif  // ONNXEDIT_REWRITER_H_
