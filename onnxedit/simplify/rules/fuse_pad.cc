// Conv(Pad(x)) => Conv<pads>(x)
#include <algorithm>

#include "onnxedit/base/errors.h"
#include "onnxedit/model/attributes.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

bool PadsWithZeros(RuleContext& context, const Node& pad) {
  const onnx::AttributeProto* mode = pad.attribute("mode");
  return (!mode || mode->s() == "constant") && pad.FloatAttribute("value", 0) == 0 &&
         !pad.input(3) && (!pad.input(2) || context.Scalar(pad.input(2)) == 0);
}

// ONNX Runtime's pools take no empty image, and divide by another count where the padded image is
// shorter than the kernel.
bool FillsWindows(RuleContext& context, const Node& pool, const Value* image, const Dims& pads) {
  const Shape* dims = context.dims(image);
  const size_t axes = pads.size() / 2;
  const Dims kernel = context.Ints(pool, "kernel_shape").value_or(Dims());
  const Dims dilations = context.Ints(pool, "dilations").value_or(Dims(axes, 1));
  if (!dims || dims->size() != axes + 2 || kernel.size() != axes || dilations.size() != axes)
    return false;
  for (size_t i = 0; i < axes; ++i) {
    const Dim reach = Dim(kernel[i] - 1) * dilations[i] + 1;
    // It also wants the pads smaller than the kernel.
    if (!(*dims)[i + 2].IsAtLeast(Max(reach - pads[i] - pads[i + axes], 1)) ||
        std::max(pads[i], pads[i + axes]) >= kernel[i])
      return false;
  }
  return true;
}

absl::StatusOr<bool> Apply(RuleContext& context, const Node& node) {
  const Node* pad = context.Feeder(node.input(0), {"Pad"});
  const onnx::AttributeProto* automatic = node.attribute("auto_pad");
  if (!pad || !PadsWithZeros(context, *pad) || (automatic && automatic->s().starts_with("SAME")))
    return false;
  const Dims added = context.Ints(*pad, "pads").value_or(Dims());
  const size_t rank = added.size() / 2;
  if (rank < 3 || std::ranges::min(added) < 0 ||
      std::ranges::max({added[0], added[1], added[rank], added[rank + 1]}) != 0)
    return false;
  const size_t axes = rank - 2;
  Dims pads = automatic && automatic->s() == "VALID"
                  ? Dims(2 * axes)
                  : context.Ints(node, "pads").value_or(Dims(2 * axes));
  if (pads.size() != 2 * axes) return false;
  const bool pools = node.Is("AveragePool");
  const bool leaves_out_own_pads =
      node.IntAttribute("count_include_pad", 0) == 0 && std::ranges::max(pads) > 0;
  if (pools &&
      (context.opset() < 7 || leaves_out_own_pads || node.IntAttribute("ceil_mode", 0) != 0))
    return false;
  for (size_t i = 0; i < pads.size(); ++i) pads[i] += added[(i / axes * rank) + 2 + (i % axes)];
  if (pools && !FillsWindows(context, node, pad->input(0), pads)) return false;
  if (automatic) ABSL_RETURN_IF_ERROR(context.edit().RemoveAttribute(node, "auto_pad"));
  if (pools)
    ABSL_RETURN_IF_ERROR(context.edit().SetAttribute(node, IntAttribute("count_include_pad", 1)));
  ABSL_RETURN_IF_ERROR(context.edit().SetAttribute(node, IntsAttribute("pads", pads)));
  return context.Rewire(node, 0, pad->input(0));
}

}  // namespace

Rule FusePadRule() {
  return {.name = "fuse-pad",
          .summary = "Fold a Pad with zeros into the Conv or AveragePool after it.",
          .ops = {"AveragePool", "Conv"},
          .apply = Apply};
}

}  // namespace onnxedit
