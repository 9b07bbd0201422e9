// What an op's schema says about the nodes that users type.
#ifndef ONNXEDIT_EDIT_SURGERY_OP_SCHEMA_H_
#define ONNXEDIT_EDIT_SURGERY_OP_SCHEMA_H_

#include <optional>
#include <string>
#include <string_view>

#include "onnx/defs/schema.h"
#include "onnxedit/constants.h"
#include "onnxedit/surgery.h"

namespace onnxedit {

// Null for an op that ONNX does not know in the opset of `scope`.
const onnx::OpSchema* SchemaOf(const Model& model, const Graph& scope, const onnx::NodeProto& node);

// Makes sure that the node's op can be used in `scope`: imports a new domain, and refuses an
// unknown op unless `domain`, as in OpSpec, admits it.
absl::Status AdmitOp(Transaction& edit, const Graph& scope, onnx::NodeProto& node,
                     const std::optional<std::string>& domain);

// A call of `function`, with the attributes that it omits added in the types that the body reads.
onnx::NodeProto WithTypedAttributes(onnx::NodeProto call, const Graph& function);

// `node` gives the op, and the attribute's present type.
absl::StatusOr<onnx::AttributeProto> ParseAttribute(const onnx::OpSchema* schema,
                                                    const onnx::NodeProto& node,
                                                    const std::string& name,
                                                    const TensorValue& value);

// The element type for a constant in input `slot`; nothing if its own will do.
std::optional<ElementType> TypeForInput(const Model& model, const onnx::OpSchema* schema,
                                        const Value& first, size_t slot);

}  // namespace onnxedit

#endif  // ONNXEDIT_EDIT_SURGERY_OP_SCHEMA_H_
