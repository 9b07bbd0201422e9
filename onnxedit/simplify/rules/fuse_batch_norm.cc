// BatchNormalization(Conv(x, w, b)) => Conv(x, w', b')
#include <cmath>

#include "onnxedit/simplify/channel_affine.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

absl::StatusOr<bool> Apply(RuleContext& context, const Node& node) {
  // With more outputs, it normalises by the batch's own statistics.
  const bool infers = node.outputs().size() == 1 && node.IntAttribute("training_mode", 0) == 0 &&
                      node.IntAttribute("spatial", 1) == 1 &&
                      (context.opset() >= 7 || node.IntAttribute("is_test", 0) != 0);
  const std::optional<LinearNode> linear =
      infers ? LinearNode::Behind(context, node.input(0)) : std::nullopt;
  if (!linear) return false;
  std::vector<std::vector<double>> parameters;  // Scale, shift, mean and variance.
  for (size_t slot = 1; slot <= 4; ++slot) {
    const std::optional<Tensor> tensor = context.Constant(node.input(slot));
    if (!tensor || tensor->size() != linear->channels() || !IsFloat(tensor->type())) return false;
    parameters.push_back(tensor->ToVector<double>());
  }
  ChannelAffine affine{parameters[0], parameters[1]};
  for (size_t c = 0; c < affine.scale.size(); ++c) {
    affine.scale[c] /= std::sqrt(parameters[3][c] + node.FloatAttribute("epsilon", 1e-5F));
    affine.shift[c] -= parameters[2][c] * affine.scale[c];
  }
  return linear->Absorb(context, affine, node);
}

}  // namespace

Rule FuseBatchNormRule() {
  return {.name = "fuse-batch-norm",
          .summary = "Fold BatchNormalization into the Conv, ConvTranspose or Gemm before it.",
          .ops = {"BatchNormalization"},
          .apply = Apply};
}

}  // namespace onnxedit
