// Changes between opsets in the ops that compute.
#include <algorithm>
#include <numeric>

#include "absl/strings/str_join.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/edit/convert/node_conversion.h"
#include "onnxedit/model/attributes.h"
#include "onnxedit/ops/op_facts.h"

namespace onnxedit {
namespace {

bool HaveOneShape(const NodeConversion& c) {
  for (size_t slot = 0; slot < c.node.inputs().size(); ++slot) {
    if (!c.input(slot).dims || c.input(slot).dims != c.input(0).dims) return false;
  }
  return true;
}

// Before opset 7, the second input lines up with the first from `axis` on.
absl::Status AlignSecondInput(NodeConversion& c, int64_t axis) {
  if (!c.input(0).dims || !c.input(1).dims) return Refused("the rank of an input is unknown");
  ABSL_ASSIGN_OR_RETURN(axis, c.FromFront(axis));
  const int64_t rank = std::ssize(*c.input(1).dims);
  const Dims added = AxesBetween(rank, std::ssize(*c.input(0).dims) - axis);
  if (added.empty() || rank == 0) return absl::OkStatus();
  Replacement parts = c.Replace();
  parts.Add("b = Unsqueeze<axes = ", AsList(added), ">(x1)  y0 = ", c.node.op_type(), "(x0, b)");
  return parts.Splice();
}

absl::Status Binary(NodeConversion& c) {
  if (c.Rises(7)) {
    c.RemoveAttribute("broadcast");
    c.RemoveAttribute("axis");
    if (c.node.IntAttribute("broadcast", 0) != 0 && c.node.attribute("axis"))
      return AlignSecondInput(c, c.node.IntAttribute("axis", 0));
  }
  if (!c.Falls(7) || HaveOneShape(c)) return absl::OkStatus();
  const std::optional<Shape>& a = c.input(0).dims;
  const std::optional<Shape>& b = c.input(1).dims;
  if (!a || !b || b->size() > a->size() || !std::equal(b->rbegin(), b->rend(), a->rbegin()))
    return Refused("its inputs broadcast in a way that came with opset 7");
  c.SetAttribute(IntAttribute("broadcast", 1));
  return absl::OkStatus();
}

absl::Status Pow(NodeConversion& c) {
  const ElementType type = c.input(0).element_type;
  if (!c.Falls(12) || c.to < 7 || !IsFloat(type) || c.input(1).element_type == type)
    return Binary(c);
  Replacement parts = c.Replace();
  parts.Add("exponent = Cast<to = ", type, ">(x1)  y0 = Pow(x0, exponent)");
  return parts.Splice();
}

absl::Status PRelu(NodeConversion& c) {
  const std::optional<Shape>& slope = c.input(1).dims;
  if (slope && Product(*slope) == 1) return absl::OkStatus();
  if (c.Falls(7)) return Refused("its slope broadcasts in a way that came with opset 7");
  return slope && slope->size() > 1 ? absl::OkStatus() : AlignSecondInput(c, 1);
}

// Limits y0 by an input. Max and Min take integers only since opset 12.
void AddBound(const NodeConversion& c, Replacement& parts, std::string_view op, size_t slot) {
  if (!c.node.input(slot)) return;
  if (IsFloat(c.input(0).element_type)) return parts.Add("y0 = ", op, "(y0, x", slot, ")");
  parts.Add("beyond = ", op == "Max" ? "Less" : "Greater", "(y0, x", slot, ")");
  parts.Add("y0 = Where(beyond, x", slot, ", y0)");
}

absl::Status Variadic(NodeConversion& c) {
  if (c.Falls(8) && !HaveOneShape(c))
    return Refused("its inputs broadcast, which came with opset 8");
  if (!c.Falls(12) || !IsInteger(c.input(0).element_type) || !IsOneOf(c.node, {"Max", "Min"}))
    return absl::OkStatus();
  Replacement parts = c.Replace();
  parts.Add("y0 = Identity(x0)");
  if (c.node.inputs().size() > 1) parts.Alias("y0", "x0");
  for (size_t slot = 1; slot < c.node.inputs().size(); ++slot)
    AddBound(c, parts, c.node.op_type(), slot);
  return parts.Splice();
}

absl::Status Clip(NodeConversion& c) {
  const auto fits_attribute = [&](size_t slot) {
    return !c.node.input(slot) ||
           (c.IsConstant(slot) && c.input(0).element_type != onnx::TensorProto::DOUBLE);
  };
  const bool lacks_type = c.Falls(12) && IsInteger(c.input(0).element_type);
  // Runtimes refuse attributes that cross.
  const std::optional<Tensor> low = c.input(1).static_contents();
  const std::optional<Tensor> high = c.input(2).static_contents();
  const bool cross =
      low && high && low->size() == 1 && high->size() == 1 && low->At(0) > high->At(0);
  if (!lacks_type && (!c.Falls(11) || (fits_attribute(1) && fits_attribute(2) && !cross)))
    return absl::OkStatus();
  if (c.to < 8) return Refused("its bounds must be constant");
  Replacement parts = c.Replace();
  parts.Add("y0 = Identity(x0)");
  if (c.node.input(1) || c.node.input(2)) parts.Alias("y0", "x0");
  AddBound(c, parts, "Max", 1);
  AddBound(c, parts, "Min", 2);
  return parts.Splice();
}

absl::Status Gemm(NodeConversion& c) {
  if (c.Rises(7)) c.RemoveAttribute("broadcast");
  if (c.Falls(7)) c.SetAttribute(IntAttribute("broadcast", 1));
  if (!c.Falls(11) || c.node.input(2)) return absl::OkStatus();
  return c.SetInput(2, Tensor::Vector<float>({0}).Cast(c.input(0).element_type));
}

// Before opset 7, `is_test` says that the op is not training.
absl::Status KeepInferenceMode(NodeConversion& c) {
  if (c.Falls(7)) c.SetAttribute(IntAttribute("is_test", 1));
  if (!c.Rises(7)) return absl::OkStatus();
  c.RemoveAttribute("is_test");
  return c.node.IntAttribute("is_test", 0) != 0 ? absl::OkStatus()
                                                : Refused("it is in training mode");
}

absl::Status BatchNorm(NodeConversion& c) {
  return c.node.outputs().size() > 1 ? Refused("it is in training mode") : KeepInferenceMode(c);
}

absl::Status Dropout(NodeConversion& c) {
  if (c.node.output(1) && !c.node.output(1)->is_unused())
    return Refused("its mask is not defined outside training before opset 12");
  if (c.Falls(12) && c.node.input(2) && c.Ints("training_mode") != Dims{0})
    return Refused("it may be in training mode");
  if (c.node.output(1)) c.RemoveLastOutput();
  if (c.Crosses(12)) {
    c.RemoveInput(1);
    c.RemoveInput(2);
    c.RemoveAttribute("ratio");
    c.RemoveAttribute("seed");
  }
  return KeepInferenceMode(c);
}

absl::Status Dft(NodeConversion& c) {
  if (!c.node.attribute("axis") && !c.node.input(2))
    c.SetAttribute(IntAttribute("axis", c.from < 20 ? 1 : -2));
  return absl::OkStatus();
}

absl::Status Quantize(NodeConversion& c) {
  const std::optional<Shape>& scale = c.input(1).dims;
  if (c.Falls(13) && (!scale || Product(*scale) != 1))
    return Refused("a scale for each channel came with opset 13");
  if (c.Falls(13)) c.RemoveAttribute("axis");
  // The type that the result has without the attribute.
  const ElementType implied = c.node.Is("DequantizeLinear") ? c.input(1).element_type
                              : c.node.input(2)             ? c.input(2).element_type
                                                            : onnx::TensorProto::UINT8;
  if (c.to < c.from && c.output().element_type == implied) c.RemoveAttribute("output_dtype");
  return absl::OkStatus();
}

absl::Status Reduce(NodeConversion& c) {
  if (c.to > c.from || c.node.IntAttribute("noop_with_empty_axes", 0) == 0) return absl::OkStatus();
  c.RemoveAttribute("noop_with_empty_axes");
  if (c.Ints("axes") != Dims()) return absl::OkStatus();
  if (!IsOneOf(c.node, {"ReduceProd", "ReduceSum"}) && FactsOf(c.node).range != ValueRange::kKeeps)
    return Refused("it reduces no axes");
  Replacement parts = c.Replace();
  parts.Add("y0 = Identity(x0)");
  return parts.Splice();
}

absl::Status Selu(NodeConversion& c) {
  const bool is_old = c.from < 6;
  c.SetAttribute(
      FloatAttribute("alpha", c.node.FloatAttribute("alpha", is_old ? 1.6732F : 1.67326319F)));
  c.SetAttribute(
      FloatAttribute("gamma", c.node.FloatAttribute("gamma", is_old ? 1.0507F : 1.05070102F)));
  return absl::OkStatus();
}

// The op on all axes from `axis` on, for opsets in which it takes one axis.
void AddOverTrailingAxes(const NodeConversion& c, int64_t axis, Replacement& parts) {
  const std::string& op = c.node.op_type();
  const Shape dims = c.input(0).dims.value_or(Shape());
  const std::optional<Dims> trailing =
      ValueShape{.dims = Shape(dims.begin() + axis, dims.end())}.static_dims();
  if (const int64_t count = trailing ? ElementCount(*trailing).value_or(0) : 0; count > 0) {
    Dims merged(axis, 0);
    Dims apart = merged;
    merged.push_back(count);
    apart.insert(apart.end(), trailing->begin(), trailing->end());
    parts.Add("rows = Reshape<shape = ", AsList(merged), ">(x0)  rows = ", op, "<axis = -1>(rows)");
    return parts.Add("y0 = Reshape<shape = ", AsList(apart), ">(rows)");
  }
  // A Reshape would misread a size of 0.
  const std::string axes = AsList(AxesBetween(axis, std::ssize(dims)));
  parts.Add("top = ReduceMax<axes = ", axes, ">(x0)  shifted = Sub(x0, top)  power = Exp(shifted)");
  parts.Add("sum = ReduceSum<axes = ", axes, ">(power)");
  parts.Add(op == "Softmax" ? "y0 = Div(power, sum)" : "log = Log(sum)  y0 = Sub(shifted, log)");
}

// At opset 13 these went from "all axes from this one on" to "this axis".
absl::Status Softmax(NodeConversion& c) {
  const int64_t given = c.node.IntAttribute("axis", c.from < 13 ? 1 : -1);
  const Shape dims = c.input(0).dims.value_or(Shape());
  const int64_t axis = c.FromFront(given).value_or(-1);
  const bool has_axis = axis >= 0 && axis < std::ssize(dims);
  if (given == -1 || (has_axis && Product(std::span(dims).subspan(axis + 1)) == 1)) {
    c.SetAttribute(IntAttribute("axis", given));
    return absl::OkStatus();
  }
  const std::string& op = c.node.op_type();
  Replacement parts = c.Replace();
  if (c.to < 13 && has_axis) {
    Dims order = AxesBetween(0, std::ssize(dims));
    std::swap(order[axis], order.back());
    parts.Add("last = Transpose<perm = ", AsList(order), ">(x0)");
    parts.Add("last = ", op, "<axis = ", dims.size() - 1, ">(last)");
    parts.Add("y0 = Transpose<perm = ", AsList(order), ">(last)");
  } else if (c.to > 13 && (!has_axis || !c.input(0).static_dims())) {
    parts.Add("rows = Flatten<axis = ", given, ">(x0)  rows = ", op, "<axis = -1>(rows)");
    parts.Add("shape = Shape(x0)  y0 = Reshape<allowzero = 1>(rows, shape)");
  } else if (has_axis &&
             (op != "Hardmax" || Product(std::span(dims).subspan(axis)).constant() > 0)) {
    AddOverTrailingAxes(c, axis, parts);
  } else if (c.to == 13) {
    parts.Add("rows = Flatten<axis = ", given, ">(x0)  rows = ", op, "<axis = -1>(rows)");
    parts.Add("shape = Shape(x0)  y0 = Reshape(rows, shape)");
    c.note = "at opset 13, an old Softmax of unknown dims cannot take an empty input";
  } else {
    return Refused("on axis ", given, " it means something else there, and its dims are unknown");
  }
  return parts.Splice();
}

}  // namespace

void AddMathSteps(StepTable& steps) {
  for (const char* op :
       {"Add", "And", "Div", "Equal", "Greater", "Less", "Mul", "Or", "Sub", "Xor"})
    steps[op] = {Binary, {7}};
  for (const char* op : {"Max", "Mean", "Min", "Sum"}) steps[op] = {Variadic, {8, 12}};
  for (const char* op : {"Hardmax", "LogSoftmax", "Softmax"}) steps[op] = {Softmax, {13}};
  for (const OpFacts& op : OpTable().front().ops) {
    if (op.kind == OpKind::kReduce && op.inputs.size() > 1)
      steps[op.name] = {Reduce, {op.inputs[1].since}};
  }
  steps.insert({{"BatchNormalization", {BatchNorm, {7, 14}}},
                {"Clip", {Clip, {11, 12}}},
                {"DFT", {Dft, {20}}},
                {"DequantizeLinear", {Quantize, {13, 23}}},
                {"Dropout", {Dropout, {7, 10, 12}}},
                {"Gemm", {Gemm, {7, 11}}},
                {"PRelu", {PRelu, {7}}},
                {"Pow", {Pow, {7, 12}}},
                {"QuantizeLinear", {Quantize, {13, 21}}},
                {"Selu", {Selu, {6}}}});
}

}  // namespace onnxedit
