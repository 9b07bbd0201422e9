// Shapes of the ops that slide over, or resample, spatial axes.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>

#include "onnxedit/base/text.h"
#include "onnxedit/shape/op_context.h"
#include "onnxedit/shape/value_shape.h"

namespace onnxedit {
namespace {

struct Window {
  Dim reach;  // The kernel with its dilation.
  int64_t stride;
  Dim pad_begin;
  Dim pad_end;
};

// One for each spatial axis; nothing if the attributes do not fit.
std::optional<std::vector<Window>> WindowsOf(const OpContext& c, const Shape* weights) {
  const size_t count = c.shape(0)->size() - 2;
  const Dims kernel = c.Ints("kernel_shape");
  const Dims strides = c.Ints("strides", Dims(count, 1));
  const Dims dilations = c.Ints("dilations", Dims(count, 1));
  const bool padded = c.String("auto_pad", "NOTSET") != "VALID";
  const Dims pads = padded ? c.Ints("pads", Dims(2 * count)) : Dims(2 * count);
  if (weights ? weights->size() != count + 2 : kernel.size() != count) return std::nullopt;
  if (strides.size() != count || dilations.size() != count || pads.size() != 2 * count) {
    return std::nullopt;
  }
  std::vector<Window> windows;
  for (size_t i = 0; i < count; ++i) {
    const Dim size = weights ? (*weights)[i + 2] : kernel[i];
    windows.push_back({(size - 1) * dilations[i] + 1, strides[i], pads[i], pads[i + count]});
  }
  return windows;
}

bool PadsToSame(const OpContext& c) { return c.String("auto_pad", "").starts_with("SAME"); }

Dim Slide(OpContext& c, const Dim& size, const Window& window) {
  if (PadsToSame(c)) return CeilDiv(size, window.stride);
  const Dim room = size + window.pad_begin + window.pad_end - window.reach;
  if (c.Int("ceil_mode", 0) != 0) {
    // A window that would start in the padding at the end is dropped.
    return Min(CeilDiv(room, window.stride) + 1, CeilDiv(size + window.pad_begin, window.stride));
  }
  // ONNX Runtime rounds a pool's negative room towards zero. It takes no empty axis.
  if (c.must_prove() && c.op().ends_with("Pool") && window.stride > 1 && !room.is_constant() &&
      !room.IsAtLeast(0) && !(room - size).IsAtLeast(-1))
    return {};
  if (Dim(-1).IsAtLeast(room)) {
    if (c.op().ends_with("Pool") && !Dim(-window.stride).IsAtLeast(room)) return 1;
    c.Fail("its kernel of ", Escape(window.reach.ToString()),
           " is larger than its padded input of ", Escape((room + window.reach).ToString()));
  }
  return FloorDiv(room, window.stride) + 1;
}

void CheckPadsAreGivenOnce(OpContext& c) {
  const std::string_view automatic = c.String("auto_pad", "");
  if (c.attribute("pads") && !automatic.empty() && automatic != "NOTSET")
    c.Fail("it has both auto_pad and pads");
}

void CheckWeights(OpContext& c, const Shape& weights, const Dim& in_channels,
                  const Dim& out_channels) {
  c.Equate((*c.shape(0))[1], in_channels, "its input and its weights differ in channels");
  const size_t bias = c.op() == "QLinearConv" ? 8 : 2;
  if (c.op() != "ConvInteger" && c.shape(bias)) {
    if (c.shape(bias)->size() != 1) return c.Fail("its bias is not a vector");
    c.Equate(c.shape(bias)->front(), out_channels,
             "its bias and its output channels differ in size");
  }
  const Dims kernel = c.Ints("kernel_shape");
  for (size_t i = 0; i < kernel.size() && i + 2 < weights.size(); ++i) {
    c.Equate(kernel[i], weights[i + 2], "its kernel_shape and its weights differ");
  }
  if (weights[0].is_constant() && !ExactDiv(weights[0], c.Int("group", 1)).is_known()) {
    c.Fail("its group of ", c.Int("group", 1), " does not divide its ", weights[0].ToString(),
           " channels");
  }
}

void Conv(OpContext& c) {
  CheckPadsAreGivenOnce(c);
  const Shape* in = c.shape(0);
  const Shape* weights = c.shape(c.op() == "QLinearConv" ? 3 : 1);
  if (!weights || weights->size() < 3) return;
  if (!in) {
    Shape out(weights->size());
    out[1] = weights->front();
    return c.SetShape(std::move(out));
  }
  if (in->size() != weights->size()) return c.Fail("its input and its weights differ in rank");
  CheckWeights(c, *weights, (*weights)[1] * c.Int("group", 1), weights->front());
  const auto windows = WindowsOf(c, weights);
  if (!windows) return;
  Shape out = {in->front(), weights->front()};
  for (const Window& window : *windows) out.push_back(Slide(c, (*in)[out.size()], window));
  c.SetShape(std::move(out));
}

void ConvTranspose(OpContext& c) {
  CheckPadsAreGivenOnce(c);
  const Shape* in = c.shape(0);
  const Shape* weights = c.shape(1);
  if (!in || !weights || in->size() < 3) return;
  if (in->size() != weights->size()) return c.Fail("its input and its weights differ in rank");
  Shape out = {in->front(), (*weights)[1] * c.Int("group", 1)};
  CheckWeights(c, *weights, weights->front(), out[1]);
  const auto windows = WindowsOf(c, weights);
  const Dims extra = c.Ints("output_padding", Dims(in->size() - 2));
  if (!windows || extra.size() != windows->size()) return;
  if (const Dims given = c.Ints("output_shape"); !given.empty()) {
    if (given.size() != windows->size()) return;
    out.insert(out.end(), given.begin(), given.end());
    return c.SetShape(std::move(out));
  }
  for (const Window& window : *windows) {
    const Dim& size = (*in)[out.size()];
    const Dim full = (size - 1) * window.stride + extra[out.size() - 2] + window.reach;
    out.push_back(PadsToSame(c) ? Min(size * window.stride, full)
                                : full - window.pad_begin - window.pad_end);
  }
  c.SetShape(std::move(out));
}

void Pool(OpContext& c) {
  const Shape* in = c.shape(0);
  const auto windows = in && in->size() > 2 ? WindowsOf(c, nullptr) : std::nullopt;
  if (!windows) return;
  Shape out = {(*in)[0], (*in)[1]};
  for (const Window& window : *windows) {
    const int64_t kernel = c.Ints("kernel_shape")[out.size() - 2];
    if (!PadsToSame(c) && Max(window.pad_begin, window.pad_end).IsAtLeast(kernel))
      c.Fail("its pads must be smaller than its kernel");
    // With dilations, ONNX Runtime pads less than the specification says.
    const bool disputed = PadsToSame(c) && window.reach != kernel;
    out.push_back(disputed ? Dim() : Slide(c, (*in)[out.size()], window));
  }
  c.SetShape(out, 0);
  c.SetShape(out, 1);
}

Dim Scaled(const OpContext& c, const Dim& size, const Element& scale) {
  const std::optional<Number> factor = NumberFromElement(scale);
  if (!factor) return {};
  if (const std::optional<int64_t> number = size.constant()) {
    // ONNX Runtime multiplies in float, and ONNX in double.
    const float product = std::floor(static_cast<float>(*number) * static_cast<float>(*factor));
    return product == std::floor(*number * *factor) ? ElementFromNumber(product).value : Dim();
  }
  // With few enough digits, that product is exact for any image. Only a power of two keeps it so
  // for a long signal too.
  const bool is_power_of_two = std::has_single_bit(static_cast<uint64_t>(*scale.value.constant()));
  if (c.must_prove() && !is_power_of_two) return {};
  return Dim(1024).IsAtLeast(scale.value) ? FloorDiv(size * scale.value, scale.denominator) : Dim();
}

void Resize(OpContext& c) {
  if (!c.shape(0)) return;
  Shape out = *c.shape(0);
  const auto axes = AxesOf(c, c.inputs.size(), out.size());
  if (!axes) return;
  const std::optional<Elements> sizes = c.List("", 3);
  std::optional<Elements> scales = c.List("", c.op() == "Upsample" || c.version < 11 ? 1 : 2);
  if (const onnx::AttributeProto* attribute = c.attribute("scales")) {
    scales.emplace();
    for (const float scale : attribute->floats()) scales->push_back(ElementFromNumber(scale));
  }
  const bool by_size = sizes && sizes->size() == axes->size();
  for (const std::optional<Elements>& list : {sizes, scales}) {
    if (list && !list->empty() && list->size() != axes->size())
      return c.FailWhenRun("it needs a size or a scale for each axis");
  }
  if (scales && std::ranges::any_of(
                    *scales, [](const Element& scale) { return Dim(0).IsAtLeast(scale.value); }))
    c.FailWhenRun("its scales must be above 0");
  if (by_size && c.String("keep_aspect_ratio_policy", "stretch") != "stretch") return;
  const bool crops = c.String("coordinate_transformation_mode", "") == "tf_crop_and_resize";
  const bool by_scale = scales && scales->size() == axes->size() && !crops;
  for (size_t i = 0; i < axes->size(); ++i) {
    Dim& size = out[(*axes)[i]];
    if (by_size) {
      size = (*sizes)[i].value;
    } else {
      size = by_scale ? Scaled(c, size, (*scales)[i]) : Dim();
    }
  }
  c.SetShape(std::move(out));
}

}  // namespace

void AddWindowRules(RuleTable& rules) {
  rules.insert({{"AveragePool", Pool},
                {"Conv", Conv},
                {"ConvInteger", Conv},
                {"ConvTranspose", ConvTranspose},
                {"LpPool", Pool},
                {"MaxPool", Pool},
                {"QLinearConv", Conv},
                {"Resize", Resize},
                {"Upsample", Resize}});
}

}  // namespace onnxedit
