// What the spec asks of the dims of each op's inputs, and ONNX's checker does not test. Where ONNX
// Runtime takes more than the spec allows, so do these checks, since exporters rely on that.
#include <algorithm>

#include "onnxedit/ops/op_facts.h"
#include "onnxedit/shape/contents.h"
#include "onnxedit/shape/operand_fit.h"

namespace onnxedit {
namespace {

struct Signature {
  std::string_view op;
  int since;
  std::array<std::string_view, 8> inputs;  // Patterns, as for OperandFit.
};

constexpr auto kSignatures = std::to_array<Signature>({
    {"AffineGrid", 1, {"[_,2,3]|[_,3,4]", "[4]|[5]"}},
    {"BlackmanWindow", 1, {"one"}},
    {"CenterCropPad", 1, {"", "[_]"}},
    {"Clip", 11, {"", "[]|[1]", "[]|[1]"}},
    {"Col2Im", 1, {"[_,_,_]", "[k]", "[k]"}},
    {"Compress", 1, {"", "[_]"}},
    {"ConvInteger", 1, {"", "[m,*]", "one", "one|[m]"}},
    {"DFT", 1, {"[_,_]|[*,1]|[*,2]", "one", "one"}},
    {"DeformConv", 1, {"[n,_,*]", "[m,_,*]", "[n,_,...]", "[m]", "[n,_,...]"}},
    {"Det", 1, {"[*,m,m]"}},
    {"Dropout", 12, {"", "one", "one"}},
    {"Expand", 1, {"", "[]|[_]"}},
    {"GlobalAveragePool", 1, {"[_,_,_,*]"}},
    {"GlobalLpPool", 1, {"[_,_,_,*]"}},
    {"GlobalMaxPool", 1, {"[_,_,_,*]"}},
    {"HammingWindow", 1, {"one"}},
    {"HannWindow", 1, {"one"}},
    {"If", 1, {"one"}},
    {"InstanceNormalization", 1, {"[_,c,_,*]", "[c]", "[c]"}},
    {"LRN", 1, {"[_,_,_,*]"}},
    {"Loop", 1, {"one", "one"}},
    {"MaxRoiPool", 1, {"[_,_,_,_]", "[_,5]"}},
    {"MaxUnpool", 1, {"[...]", "[...]", "[_]"}},
    {"NegativeLogLikelihoodLoss", 1, {"[n,c,...]", "[n,...]", "[c]"}},
    {"NonMaxSuppression", 1, {"[b,n,4]", "[b,_,n]", "one", "one", "one"}},
    {"OneHot", 1, {"", "one", "[2]"}},
    {"Pad", 11, {"", "[_]|[1,_]", "one", "[_]"}},
    {"QLinearConv", 1, {"", "one", "one", "[m,*]", "one|[m]", "one|[m]", "one", "one"}},
    {"QLinearMatMul",
     1,
     {"[*,m,_]|[_]", "one|[m]|[*,m,1]", "one|[m]|[*,m,1]", "[*,_,n]|[_]", "one|[n]|[*,1,n]",
      "one|[n]|[*,1,n]"}},
    {"MatMulInteger", 1, {"[*,m,_]|[_]", "[*,_,n]|[_]", "one|[m]|[*,m,1]", "one|[n]|[*,1,n]"}},
    {"Range", 1, {"one", "one", "one"}},
    {"Reshape", 5, {"", "[_]"}},
    {"RoiAlign", 1, {"[_,_,_,_]", "[r,4]", "[r]"}},
    {"STFT", 1, {"[_,_]|[_,_,1]|[_,_,2]", "one", "[_]", "one"}},
    {"SequenceAt", 1, {"", "one"}},
    {"SequenceErase", 1, {"", "one"}},
    {"SequenceInsert", 1, {"", "", "one"}},
    {"Slice", 10, {"[_,*]", "[k]", "[k]", "[k]", "[k]"}},
    {"SoftmaxCrossEntropyLoss", 1, {"[n,c,...]", "[n,...]", "[c]"}},
    {"Split", 13, {"", "[_]"}},
    {"SplitToSequence", 1, {"", "[]|[_]"}},
    {"Squeeze", 13, {"", "[]|[_]"}},
    {"TensorScatter", 1, {"[b,*]", "[b,*]", "[b]"}},
    {"Tile", 6, {"", "[_]"}},
    {"TopK", 10, {"", "[1]"}},
    {"Trilu", 1, {"[*,_,_]", "one"}},
    {"Unsqueeze", 13, {"", "[]|[_]"}},
});

void BySignature(OpContext& c) {
  const Signature& signature = *std::ranges::find(kSignatures, c.op(), &Signature::op);
  OperandFit fit(c);
  for (size_t slot = 0; c.version >= signature.since && slot < signature.inputs.size(); ++slot)
    fit.Require(slot, signature.inputs[slot]);
}

// Fails unless input `slot` can be broadcast to `full` without changing it.
void BroadcastsTo(OpContext& c, size_t slot, const Shape& full, std::string_view what) {
  const Shape* part = c.shape(slot);
  if (!part) return;
  if (part->size() > full.size()) return c.Fail(what, ": it has too many axes");
  for (size_t back = 1; back <= part->size(); ++back) {
    const Dim& size = (*part)[part->size() - back];
    if (size.is_constant() && size != 1) c.Equate(size, full[full.size() - back], what);
  }
}

void Divides(OpContext& c, const Dim& divisor, const Dim& size, std::string_view what) {
  if (divisor.is_constant() && size.is_constant() && !ExactDiv(size, divisor).is_known())
    c.FailWhenRun(what, " must divide ", size.ToString(), ", and is ", divisor.ToString());
}

void Gemm(OpContext& c) {
  if (c.outputs[0].dims) BroadcastsTo(c, 2, *c.outputs[0].dims, "its bias does not fit its result");
}

void PRelu(OpContext& c) {
  if (c.version >= 7 && c.shape(0))
    BroadcastsTo(c, 1, *c.shape(0), "its slope does not fit its input");
}

void LayerNormalization(OpContext& c) {
  for (size_t slot = 1; c.shape(0) && slot < c.inputs.size(); ++slot)
    BroadcastsTo(c, slot, *c.shape(0), "its scale or bias does not fit its input");
}

// Before opset 9 the parameters may cover the spatial axes too.
void BatchNormalization(OpContext& c) {
  if (c.Int("spatial", 1) != 0) OperandFit(c).Require({"[_,c,*]|[_]", "[c]", "[c]", "[c]", "[c]"});
}

void GroupNormalization(OpContext& c) {
  OperandFit fit(c);
  const std::string_view parameter = c.version < 21 ? "[num_groups]" : "[c]";
  fit.Require({"[_,c,*]", parameter, parameter});
  Divides(c, fit["num_groups"], fit["c"], "its num_groups");
}

void Recurrent(OpContext& c) {
  OperandFit fit(c);
  fit.Bind("d", c.String("direction", "") == "bidirectional" ? 2 : 1);
  fit.Bind("g", c.op() == "LSTM" ? 4 : c.op() == "GRU" ? 3 : 1);
  fit.Bind("h", fit["hidden_size"]);
  const bool batch_first = c.Int("layout", 0) != 0;
  const std::string_view state = batch_first ? "[b,d,h]" : "[d,b,h]";
  fit.Require({batch_first ? "[b,_,i]" : "[_,b,i]", "[d,g*h,i]", "[d,g*h,h]", "[d,2*g*h]", "[b]",
               state, state, "[d,3*h]"});
}

void Attention(OpContext& c) {
  OperandFit fit(c);
  if (c.shape(0) && c.shape(0)->size() == 3) {
    fit.Require({"[b,s,q]", "[b,l,_]", "[b,l,w]"});
    fit.Bind("h", fit["q_num_heads"]);
    fit.Bind("k", fit["kv_num_heads"]);
    fit.Bind("d", FloorDiv(fit["q"], fit["q_num_heads"]));
    fit.Bind("v", FloorDiv(fit["w"], fit["k"]));
    fit.Require({"[b,_,q_num_heads*d]", "[b,l,k*d]", "[b,l,k*v]"});
  } else if (c.shape(0)) {
    fit.Require({"[b,h,s,d]", "[b,k,l,d]", "[b,k,l,v]"});
  }
  fit.Require({"", "", "", "", "[b,k,p,d]", "[b,k,p,v]", "[b]"});
  Divides(c, fit["k"], fit["h"], "its number of key heads");
  const Shape* mask = c.shape(3);
  if (!mask || mask->empty()) return;
  // A mask that is shorter than the keys is padded.
  BroadcastsTo(c, 3, {fit["b"], fit["h"], fit["s"], mask->back()},
               "its mask does not fit its queries");
  const Dim keys = c.has_input(4) ? fit["l"] + fit["p"] : fit["l"];
  if (mask->back() != 1 && (mask->back() - keys).constant().value_or(0) > 0)
    c.FailWhenRun("its mask is longer than its ", keys.ToString(), " keys");
}

void RotaryEmbedding(OpContext& c) {
  OperandFit fit(c);
  fit.Require({"[b,s,w]|[b,_,s,d]", "[...]", "[...]", "[b,s]"});
  if (c.Int("num_heads", 0) > 0 && !fit["d"].is_known())
    fit.Bind("d", FloorDiv(fit["w"], fit["num_heads"]));
  const int64_t part = c.Int("rotary_embedding_dim", 0);
  const Dim rotated = part > 0 ? Dim(part) : fit["d"];
  if (rotated.is_constant()) fit.Bind("pairs", FloorDiv(rotated, 2));
  fit.Require(1, c.has_input(3) ? "[_,pairs]" : "[_,_,pairs]");
}

void Reduction(OpContext& c) { OperandFit(c).Require(1, "[_]"); }

void Quantization(OpContext& c) {
  const Shape* in = c.shape(0);
  const Shape* scale = c.shape(1);
  if (!in || !scale) return;
  OperandFit fit(c);
  const int64_t block = c.Int("block_size", 0);
  const std::optional<size_t> axis = Axis(c.Int("axis", 1), in->size());
  if (block == 0 && (scale->empty() || *scale == Shape{1})) return fit.Require(2, "[]|[1]");
  if (!std::ranges::all_of(*scale, &Dim::is_constant)) return;
  if (!axis) return c.FailWhenRun("its axis ", c.Int("axis", 1), " is out of range");
  Shape wanted = block == 0 ? Shape{(*in)[*axis]} : *in;
  if (block != 0) wanted[*axis] = CeilDiv(wanted[*axis], block);
  fit.RequireDims(1, wanted);
  fit.RequireDims(2, wanted);
}

// GatherElements and ScatterElements.
void ByElements(OpContext& c) {
  const Shape* data = c.shape(0);
  const Shape* indices = c.shape(1);
  if (!data || !indices) return;
  OperandFit(c).RequireDims(2, *indices);
  const std::optional<size_t> along = Axis(c.Int("axis", 0), data->size());
  if (!along) return c.FailWhenRun("its axis ", c.Int("axis", 0), " is out of range");
  if (data->size() != indices->size()) return c.FailWhenRun("its data and indices differ in rank");
  for (size_t axis = 0; axis < data->size(); ++axis) {
    if (axis != *along && (*indices)[axis].IsAtLeast((*data)[axis] + 1))
      c.FailWhenRun("its indices are larger than its data on axis ", axis);
  }
}

void ScatterNd(OpContext& c) {
  const Shape* data = c.shape(0);
  const Shape* indices = c.shape(1);
  OperandFit fit(c);
  fit.Require({"[_,*]", "[*,k]"});
  const std::optional<int64_t> width = fit["k"].constant();
  if (!data || !width) return;
  if (*width > std::ssize(*data)) return c.FailWhenRun("its indices name more axes than there are");
  Shape updates(indices->begin(), indices->end() - 1);
  updates.insert(updates.end(), data->begin() + *width, data->end());
  fit.RequireDims(2, updates);
}

void GridSample(OpContext& c) {
  OperandFit fit(c);
  fit.Require({"[n,_,_,*]", "[n,*]"});
  if (!c.shape(0) || c.shape(0)->size() < 3) return;
  Shape grid(c.shape(0)->size());
  grid.back() = std::ssize(grid) - 2;
  fit.RequireDims(1, grid);
}

void ReverseSequence(OpContext& c) {
  OperandFit(c).Require({c.Int("batch_axis", 1) == 0 ? "[b,_,*]" : "[_,b,*]", "[b]"});
}

void MoveBlocks(OpContext& c) {
  OperandFit fit(c);
  fit.Require({"[_,c,h,w]"});
  const Dim block = fit["blocksize"];
  if (c.op() == "DepthToSpace")
    return Divides(c, block * block, fit["c"], "the square of its blocksize");
  for (const char* size : {"h", "w"}) Divides(c, block, fit[size], "its blocksize");
}

void Transpose(OpContext& c) {
  if (c.shape(0) && c.attribute("perm") && c.Ints("perm").size() != c.shape(0)->size())
    c.FailWhenRun("its perm must have an entry for each axis");
}

// For ops whose axis ONNX's inference has no need to look at.
void AxisInRange(OpContext& c) {
  const Dim axis = c.has_input(1) ? OnlyElement(c.input(1)) : c.Int("axis", -1);
  if (c.shape(0) && axis.is_constant() && !Axis(*axis.constant(), c.shape(0)->size()))
    c.FailWhenRun("its axis ", axis.ToString(), " is out of range");
}

void Cumulative(OpContext& c) {
  OperandFit(c).Require({"[_,*]", "one"});
  AxisInRange(c);
}

}  // namespace

void AddOperandChecks(RuleTable& rules) {
  for (const Signature& signature : kSignatures) rules[signature.op] = BySignature;
  const auto reduces = [](const OpFacts& op) { return op.kind == OpKind::kReduce; };
  for (const std::string_view op : StandardOpsWhere(reduces)) rules[op] = Reduction;
  const auto recurs = [](const OpFacts& op) { return op.Has(kRecurrent); };
  for (const std::string_view op : StandardOpsWhere(recurs)) rules[op] = Recurrent;
  rules.insert({{"Attention", Attention},
                {"BatchNormalization", BatchNormalization},
                {"CumProd", Cumulative},
                {"CumSum", Cumulative},
                {"DepthToSpace", MoveBlocks},
                {"DequantizeLinear", Quantization},

                {"GatherElements", ByElements},
                {"Gemm", Gemm},
                {"GridSample", GridSample},
                {"GroupNormalization", GroupNormalization},

                {"LayerNormalization", LayerNormalization},
                {"LpNormalization", AxisInRange},
                {"PRelu", PRelu},
                {"QuantizeLinear", Quantization},
                {"RMSNormalization", LayerNormalization},

                {"ReverseSequence", ReverseSequence},
                {"RotaryEmbedding", RotaryEmbedding},
                {"Scatter", ByElements},
                {"ScatterElements", ByElements},
                {"ScatterND", ScatterNd},
                {"SpaceToDepth", MoveBlocks},
                {"Transpose", Transpose}});
}

}  // namespace onnxedit
