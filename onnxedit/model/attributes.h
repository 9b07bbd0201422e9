#ifndef ONNXEDIT_MODEL_ATTRIBUTES_H_
#define ONNXEDIT_MODEL_ATTRIBUTES_H_

#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "onnx/onnx_pb.h"

namespace onnxedit {

inline onnx::AttributeProto TypedAttribute(std::string_view name,
                                           onnx::AttributeProto::AttributeType type) {
  onnx::AttributeProto attribute;
  attribute.set_name(std::string(name));
  attribute.set_type(type);
  return attribute;
}

inline onnx::AttributeProto IntAttribute(std::string_view name, int64_t value) {
  onnx::AttributeProto attribute = TypedAttribute(name, onnx::AttributeProto::INT);
  attribute.set_i(value);
  return attribute;
}

inline onnx::AttributeProto IntsAttribute(std::string_view name, std::span<const int64_t> values) {
  onnx::AttributeProto attribute = TypedAttribute(name, onnx::AttributeProto::INTS);
  attribute.mutable_ints()->Assign(values.begin(), values.end());
  return attribute;
}

inline onnx::AttributeProto FloatAttribute(std::string_view name, float value) {
  onnx::AttributeProto attribute = TypedAttribute(name, onnx::AttributeProto::FLOAT);
  attribute.set_f(value);
  return attribute;
}

inline onnx::AttributeProto StringAttribute(std::string_view name, std::string_view value) {
  onnx::AttributeProto attribute = TypedAttribute(name, onnx::AttributeProto::STRING);
  attribute.set_s(std::string(value));
  return attribute;
}

inline onnx::NodeProto ConstantNode(std::string_view output, onnx::TensorProto tensor = {}) {
  onnx::NodeProto node;
  node.set_op_type("Constant");
  node.add_output(std::string(output));
  *node.add_attribute() = TypedAttribute("value", onnx::AttributeProto::TENSOR);
  *node.mutable_attribute(0)->mutable_t() = std::move(tensor);
  return node;
}

}  // namespace onnxedit

#endif  // ONNXEDIT_MODEL_ATTRIBUTES_H_
