// Changes between opsets in the ops that pool and sample pictures.
#include <algorithm>

#include "onnxedit/base/errors.h"
#include "onnxedit/edit/convert/node_conversion.h"
#include "onnxedit/model/attributes.h"
#include "onnxedit/ops/axes.h"
#include "onnxedit/ops/parameters.h"

namespace onnxedit {
namespace {

constexpr std::string_view kCoordinates = "coordinate_transformation_mode";

absl::Status GridSample(NodeConversion& c) {
  if (c.to < 20 && (!c.input(0).dims || c.input(0).dims->size() != 4))
    return Refused("it takes only two spatial axes before opset 20");
  const std::string_view mode = c.String("mode", "");
  if (mode.empty() || mode == "nearest") return absl::OkStatus();
  c.SetAttribute(StringAttribute(
      "mode", absl::StrCat(c.to < 20 ? "bi" : "", mode.ends_with("cubic") ? "cubic" : "linear")));
  return absl::OkStatus();
}

int64_t Entry(const NodeConversion& c, std::string_view list, size_t index, int64_t otherwise) {
  const Dims numbers = c.Ints(list).value_or(Dims());
  return index < numbers.size() ? numbers[index] : otherwise;
}

// How far a pool's window can move along spatial axis `i` of the padded input.
Dim Travel(const NodeConversion& c, const Shape& in, size_t i) {
  const Dim padded = in[i + 2] + Entry(c, "pads", i, 0) + Entry(c, "pads", i + in.size() - 2, 0);
  return padded - ((Dim(Entry(c, "kernel_shape", i, 1)) - 1) * Entry(c, "dilations", i, 1)) - 1;
}

// With ceil_mode, a window that would start in the padding is dropped since opset 22.
absl::Status Pool(NodeConversion& c) {
  const std::optional<Shape>& in = c.input(0).dims;
  const std::optional<Shape>& out = c.output().dims;
  if (!c.Falls(22) || c.node.IntAttribute("ceil_mode", 0) == 0 || !in || !out ||
      in->size() != out->size() || c.String("auto_pad", "NOTSET") != "NOTSET")
    return absl::OkStatus();
  for (size_t i = 0; i + 2 < in->size(); ++i) {
    const Dim windows = CeilDiv(Travel(c, *in, i), Entry(c, "strides", i, 1)) + 1;
    if (windows.is_constant() && windows != (*out)[i + 2])
      return Refused("before opset 22, its last window would not be dropped");
  }
  return absl::OkStatus();
}

// Since opset 19, ONNX Runtime no longer counts the part of a window that ceil_mode adds.
absl::Status AveragePool(NodeConversion& c) {
  if (!c.Crosses(19) || c.node.IntAttribute("ceil_mode", 0) == 0 ||
      c.node.IntAttribute("count_include_pad", 0) == 0)
    return Pool(c);
  const Shape dims = c.input(0).dims.value_or(Shape(3));
  for (size_t i = 0; i + 2 < dims.size(); ++i) {
    if (!ExactDiv(Travel(c, dims, i), Entry(c, "strides", i, 1)).is_known())
      return Refused("its last window is averaged in another way since opset 19");
  }
  return Pool(c);
}

absl::Status RoiAlign(NodeConversion& c) {
  if (c.Rises(16)) c.SetAttribute(StringAttribute(kCoordinates, "output_half_pixel"));
  if (!c.Falls(16)) return absl::OkStatus();
  c.RemoveAttribute(kCoordinates);
  return c.String(kCoordinates, "half_pixel") == "output_half_pixel"
             ? absl::OkStatus()
             : Refused("its half-pixel coordinates came with opset 16");
}

TensorStats StatsOf(const std::optional<Tensor>& tensor) {
  TensorStats stats;
  if (tensor) stats.Add(*tensor);
  return stats;
}

// Writes `y0 = Resize(x0, scales)` in the one way that there was before opset 11.
absl::Status ResizeAsymmetric(NodeConversion& c, Replacement& parts, std::string_view rounding) {
  const std::string mode = absl::StrCat(
      "mode = \"", c.String("mode", "nearest") == "nearest" ? "nearest" : "linear", "\"");
  if (c.to < 11) {
    parts.Add("y0 = ", c.to < 10 ? "Upsample<" : "Resize<", mode, ">(x0, scales)");
  } else {
    if (c.to < 13) parts.Constant("roi", Tensor());
    parts.Add("y0 = Resize<", mode, ", ", kCoordinates, " = \"asymmetric\", nearest_mode = \"",
              rounding, "\">(x0, roi, scales)");
  }
  return parts.Splice();
}

absl::Status Upsample(NodeConversion& c) {
  if (std::min(c.from, c.to) < 7) return Refused("it has other attributes before opset 7");
  if (c.to < 10) return absl::OkStatus();
  Replacement parts = c.Replace();
  if (const onnx::AttributeProto* scales = c.node.attribute("scales")) {
    parts.Constant("scales",
                   Tensor::Vector<float>({scales->floats().begin(), scales->floats().end()}));
  } else {
    parts.Alias("scales", "x1");
  }
  return ResizeAsymmetric(c, parts, "floor");
}

// Before opset 11, the nearest pixel is the one before when enlarging, and the one after when
// shrinking. Upsample only enlarges.
absl::Status ResizeAcross11(NodeConversion& c) {
  const size_t slot = c.from < 11 ? 1 : 2;
  const std::optional<Tensor> tensor = c.input(slot).static_contents();
  const TensorStats scales = StatsOf(tensor);
  const bool nearest = c.String("mode", "nearest") == "nearest";
  if (c.node.input(3) || c.node.attribute("axes"))
    return Refused("that opset takes only a scale for each axis");
  if (!tensor && (nearest || c.to < 10)) return Refused("its scales must be constant");
  if (c.to < 10 && scales.min < 1) return Refused("Upsample cannot shrink");
  if (nearest && scales.min < 1 && scales.max > 1)
    return Refused("it rounds one way on some axes and another way on others");
  const std::string_view rounding = scales.min < 1 ? "ceil" : "floor";
  if (c.from >= 11 &&
      (c.String(kCoordinates, "") != "asymmetric" || c.String("mode", "") == "cubic" ||
       c.node.IntAttribute("antialias", 0) != 0 ||
       (nearest && c.String("nearest_mode", "") != rounding)))
    return Refused("its way of sampling came with opset 11");
  Replacement parts = c.Replace();
  if (c.to < 9) {
    if (c.to < 7) return Refused("Upsample has other attributes before opset 7");
    onnx::NodeProto upsample = MakeNode("Upsample", {"x0"}, "y0");
    *upsample.add_attribute() = StringAttribute("mode", nearest ? "nearest" : "linear");
    ABSL_ASSIGN_OR_RETURN(*upsample.add_attribute(),
                          AsAttribute({"scales", *tensor}, onnx::AttributeProto::FLOATS));
    parts.AddNode(std::move(upsample));
    return parts.Splice();
  }
  parts.Alias("scales", absl::StrCat("x", slot));
  return ResizeAsymmetric(c, parts, rounding);
}

// Gives scales or sizes for all axes, in place of those that `axes` names.
absl::Status ResizeAllAxes(NodeConversion& c) {
  const size_t slot = c.node.input(3) ? 3 : 2;
  const std::optional<Tensor> given = c.input(slot).static_contents();
  const Dims axes = c.Ints("axes").value_or(Dims());
  const std::optional<Shape>& dims = c.input(0).dims;
  if (!given || !dims || given->size() != std::ssize(axes) ||
      c.String(kCoordinates, "") == "tf_crop_and_resize")
    return Refused("that opset lacks its attribute \"axes\"");
  std::vector<Number> all;
  for (const Dim& dim : *dims) all.push_back(slot == 2 ? 1 : dim.constant().value_or(-1));
  for (size_t i = 0; i < axes.size(); ++i)
    all[Axis(axes[i], all.size()).value_or(0)] = given->At(i);
  if (std::ranges::count(all, -1) > 0) return Refused("the dims that it leaves must be fixed");
  c.RemoveAttribute("axes");
  return c.SetInput(slot, Tensor::FromNumbers(given->type(), {std::ssize(all)}, all));
}

absl::Status Resize(NodeConversion& c) {
  if (std::min(c.from, c.to) < 11) return ResizeAcross11(c);
  if (c.Falls(18) && c.node.attribute("axes")) ABSL_RETURN_IF_ERROR(ResizeAllAxes(c));
  // Before opset 13, an empty tensor stands for a roi or scales that are left out.
  for (const size_t slot : {1, 2}) {
    if (c.Falls(13) && !c.node.input(slot)) ABSL_RETURN_IF_ERROR(c.SetInput(slot, Tensor()));
    if (c.Rises(13) && c.input(slot).dims == Shape{0}) c.RemoveInput(slot);
  }
  return absl::OkStatus();
}

}  // namespace

void AddImageSteps(StepTable& steps) {
  for (const char* op : {"LpPool", "MaxPool"}) steps[op] = {Pool, {22}};
  steps.insert({{"AveragePool", {AveragePool, {19, 22}}},
                {"GridSample", {GridSample, {20}}},
                {"Resize", {Resize, {10, 11, 13, 18}}},
                {"RoiAlign", {RoiAlign, {16}}},
                {"Upsample", {Upsample, {7, 10}}}});
}

}  // namespace onnxedit
