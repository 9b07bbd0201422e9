#include "onnxedit/ops/parameters.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/model/attributes.h"

namespace onnxedit {
namespace {

using Attribute = onnx::AttributeProto;

absl::StatusOr<Tensor> AsTensor(const Attribute& attribute, InputRole role,
                                ElementType value_type) {
  if (attribute.has_ref_attr_name()) {
    return Refused("it takes its ", attribute.name(),
                   " from its function's caller; inline the functions");
  }
  switch (attribute.type()) {
    case Attribute::INTS:
      return Tensor::Vector(Dims(attribute.ints().begin(), attribute.ints().end()));
    case Attribute::FLOATS:
      return Tensor::Vector(std::vector(attribute.floats().begin(), attribute.floats().end()));
    case Attribute::INT:
      // A size is always a list, even TopK's k.
      return role == InputRole::kSize ? Tensor::Vector(Dims{attribute.i()})
                                      : Tensor::Scalar(attribute.i());
    default:
      if (!HoldsValues(role)) return Tensor::Scalar(attribute.f());
      if (value_type == 0) return Refused("the type of its input is unknown");
      // A bound past the type's range is no bound.
      const absl::StatusOr<Tensor> exact = Tensor::Scalar(attribute.f()).Cast(value_type);
      return exact.ok() ? exact
                        : Tensor::Scalar(std::copysign(INFINITY, attribute.f())).Cast(value_type);
  }
}

absl::Status SetConstantInput(Rewriter& edit, const Graph& scope, onnx::NodeProto& node,
                              size_t slot, const Parameter& parameter, std::string_view stem) {
  const std::string name = edit.UniqueName(absl::StrCat(stem, "_", parameter.name));
  while (std::cmp_less_equal(node.input_size(), slot)) node.add_input();
  node.set_input(static_cast<int>(slot), name);
  return edit.AddConstant(scope, name, parameter.value).status();
}

}  // namespace

absl::StatusOr<Attribute> AsAttribute(const Parameter& parameter, Attribute::AttributeType type) {
  const auto& [name, value] = parameter;
  const bool is_float = type == Attribute::FLOAT || type == Attribute::FLOATS;
  const bool is_list = type == Attribute::INTS || type == Attribute::FLOATS;
  const absl::StatusOr<Tensor> cast =
      value.Cast(is_float ? onnx::TensorProto::FLOAT : onnx::TensorProto::INT64);
  if (!cast.ok() || cast->Cast(value.type()).value_or(Tensor()) != value ||
      (!is_list && value.size() != 1))
    return Refused("an attribute cannot hold its ", name);
  if (!is_list) {
    return is_float ? FloatAttribute(name, static_cast<float>(value.At(0)))
                    : IntAttribute(name, static_cast<int64_t>(value.At(0)));
  }
  if (!is_float) return IntsAttribute(name, value.ToVector<int64_t>());
  Attribute attribute = TypedAttribute(name, type);
  for (const float number : value.ToVector<float>()) attribute.add_floats(number);
  return attribute;
}

absl::Status MoveAttributesToInputs(Rewriter& edit, const Graph& scope, onnx::NodeProto& node,
                                    int64_t opset, std::string_view stem, ElementType value_type) {
  const OpFacts& op = FactsOf(node);
  auto& attributes = *node.mutable_attribute();
  for (auto attribute = attributes.begin(); attribute != attributes.end();) {
    const std::optional<size_t> slot = ParameterSlot(op, attribute->name(), opset);
    if (!slot) {
      ++attribute;
      continue;
    }
    ABSL_ASSIGN_OR_RETURN(const Tensor value, AsTensor(*attribute, op.role(*slot), value_type));
    ABSL_RETURN_IF_ERROR(
        SetConstantInput(edit, scope, node, *slot, {attribute->name(), value}, stem));
    attribute = attributes.erase(attribute);
  }
  return absl::OkStatus();
}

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
    if (slot) {
      ABSL_RETURN_IF_ERROR(SetConstantInput(edit, scope, node, *slot, parameter, stem));
      continue;
    }
    const bool is_list = !parameter.value.dims().empty();
    const auto type = IsFloat(parameter.value.type())
                          ? (is_list ? Attribute::FLOATS : Attribute::FLOAT)
                          : (is_list ? Attribute::INTS : Attribute::INT);
    ABSL_ASSIGN_OR_RETURN(*node.add_attribute(), AsAttribute(parameter, type));
  }
  return node;
}

}  // namespace onnxedit
