// Parameters that are attributes in some opsets and inputs in others, such as Squeeze's axes.
#ifndef ONNXEDIT_OPS_PARAMETERS_H_
#define ONNXEDIT_OPS_PARAMETERS_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "onnxedit/ops/op_facts.h"
#include "onnxedit/rewriter.h"

namespace onnxedit {

// The input that holds the parameter in that opset. If there is none, it can only be the attribute
// of that name.
std::optional<size_t> ParameterSlot(const OpFacts& op, std::string_view name, int64_t opset);

// That input of a node; null if the parameter is an attribute there, or is left out.
const Value* ParameterInput(const Model& model, const Node& node, std::string_view name);

struct Parameter {
  std::string_view name;
  // Int64 or float32, if it is to serve as an attribute.
  Tensor value;
};

// Fails unless an attribute of that type holds the value exactly.
absl::StatusOr<onnx::AttributeProto> AsAttribute(const Parameter& parameter,
                                                 onnx::AttributeProto::AttributeType type);

// Turns the attributes that are inputs in `opset` into constants, named after `stem`. One that is a
// value to compute with, such as a Clip's bound, gets `value_type`.
absl::Status MoveAttributesToInputs(Rewriter& edit, const Graph& scope, onnx::NodeProto& node,
                                    int64_t opset, std::string_view stem,
                                    ElementType value_type = onnx::TensorProto::FLOAT);

// A standard node for the opset of `scope`, without outputs and not yet added. Each parameter
// becomes an attribute or a new constant, named after `stem`:
//
//   SpellNode(edit, graph, "Squeeze", {x}, {{"axes", Tensor::Vector<int64_t>({0})}}, "y")
absl::StatusOr<onnx::NodeProto> SpellNode(Rewriter& edit, const Graph& scope,
                                          std::string_view op_type,
                                          const std::vector<const Value*>& inputs,
                                          const std::vector<Parameter>& parameters,
                                          std::string_view stem);

}  // namespace onnxedit

#endif  // ONNXEDIT_OPS_PARAMETERS_H_
