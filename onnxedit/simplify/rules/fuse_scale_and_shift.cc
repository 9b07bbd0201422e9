// Add(Mul(Conv(x, w, b), s), t) => Conv(x, w', b'), for one s and t a channel.
#include "onnxedit/ops/op_facts.h"
#include "onnxedit/simplify/channel_affine.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

absl::StatusOr<bool> Apply(RuleContext& context, const Node& node) {
  for (const int slot : {0, 1}) {
    const Value* other = node.input(1 - slot);
    if (!context.IsConstant(other) || (slot == 1 && IsOneOf(node, {"Div", "Sub"}))) continue;
    const std::optional<LinearNode> linear = LinearNode::Behind(context, node.input(slot));
    std::optional<std::vector<double>> values =
        linear ? linear->PerChannel(context, *other) : std::nullopt;
    if (!linear || !values) continue;
    ChannelAffine affine{std::vector<double>(values->size(), 1),
                         std::vector<double>(values->size(), 0)};
    for (double& value : *values)
      value = node.Is("Div") ? 1 / value : node.Is("Sub") ? -value : value;
    (IsOneOf(node, {"Div", "Mul"}) ? affine.scale : affine.shift) = *values;
    return linear->Absorb(context, affine, node);
  }
  return false;
}

}  // namespace

Rule FuseScaleAndShiftRule() {
  return {.name = "fuse-scale-and-shift",
          .summary =
              "Fold a per-channel Mul, Div, Add or Sub into the Conv, Gemm or BatchNormalization "
              "before it.",
          .ops = {"Add", "Div", "Mul", "Sub"},
          .apply = Apply,
          .min_opset = 7};
}

}  // namespace onnxedit
