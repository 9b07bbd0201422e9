// Spells out newer ops for opsets that lack them. Most others are spelled out by the function body
// in their schema; these have none, or one that computes sizes that are known here.
#include <cmath>
#include <numbers>

#include "onnxedit/base/errors.h"
#include "onnxedit/edit/convert/node_conversion.h"
#include "onnxedit/ops/op_facts.h"

namespace onnxedit {
namespace {

absl::Status CastLike(NodeConversion& c) {
  if (c.input(1).element_type == 0) return Refused("the type of its second input is unknown");
  c.SetOp("Cast");
  c.SetAttribute(IntAttribute("to", c.input(1).element_type));
  c.RemoveInput(1);
  return absl::OkStatus();
}

absl::Status Gelu(NodeConversion& c) {
  const ElementType type = c.input(0).element_type;
  Replacement parts = c.Replace();
  if (c.String("approximate", "none") == "tanh") {
    parts.Scalar("gain", type, std::sqrt(2 / std::numbers::pi));
    parts.Scalar("cubic", type, 0.044715);
    parts.Add("t = Mul(x0, x0)  t = Mul(t, x0)  t = Mul(t, cubic)  t = Add(x0, t)");
    parts.Add("t = Mul(t, gain)  t = Tanh(t)");
  } else {
    parts.Scalar("root", type, std::numbers::sqrt2);
    parts.Add("t = Div(x0, root)  t = Erf(t)");
  }
  parts.Scalar("one", type, 1);
  parts.Scalar("half", type, 0.5);
  parts.Add("t = Add(t, one)  halved = Mul(x0, half)  y0 = Mul(halved, t)");
  return parts.Splice();
}

// Defines `name` as `source` in that type.
void AddCast(Replacement& parts, const std::string& name, const std::string& source,
             ElementType from, ElementType to) {
  from == to ? parts.Alias(name, source) : parts.Add(name, " = Cast<to = ", to, ">(", source, ")");
}

ElementType StashType(const NodeConversion& c) {
  return static_cast<ElementType>(c.node.IntAttribute("stash_type", onnx::TensorProto::FLOAT));
}

// LayerNormalization, and RMSNormalization, which leaves the mean in.
absl::Status LayerNorm(NodeConversion& c) {
  const int64_t axis = c.node.IntAttribute("axis", -1);
  if (!c.input(0).dims && (axis >= 0 || c.to < 11))
    return Refused("the rank of its input is unknown");
  const std::string axes =
      AsList(c.input(0).dims ? AxesBetween(*c.FromFront(axis), std::ssize(*c.input(0).dims))
                             : AxesBetween(axis, 0));
  const ElementType type = c.input(0).element_type;
  // Like ONNX Runtime, it computes float64 in float64.
  const ElementType stash = type == onnx::TensorProto::DOUBLE ? type : StashType(c);
  if (type == 0 || (stash != StashType(c) && c.node.outputs().size() > 1))
    return Refused("the type of its statistics is unknown");
  Replacement parts = c.Replace();
  AddCast(parts, "centred", "x0", type, stash);
  if (c.node.Is("LayerNormalization"))
    parts.Add("y1 = ReduceMean<axes = ", axes, ">(centred)  centred = Sub(centred, y1)");
  parts.Scalar("two", stash, 2);
  parts.Scalar("epsilon", stash, c.node.FloatAttribute("epsilon", 1e-5F));
  parts.Add("variance = Pow(centred, two)  variance = ReduceMean<axes = ", axes, ">(variance)");
  parts.Add("variance = Add(variance, epsilon)  deviation = Sqrt(variance)");
  parts.Add("y2 = Reciprocal(deviation)  normal = Div(centred, deviation)");
  AddCast(parts, "normal", "normal", stash, c.input(1).element_type);
  parts.Add("y0 = Mul(normal, x1)");
  if (c.node.input(2)) parts.Add("y0 = Add(y0, x2)");
  return parts.Splice();
}

// Its scale and bias are for each group before opset 21, and for each channel since.
absl::Status GroupNorm(NodeConversion& c) {
  const std::optional<Shape>& dims = c.input(0).dims;
  const int64_t groups = c.node.IntAttribute("num_groups", 0);
  const ElementType type = c.input(0).element_type;
  if (!dims || dims->size() < 2) return Refused("the rank of its input is unknown");
  if (groups < 1 || groups > (1 << 20)) return Refused("its num_groups is out of range");
  Replacement parts = c.Replace();
  if (c.from < 21) {
    parts.Alias("scale", "x1");
    parts.Alias("bias", "x2");
  } else {
    parts.Constant("scale", Tensor::Vector(std::vector<float>(groups, 1)).Cast(type));
    parts.Constant("bias", Tensor::Vector(std::vector<float>(groups, 0)).Cast(type));
  }
  const Dim group_size = ExactDiv(Product(std::span(*dims).subspan(1)), groups);
  parts.Add("groups = Reshape<shape = [0, ", groups, ", ", group_size.constant().value_or(-1),
            "]>(x0)");
  onnx::NodeProto norm = MakeNode("InstanceNormalization", {"groups", "scale", "bias"}, "groups");
  *norm.add_attribute() = FloatAttribute("epsilon", c.node.FloatAttribute("epsilon", 1e-5F));
  parts.AddNode(std::move(norm));
  parts.Add("shape = Shape(x0)  y0 = Reshape(groups, shape)");
  if (c.from >= 21) {
    Dims channels(dims->size() - 1, 1);
    channels[0] = -1;
    parts.Add("scale = Reshape<shape = ", AsList(channels), ">(x1)  y0 = Mul(y0, scale)");
    parts.Add("bias = Reshape<shape = ", AsList(channels), ">(x2)  y0 = Add(y0, bias)");
  }
  return parts.Splice();
}

absl::Status Trilu(NodeConversion& c) {
  constexpr ElementType kInt64 = onnx::TensorProto::INT64;
  const ElementType type = c.input(0).element_type;
  Replacement parts = c.Replace();
  parts.Scalar("zero", kInt64, 0);
  parts.Scalar("one", kInt64, 1);
  parts.Add("shape = Shape(x0)");
  for (const auto& [name, axis] : {std::pair("row", -2), std::pair("column", -1)}) {
    parts.Scalar("axis", kInt64, axis);
    parts.Add("size = Gather(shape, axis)  ", name, " = Range(zero, size, one)");
  }
  parts.Add("row = Unsqueeze<axes = [1]>(row)");
  if (c.node.input(1)) parts.Add("row = Add(row, x1)");
  parts.Add("cut = ", c.node.IntAttribute("upper", 1) != 0 ? "Less" : "Greater", "(column, row)");
  if (type == onnx::TensorProto::BOOL) {
    parts.Add("kept = Not(cut)  y0 = And(x0, kept)");
  } else {
    parts.Scalar("nothing", type, 0);
    parts.Add("y0 = Where(cut, nothing, x0)");
  }
  return parts.Splice();
}

}  // namespace

void AddNewerOpSteps(StepTable& steps) {
  steps.insert({{"CastLike", {CastLike, {15}}},
                {"Gelu", {Gelu, {20}}},
                {"GroupNormalization", {GroupNorm, {18, 21}}},
                {"LayerNormalization", {LayerNorm, {17}}},
                {"RMSNormalization", {LayerNorm, {23}}},
                {"Trilu", {Trilu, {14}}}});
}

}  // namespace onnxedit
