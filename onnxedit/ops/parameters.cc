#include "onnxedit/ops/parameters.h"

#include "absl/strings/str_cat.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/model/attributes.h"

namespace onnxedit {
namespace {

onnx::AttributeProto AsAttribute(const Parameter& parameter) {
  const auto& [name, value] = parameter;
  if (value.dims().empty()) {
    return IsFloat(value.type()) ? FloatAttribute(name, static_cast<float>(value.At(0)))
                                 : IntAttribute(name, static_cast<int64_t>(value.At(0)));
  }
  if (!IsFloat(value.type())) return IntsAttribute(name, value.ToVector<int64_t>());
  onnx::AttributeProto attribute = TypedAttribute(name, onnx::AttributeProto::FLOATS);
  for (const float number : value.ToVector<float>()) attribute.add_floats(number);
  return attribute;
}

}  // namespace

std::optional<size_t> ParameterSlot(const OpFacts& op, std::string_view name, int64_t opset) {
  size_t slot = 0;
  for (const OpInput& input : op.inputs) {
    if (input.since > opset) continue;
    if (input.parameter == name) return slot;
    ++slot;
  }
  return std::nullopt;
}

const Value* ParameterInput(const Model& model, const Node& node, std::string_view name) {
  const int64_t opset = model.opset(node.graph(), node.proto().domain()).value_or(0);
  const std::optional<size_t> slot = ParameterSlot(FactsOf(node), name, opset);
  return slot ? node.input(*slot) : nullptr;
}

absl::StatusOr<onnx::NodeProto> SpellNode(Rewriter& edit, const Graph& scope,
                                          std::string_view op_type,
                                          const std::vector<const Value*>& inputs,
                                          const std::vector<Parameter>& parameters,
                                          std::string_view stem) {
  const int64_t opset = edit.model().opset(scope).value_or(0);
  onnx::NodeProto node;
  node.set_op_type(std::string(op_type));
  for (const Value* input : inputs) node.add_input(input ? input->name() : "");
  for (const Parameter& parameter : parameters) {
    const std::optional<size_t> slot = ParameterSlot(FactsOf(node), parameter.name, opset);
    if (!slot) {
      *node.add_attribute() = AsAttribute(parameter);
      continue;
    }
    const std::string name = edit.UniqueName(absl::StrCat(stem, "_", parameter.name));
    ABSL_RETURN_IF_ERROR(edit.AddConstant(scope, name, parameter.value).status());
    while (std::cmp_less_equal(node.input_size(), *slot)) node.add_input();
    node.set_input(static_cast<int>(*slot), name);
  }
  return node;
}

}  // namespace onnxedit
