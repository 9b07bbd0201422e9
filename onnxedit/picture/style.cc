#include "onnxedit/picture/style.h"

#include <array>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace onnxedit {
namespace {

struct Family {
  std::string_view name;
  std::string_view colour;
  std::string_view ops;
};

constexpr auto kFamilies = std::to_array<Family>({
    {"layer", "#2f62b3",
     "Attention Conv ConvInteger ConvTranspose DeformConv Einsum GRU Gemm LSTM MatMul "
     "MatMulInteger "
     "QLinearConv QLinearMatMul RNN RotaryEmbedding"},
    {"activation", "#b8482e",
     "Celu Clip Elu Erf Gelu HardSigmoid HardSwish Hardmax LeakyRelu LogSoftmax Mish PRelu Relu "
     "Selu "
     "Sigmoid Softmax Softplus Softsign Swish Tanh ThresholdedRelu"},
    {"normalization", "#23795a",
     "BatchNormalization Dropout GroupNormalization InstanceNormalization LRN LayerNormalization "
     "LpNormalization MeanVarianceNormalization RMSNormalization"},
    {"pooling", "#19778a",
     "ArgMax ArgMin AveragePool GlobalAveragePool GlobalLpPool GlobalMaxPool GridSample LpPool "
     "MaxPool "
     "MaxRoiPool MaxUnpool NonMaxSuppression ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp "
     "ReduceMax "
     "ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Resize RoiAlign TopK Upsample"},
    {"layout", "#8a6a35",
     "Compress Concat DepthToSpace Expand Flatten Gather GatherElements GatherND Pad Reshape "
     "ScatterElements ScatterND Slice SpaceToDepth Split Squeeze Tile Transpose Trilu Unsqueeze"},
    {"plumbing", "#6c7482", "Cast CastLike Constant ConstantOfShape Identity Range Shape Size"},
    {"quantization", "#7650b0", "DequantizeLinear DynamicQuantizeLinear QuantizeLinear"},
    {"control", "#a8600a", "If Loop Scan SequenceMap"},
    {"custom", "#a23d79", ""},
    {"math", "#434d5e", ""},
});

struct Palette {
  std::string_view paper, card, line, ink, faint, edge, tint, terminal;
};

constexpr Palette kLight = {"#f6f7f9", "#ffffff", "#c3c9d4", "#1d2430",
                            "#586174", "#7d8697", "#44608f", "#e3e7ee"};
constexpr Palette kDark = {"#171a20", "#242932", "#444c5a", "#e4e8ef",
                           "#a0a9b8", "#7f899a", "#9db8e6", "#313845"};

}  // namespace

std::string_view FamilyOf(const Node& node) {
  static const auto* const kByOp = [] {
    auto* by_op = new absl::flat_hash_map<std::string_view, std::string_view>;
    for (const Family& family : kFamilies) {
      for (const std::string_view op : absl::StrSplit(family.ops, ' ', absl::SkipEmpty()))
        (*by_op)[op] = family.name;
    }
    return by_op;
  }();
  if (!node.is_standard()) return "custom";
  const auto found = kByOp->find(node.op_type());
  return found == kByOp->end() ? "math" : found->second;
}

std::string StyleSheet(Theme theme, std::string_view root) {
  const auto& [paper, card, line, ink, faint, edge, tint, terminal] =
      theme == Theme::kDark ? kDark : kLight;
  std::string css;
  const auto rule = [&](std::string_view selector, const auto&... declarations) {
    absl::StrAppend(&css, root, " ", selector, "{", declarations..., "}\n");
  };
  rule("text", "font:11px Helvetica,Arial,'Liberation Sans',sans-serif;fill:", ink);
  rule(".paper", "fill:", paper);
  rule(".card", "fill:", card, ";stroke:", line);
  rule(".terminal", "fill:", terminal, ";stroke:", edge);
  rule(".area", "fill:", tint, ";fill-opacity:.05;stroke:", tint, ";stroke-opacity:.35");
  rule("text.op", "font-size:12px;font-weight:bold;fill:#fff");
  rule("text.name", "font-size:12px;font-weight:bold");
  rule("text.faint", "fill:", faint);
  rule("text.shape", "font-size:10px;text-anchor:middle;fill:", faint);
  rule(".wire", "fill:none;stroke-width:1.2;stroke:", edge);
  rule(".arrow", "fill:", edge);
  rule(".sign", "fill:none;stroke-width:1.5;stroke-linecap:round;stroke:", faint);
  rule(".sign.op", "stroke:#fff");
  for (const Family& family : kFamilies)
    rule(absl::StrCat(".", family.name), "fill:", family.colour);
  return css;
}

}  // namespace onnxedit
