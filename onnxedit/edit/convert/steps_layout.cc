// Changes between opsets in the ops that move data.
#include <algorithm>

#include "absl/strings/str_join.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/edit/convert/node_conversion.h"
#include "onnxedit/model/attributes.h"
#include "onnxedit/ops/axes.h"

namespace onnxedit {
namespace {

absl::Status Concat(NodeConversion& c) {
  if (c.Rises(4) && !c.node.attribute("axis")) c.SetAttribute(IntAttribute("axis", 1));
  return absl::OkStatus();
}

// Before opset 12, it holds a whole tensor or nothing.
absl::Status Constant(NodeConversion& c) {
  const Value* value = c.node.output();
  if (!c.Falls(12) || !value || !value->has_data() || StoredTensor(*value) ||
      (c.node.attribute("sparse_value") && c.to == 11))
    return absl::OkStatus();
  return c.StoreAsTensor();
}

absl::Status Pad(NodeConversion& c) {
  if (!c.Falls(18) || !c.node.input(3)) return absl::OkStatus();
  const std::optional<Dims> pads = c.Ints("pads");
  const std::optional<Dims> axes = c.Ints("axes");
  if (!pads || !axes || !c.input(0).dims || pads->size() != 2 * axes->size())
    return Refused("its pads and axes must be constant, and its rank known");
  const size_t rank = c.input(0).dims->size();
  Dims all(2 * rank);
  for (size_t i = 0; i < pads->size(); ++i) {
    const std::optional<size_t> axis = Axis((*axes)[i % axes->size()], rank);
    if (!axis) return Refused("its axes are out of range");
    all[*axis + (i < axes->size() ? 0 : rank)] = (*pads)[i];
  }
  c.RemoveInput(3);
  if (c.to >= 11) return c.SetInput(1, Tensor::Vector(all));
  c.RemoveInput(1);
  c.SetAttribute(IntsAttribute("pads", all));
  return absl::OkStatus();
}

// Without allowzero, a 0 in the target copies the input's dim.
absl::Status Reshape(NodeConversion& c) {
  if (!c.Falls(14) || c.node.IntAttribute("allowzero", 0) == 0) return absl::OkStatus();
  c.RemoveAttribute("allowzero");
  const auto& target = c.input(1).contents;
  if (!target) return Refused("its target is not known, and may have a size of 0");
  const Shape dims = c.input(0).dims.value_or(Shape());
  for (size_t axis = 0; axis < target->size(); ++axis) {
    const Dim& size = (*target)[axis].value;
    if (size == -1 || size.IsAtLeast(1) || (axis < dims.size() && size == dims[axis])) continue;
    if (size == 0) return Refused("its target has a size of 0");
    // Exporters have always written such targets for these opsets.
    c.note = "before opset 14, a Reshape that moves an axis cannot take a size of 0 on it";
  }
  return absl::OkStatus();
}

absl::Status Scatter(NodeConversion& c) {
  if (c.Crosses(11)) c.SetOp(c.to < 11 ? "Scatter" : "ScatterElements");
  return absl::OkStatus();
}

absl::Status ShapeOp(NodeConversion& c) {
  if (!c.Falls(15) || (c.node.IntAttribute("start", 0) == 0 && !c.node.attribute("end")))
    return absl::OkStatus();
  Replacement parts = c.Replace();
  parts.Add("all = Shape(x0)  y0 = Slice<starts = [", c.node.IntAttribute("start", 0),
            "], ends = [", c.node.IntAttribute("end", std::numeric_limits<int32_t>::max()),
            "]>(all)");
  return parts.Splice();
}

absl::Status Slice(NodeConversion& c) {
  const std::optional<Dims> steps = c.Ints("steps");
  if (c.Falls(10) && steps && std::ranges::count(*steps, 1) == std::ssize(*steps)) c.RemoveInput(4);
  return absl::OkStatus();
}

// For sizes that only a run can tell.
absl::Status SplitBySlices(NodeConversion& c) {
  if (c.to < 10) return Refused("its sizes must be constant");
  ABSL_ASSIGN_OR_RETURN(const int64_t axis, c.FromFront(c.node.IntAttribute("axis", 0)));
  const auto count = std::ssize(c.node.outputs());
  Replacement parts = c.Replace();
  parts.Constant("axes", Tensor::Vector<int64_t>({axis}));
  parts.Constant("end", Tensor::Vector<int64_t>({0}));
  if (!c.node.input(1)) {
    parts.Scalar("count", onnx::TensorProto::INT64, count);
    parts.Scalar("spare", onnx::TensorProto::INT64, count - 1);
    parts.Add("size = Shape(x0)  size = Gather(size, axes)  size = Add(size, spare)");
    parts.Add("size = Div(size, count)");
  }
  for (int64_t i = 0; i < count; ++i) {
    if (c.node.input(1)) parts.Add("size = Slice<starts = [", i, "], ends = [", i + 1, "]>(x1)");
    parts.Alias("start", "end");
    parts.Add("end = Add(start, size)  y", i, " = Slice(x0, start, end, axes)");
  }
  return parts.Splice();
}

absl::Status Split(NodeConversion& c) {
  const auto count = std::ssize(c.node.outputs());
  if (c.Crosses(2) && c.node.input(1)) return Refused("its sizes are floats in opset 1");
  if (c.Rises(18) && !c.node.input(1) && !c.node.attribute("split"))
    c.SetAttribute(IntAttribute("num_outputs", count));
  if (c.Falls(13) && !c.Ints("split")) return SplitBySlices(c);
  if (!c.Falls(18) || !c.node.attribute("num_outputs") || count == 0) return absl::OkStatus();
  // Since opset 18 the last part may be shorter.
  c.RemoveAttribute("num_outputs");
  const Shape dims = c.input(0).dims.value_or(Shape());
  const std::optional<size_t> axis = Axis(c.node.IntAttribute("axis", 0), dims.size());
  const Dim size = axis ? dims[*axis] : Dim();
  if (ExactDiv(size, count).is_known()) return absl::OkStatus();
  if (!size.is_constant()) return SplitBySlices(c);
  Dims sizes(count, CeilDiv(size, count).constant().value_or(0));
  sizes.back() = size.constant().value_or(0) - (sizes.front() * (count - 1));
  c.SetAttribute(IntsAttribute("split", sizes));
  return absl::OkStatus();
}

absl::Status Tile(NodeConversion& c) {
  return c.Crosses(6) ? Refused("it has other inputs before opset 6") : absl::OkStatus();
}

}  // namespace

void AddLayoutSteps(StepTable& steps) {
  steps.insert({{"Concat", {Concat, {4}}},
                {"Constant", {Constant, {12}}},
                {"Pad", {Pad, {18}}},
                {"Reshape", {Reshape, {14}}},
                {"Scatter", {Scatter, {11}}},
                {"ScatterElements", {Scatter, {11}}},
                {"Shape", {ShapeOp, {15}}},
                {"Slice", {Slice, {10}}},
                {"Split", {Split, {2, 13, 18}}},
                {"Tile", {Tile, {6}}}});
}

}  // namespace onnxedit
