#include "onnxedit/edit/convert/node_conversion.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "absl/strings/ascii.h"
#include "onnx/defs/schema.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/ops/axes.h"
#include "onnxedit/ops/parameters.h"

namespace onnxedit {
namespace {

const StepTable& Steps() {
  static const StepTable kSteps = [] {
    StepTable steps;
    for (const auto add : {AddLayoutSteps, AddMathSteps, AddImageSteps, AddNewerOpSteps})
      add(steps);
    return steps;
  }();
  return kSteps;
}

// These matter only for types that came with them, or only to Caffe2's memory planner.
constexpr auto kDroppableAttributes = std::to_array<std::string_view>(
    {"consumed_inputs", "output_sequence", "round_mode", "saturate"});

// The values of enumerated attributes that not every version of the op has.
struct LaterValue {
  std::string_view attribute;
  std::string_view value;
  int64_t first;
  int64_t last = kLastConvertedOpset;
};
constexpr auto kLaterValues = std::to_array<LaterValue>({
    {"mode", "wrap", 19},
    {"reduction", "max", 18},
    {"reduction", "min", 18},
    {"coordinate_transformation_mode", "half_pixel_symmetric", 19},
    {"coordinate_transformation_mode", "tf_half_pixel_for_nn", 11, 12},
});

bool HoldsDefault(const onnx::AttributeProto& attribute, const onnx::OpSchema& schema) {
  if (attribute.name() == "dilations")
    return std::ranges::count(attribute.ints(), 1) == attribute.ints_size();
  const auto declared = schema.attributes().find(attribute.name());
  if (declared == schema.attributes().end()) return false;
  const onnx::AttributeProto& fallback = declared->second.default_value;
  return fallback.type() == attribute.type() && fallback.i() == attribute.i() &&
         fallback.f() == attribute.f() && fallback.s() == attribute.s() &&
         std::ranges::equal(fallback.ints(), attribute.ints());
}

// "tensor(float)", "seq(tensor(int64))".
std::string SchemaSpelling(const onnx::TypeProto& type) {
  if (type.has_sequence_type())
    return absl::StrCat("seq(", SchemaSpelling(type.sequence_type().elem_type()), ")");
  if (type.has_optional_type())
    return absl::StrCat("optional(", SchemaSpelling(type.optional_type().elem_type()), ")");
  const std::string name(onnx::TensorProto::DataType_Name(type.tensor_type().elem_type()));
  return absl::StrCat("tensor(", absl::AsciiStrToLower(name), ")");
}

const onnx::OpSchema* SchemaAt(const std::string& op_type, int64_t opset) {
  return onnx::OpSchemaRegistry::Schema(op_type, static_cast<int>(opset));
}

}  // namespace

struct NodeConversion::Schemas {
  const onnx::OpSchema& source;
  const onnx::OpSchema& target;
};

bool HasStepBetween(std::string_view op_type, int64_t from, int64_t to) {
  const auto step = Steps().find(op_type);
  return step != Steps().end() && std::ranges::any_of(step->second.versions, [&](int64_t version) {
           return (from < version) != (to < version);
         });
}

Dims AxesBetween(int64_t first, int64_t end) {
  Dims axes(std::max<int64_t>(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

std::string AsList(const Dims& numbers) {
  return absl::StrCat("[", absl::StrJoin(numbers, ", "), "]");
}

onnx::NodeProto MakeNode(std::string_view op_type, const std::vector<std::string>& inputs,
                         const std::string& output) {
  onnx::NodeProto node;
  node.set_op_type(std::string(op_type));
  node.mutable_input()->Add(inputs.begin(), inputs.end());
  node.add_output(output);
  return node;
}

bool NodeConversion::IsConstant(size_t slot) const {
  return edit_.model().IsFixed(*node.input(slot)) || input(slot).static_contents();
}

absl::Status NodeConversion::StoreAsTensor() {
  ABSL_ASSIGN_OR_RETURN(const Tensor tensor, edit_.model().Read(*node.output()));
  ABSL_RETURN_IF_ERROR(edit_.SetConstant(*node.output(), tensor));
  proto_ = node.proto();
  return absl::OkStatus();
}

const ValueShape& NodeConversion::input(size_t slot) const {
  static const ValueShape kUnknown;
  return node.input(slot) ? shapes_[*node.input(slot)] : kUnknown;
}

const ValueShape& NodeConversion::output() const {
  return node.output() ? shapes_[*node.output()] : input(node.inputs().size());
}

absl::StatusOr<int64_t> NodeConversion::FromFront(int64_t axis) const {
  if (axis >= 0) return axis;
  if (!input(0).dims) return Refused("the rank of its input is unknown");
  return axis + std::ssize(*input(0).dims);
}

std::optional<Dims> NodeConversion::Ints(std::string_view parameter) const {
  if (const std::optional<size_t> slot = ParameterSlot(FactsOf(node), parameter, from)) {
    if (!node.input(*slot) || input(*slot).dims == Shape{0}) return Dims();
    const std::optional<Tensor> tensor = input(*slot).static_contents();
    return tensor ? std::optional(tensor->ToVector<int64_t>()) : std::nullopt;
  }
  const onnx::AttributeProto* attribute = node.attribute(parameter);
  return attribute ? Dims(attribute->ints().begin(), attribute->ints().end()) : Dims();
}

std::string_view NodeConversion::String(std::string_view attribute,
                                        std::string_view otherwise) const {
  return node.attribute(attribute) ? node.attribute(attribute)->s() : otherwise;
}

void NodeConversion::SetOp(std::string_view op_type) { proto_.set_op_type(std::string(op_type)); }

void NodeConversion::SetAttribute(onnx::AttributeProto attribute) {
  auto& attributes = *proto_.mutable_attribute();
  const auto old = std::ranges::find(attributes, attribute.name(), &onnx::AttributeProto::name);
  (old == attributes.end() ? *attributes.Add() : *old) = std::move(attribute);
}

void NodeConversion::RemoveAttribute(std::string_view name) {
  auto& attributes = *proto_.mutable_attribute();
  const auto old = std::ranges::find(attributes, name, &onnx::AttributeProto::name);
  if (old != attributes.end()) attributes.erase(old);
}

absl::Status NodeConversion::SetInput(size_t slot, const absl::StatusOr<Tensor>& tensor) {
  ABSL_RETURN_IF_ERROR(tensor.status());
  const std::string name = edit_.UniqueName(absl::StrCat(node.name(), "_input", slot));
  while (std::cmp_less_equal(proto_.input_size(), slot)) proto_.add_input();
  proto_.set_input(static_cast<int>(slot), name);
  return edit_.AddConstant(node.graph(), name, *tensor).status();
}

void NodeConversion::RemoveInput(size_t slot) {
  if (std::cmp_less(slot, proto_.input_size())) proto_.set_input(static_cast<int>(slot), "");
}

absl::StatusOr<bool> NodeConversion::Convert() {
  const onnx::OpSchema* source = SchemaAt(node.op_type(), from);
  const onnx::OpSchema* target = SchemaAt(node.op_type(), to);
  // A plugin in the standard domain has no versions.
  if (!node.is_standard() || source == nullptr || source == target) return false;
  if (std::max(source->since_version(), target ? target->since_version() : 0) > kLastConvertedOpset)
    return Refused("this build does not know how the op changed");
  if (target && !node.subgraphs().empty()) {
    if (node.Is("Scan") && Crosses(9)) return Refused("its body would have to change");
    ABSL_RETURN_IF_ERROR(CheckTypes({*source, *target}));
    return false;
  }
  proto_ = node.proto();
  if (HasStepBetween(node.op_type(), from, to)) {
    // A step may read any attribute, and one from the caller has no single value.
    if (std::ranges::any_of(proto_.attribute(), &onnx::AttributeProto::has_ref_attr_name))
      return Refused("it takes an attribute from its function's caller; inline the functions");
    ABSL_RETURN_IF_ERROR(Steps().at(node.op_type()).run(*this));
    if (node.is_removed()) return true;
    target = SchemaAt(proto_.op_type(), to);
  }
  if (target == nullptr || target->deprecated()) return Refused("that opset has no such op");
  const Schemas schemas{*source, *target};
  ABSL_RETURN_IF_ERROR(MoveInputsToAttributes(schemas));
  if (Falls(11)) ABSL_RETURN_IF_ERROR(CountAxesFromFront());
  ABSL_RETURN_IF_ERROR(
      MoveAttributesToInputs(edit_, node.graph(), proto_, to, node.name(), input(0).element_type));
  ABSL_RETURN_IF_ERROR(FitAttributes(schemas));
  ABSL_RETURN_IF_ERROR(FitOperands(schemas));
  ABSL_RETURN_IF_ERROR(CheckTypes(schemas));
  if (proto_.SerializeAsString() == node.proto().SerializeAsString()) return false;
  const std::vector<const Value*> old_inputs = node.Dependencies();
  ABSL_RETURN_IF_ERROR(edit_.ReplaceNode(node, std::move(proto_)).status());
  edit_.RemoveUnused(old_inputs);
  return true;
}

absl::Status NodeConversion::MoveInputsToAttributes(const Schemas& schemas) {
  const OpFacts& op = FactsOf(node);
  for (const OpInput& entry : op.inputs) {
    const auto declared = schemas.target.attributes().find(std::string(entry.parameter));
    if (!Falls(entry.since) || declared == schemas.target.attributes().end()) continue;
    const size_t slot = *ParameterSlot(op, entry.parameter, from);
    if (std::cmp_greater_equal(slot, proto_.input_size()) ||
        proto_.input(static_cast<int>(slot)).empty())
      continue;
    const Value& value = *node.input(slot);
    std::optional<Tensor> tensor = input(slot).static_contents();
    if (edit_.model().IsFixed(value)) {
      ABSL_ASSIGN_OR_RETURN(tensor, edit_.model().Read(value));
    }
    if (!tensor) return Refused("its ", entry.parameter, " must be constant");
    RemoveInput(slot);
    if (tensor->size() == 0 && !declared->second.required) continue;
    ABSL_ASSIGN_OR_RETURN(onnx::AttributeProto attribute,
                          AsAttribute({entry.parameter, *tensor}, declared->second.type));
    SetAttribute(std::move(attribute));
  }
  return absl::OkStatus();
}

// Negative axes came with opset 11.
absl::Status NodeConversion::CountAxesFromFront() {
  const bool of_result = IsOneOf(node, {"OneHot", "Unsqueeze"});
  const std::optional<Shape>& dims = of_result ? output().dims : input(0).dims;
  bool lacks_rank = false;
  const auto from_front = [&](int64_t axis) {
    lacks_rank |= axis < 0 && !dims;
    return axis < 0 && dims ? axis + std::ssize(*dims) : axis;
  };
  for (onnx::AttributeProto& attribute : *proto_.mutable_attribute()) {
    if (attribute.name() == "axis" && attribute.i() < 0) attribute.set_i(from_front(attribute.i()));
    if (attribute.name() != "axes") continue;
    for (int64_t& axis : *attribute.mutable_ints()) axis = from_front(axis);
  }
  // Slice's axes are an input at opset 10.
  if (Dims axes = Ints("axes").value_or(Dims());
      node.Is("Slice") && to == 10 &&
      std::ranges::any_of(axes, [](int64_t axis) { return axis < 0; })) {
    std::ranges::transform(axes, axes.begin(), from_front);
    ABSL_RETURN_IF_ERROR(SetInput(3, Tensor::Vector(axes).Cast(input(3).element_type)));
  }
  return lacks_rank ? Refused("the rank of its input is unknown") : absl::OkStatus();
}

absl::Status NodeConversion::FitAttributes(const Schemas& schemas) {
  std::vector<std::string> dropped;
  for (const onnx::AttributeProto& attribute : proto_.attribute()) {
    const std::string& name = attribute.name();
    const auto declared = schemas.target.attributes().find(name);
    if (declared == schemas.target.attributes().end()) {
      const bool is_plain =
          !attribute.has_ref_attr_name() && HoldsDefault(attribute, schemas.source);
      if (!is_plain && std::ranges::count(kDroppableAttributes, name) == 0)
        return Refused("that opset lacks its attribute ", Quote(name));
      dropped.push_back(name);
    } else if (declared->second.type != attribute.type()) {
      return Refused("its attribute ", Quote(name), " has another type in that opset");
    }
    for (const LaterValue& later : kLaterValues) {
      const bool may_have_it = attribute.s() == later.value || attribute.has_ref_attr_name();
      if (name == later.attribute && may_have_it && (Falls(later.first) || Rises(later.last + 1)))
        return Refused("that opset lacks the ", name, " ", Quote(later.value));
    }
  }
  for (const std::string& name : dropped) RemoveAttribute(name);
  for (const auto& [name, declared] : schemas.target.attributes()) {
    if (declared.required &&
        std::ranges::count(proto_.attribute(), name, &onnx::AttributeProto::name) == 0)
      return Refused("that opset needs the attribute ", Quote(name));
  }
  return absl::OkStatus();
}

absl::Status NodeConversion::FitOperands(const Schemas& schemas) {
  const onnx::OpSchema& target = schemas.target;
  while (proto_.input_size() > target.max_input() && proto_.input().rbegin()->empty())
    proto_.mutable_input()->RemoveLast();
  if (proto_.input_size() > target.max_input()) {
    const auto& formal = schemas.source.inputs();
    const size_t last = std::min<size_t>(proto_.input_size(), formal.size()) - 1;
    return Refused("that opset lacks its input ", Quote(formal[last].GetName()));
  }
  for (int slot = 0; slot < std::min<int>(target.min_input(), std::ssize(target.inputs()));
       ++slot) {
    const auto& formal = target.inputs()[slot];
    const bool is_missing = slot >= proto_.input_size() || proto_.input(slot).empty();
    if (is_missing && formal.GetOption() != onnx::OpSchema::Optional)
      return Refused("that opset needs the input ", Quote(formal.GetName()));
  }
  for (; proto_.output_size() > target.max_output(); proto_.mutable_output()->RemoveLast()) {
    const Value* last = node.output(proto_.output_size() - 1);
    if (last && !last->is_unused()) return Refused("that opset lacks one of its outputs");
  }
  return absl::OkStatus();
}

// Inputs that have become attributes, and constants that a step has added, are passed over.
absl::Status NodeConversion::CheckTypes(const Schemas& schemas) const {
  const onnx::NodeProto& now = node.subgraphs().empty() ? proto_ : node.proto();
  absl::flat_hash_map<std::string_view, ElementType> bound;
  const auto check = [&](const std::vector<onnx::OpSchema::FormalParameter>& formals,
                         const auto& names, std::span<const Value* const> values) {
    for (size_t slot = 0; slot < std::min<size_t>(names.size(), values.size()); ++slot) {
      if (!values[slot] || values[slot]->name() != names[slot] || formals.empty()) continue;
      const ValueShape& shape = shapes_[*values[slot]];
      if (!shape.has_type()) continue;
      const auto& formal = formals[std::min(slot, formals.size() - 1)];
      const std::string type = SchemaSpelling(shape.ToProto());
      if (std::ranges::none_of(formal.GetTypes(),
                               [&](const std::string* one) { return *one == type; })) {
        return Refused("that opset does not take ",
                       shape.container ? shape.ToString() : ElementTypeName(shape.element_type),
                       " for it");
      }
      if (formal.GetIsHomogeneous() &&
          bound.try_emplace(formal.GetTypeStr(), shape.element_type).first->second !=
              shape.element_type)
        return Refused("that opset needs its operands to have one type");
    }
    return absl::OkStatus();
  };
  ABSL_RETURN_IF_ERROR(check(schemas.target.inputs(), now.input(), node.inputs()));
  return check(schemas.target.outputs(), now.output(), node.outputs());
}

}  // namespace onnxedit
