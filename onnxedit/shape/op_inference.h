#ifndef ONNXEDIT_SHAPE_OP_INFERENCE_H_
#define ONNXEDIT_SHAPE_OP_INFERENCE_H_

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "onnxedit/check.h"
#include "onnxedit/shape/op_context.h"

namespace onnxedit {

// Checks and infers one node: with ONNX's own functions for the op, then with our rules.
class OpInference {
 public:
  struct Verdict {
    Fault::Kind kind = Fault::Kind::kSchema;
    std::string fault;
    // The op is a known one, and the node well enough formed for ONNX's function not to crash.
    bool can_infer = false;
  };
  // Gives the outputs of the subgraph in that attribute, for those inputs.
  using InferBody = absl::FunctionRef<std::vector<ValueShape>(std::string_view attribute,
                                                              std::span<const ValueShape> inputs)>;

  explicit OpInference(const Model& model);
  ~OpInference();

  // A Constant so ordinary that neither of the following has anything to say.
  bool IsPlainConstant(const Node& node);
  // `proto` stands in for the node's own.
  Verdict Verify(const Node& node, const onnx::NodeProto& proto);
  // Returns false if ONNX knows nothing of the op's shapes.
  bool Infer(const Node& node, OpContext& op, InferBody infer_body);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The op's fault, with the inputs' types and shapes.
std::string DescribeFault(const Node& node, const OpContext& op);

// Fills in the attributes that refer to those of a function; drops them if the call has none.
void BindAttributes(const absl::flat_hash_map<std::string_view, const onnx::AttributeProto*>& bound,
                    onnx::NodeProto& node);

// One of ONNX's exceptions as a line for users.
std::string Reword(const std::exception& error);

}  // namespace onnxedit

#endif  // ONNXEDIT_SHAPE_OP_INFERENCE_H_
