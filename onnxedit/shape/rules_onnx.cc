// The ops whose dims ONNX infers as ONNX Runtime makes them, once their shape rule has corrected
// any corner. tests/shape/test_sweep.py shows that
// for each, in every opset up to kLastCheckedOpset.
#include <algorithm>

#include "onnxedit/ops/op_facts.h"
#include "onnxedit/shape/op_context.h"

namespace onnxedit {

bool OnnxInfersRightly(std::string_view op) {
  // clang-format off
  static constexpr auto kOps = std::to_array<std::string_view>({
      "AffineGrid", "BatchNormalization", "BlackmanWindow", "CenterCropPad", "Col2Im", "Compress",
      "Constant", "CumSum", "DFT", "DequantizeLinear", "Det", "DynamicQuantizeLinear", "EyeLike",
      "Gather", "GatherElements", "GatherND", "GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool",
      "GridSample", "GroupNormalization", "HammingWindow", "HannWindow", "Hardmax", "If",
      "InstanceNormalization", "LRN", "LayerNormalization", "LogSoftmax", "Loop", "LpNormalization",
      "MaxRoiPool", "MaxUnpool", "MeanVarianceNormalization", "Multinomial",
      "NegativeLogLikelihoodLoss", "NonMaxSuppression", "NonZero", "OneHot", "QuantizeLinear",
      "RMSNormalization", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike",
      "ReverseSequence", "RoiAlign", "RotaryEmbedding", "STFT", "Scatter", "ScatterElements",
      "ScatterND", "SequenceAt", "SequenceConstruct", "SequenceErase", "SequenceInsert",
      "SequenceLength", "Shape", "Size", "Softmax", "SoftmaxCrossEntropyLoss", "SplitToSequence",
      "Transpose", "Trilu", "Unique",
  });
  // clang-format on
  const OpFacts& facts = FactsOf("", op);
  return facts.kind == OpKind::kPointwise || facts.kind == OpKind::kReduce ||
         facts.Has(kRecurrent) || std::ranges::count(kOps, op) > 0;
}

}  // namespace onnxedit
