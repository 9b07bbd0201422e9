// Types and shapes of ONNX Runtime's own ops, which its optimiser and quantiser write into models.
// ONNX has no schemas for them, so a rule here starts from nothing and gets any list of inputs.
#include <algorithm>

#include "onnxedit/shape/contents.h"
#include "onnxedit/shape/operand_fit.h"

namespace onnxedit {
namespace {

using Proto = onnx::TensorProto;

ElementType TypeOf(const OpContext& c, size_t slot) { return c.input(slot).element_type; }

void SetOutput(OpContext& c, size_t slot, ElementType type, std::optional<Shape> dims) {
  if (slot < c.outputs.size()) c.outputs[slot] = {type, std::move(dims)};
}

// Gives the first output `type`, and the dims that the standard op has for those inputs.
void InferAs(OpContext& c, std::string_view op, ElementType type,
             std::span<const ValueShape* const> inputs) {
  onnx::NodeProto node = *c.node;
  node.set_op_type(std::string(op));
  OpContext standard = c;
  standard.node = &node;
  standard.version = kLastCheckedOpset;
  standard.inputs.assign(inputs.begin(), inputs.end());
  standard.outputs.assign(1, {.element_type = type});
  StandardShapeRule(op)(standard);
  c.outputs[0] = standard.outputs[0];
  c.fault = standard.fault;
  c.pins = standard.pins;
  c.ties = standard.ties;
}

// The same, for some of the node's own inputs.
void InferAs(OpContext& c, std::string_view op, ElementType type,
             std::initializer_list<size_t> slots) {
  std::vector<const ValueShape*> inputs;
  for (const size_t slot : slots) inputs.push_back(&c.input(slot));
  InferAs(c, op, type, inputs);
}

// Runs `rule` with the first input's channels moved from the last axis to the second.
void WithChannelsFirst(OpContext& c, bool channels_last, ShapeRule rule) {
  if (!channels_last || !c.has_input(0)) return rule(c);
  ValueShape moved = c.input(0);
  if (moved.dims && moved.dims->size() > 2)
    std::rotate(moved.dims->begin() + 1, moved.dims->end() - 1, moved.dims->end());
  const ValueShape* given = std::exchange(c.inputs[0], &moved);
  rule(c);
  c.inputs[0] = given;
  if (std::optional<Shape>& out = c.outputs[0].dims; out && out->size() > 2)
    std::rotate(out->begin() + 1, out->begin() + 2, out->end());
}

bool HasChannelsLast(const OpContext& c) {
  return c.op().starts_with("Nhwc") || c.Int("channels_last", 0) != 0;
}

void SameAsInput(OpContext& c) { SetOutput(c, 0, TypeOf(c, 0), c.input(0).dims); }

void GeluWithBias(OpContext& c) {
  OperandFit(c).Require({"[*,h]", "[h]"});
  SameAsInput(c);
}

void Quantize(OpContext& c) {
  SetOutput(c, 0, c.has_input(2) ? TypeOf(c, 2) : Proto::UINT8, c.input(0).dims);
}

void Dequantize(OpContext& c) { SetOutput(c, 0, TypeOf(c, 1), c.input(0).dims); }

void QLinearBinary(OpContext& c) { InferAs(c, "Add", TypeOf(c, 0), {0, 3}); }

void QLinearWhere(OpContext& c) { InferAs(c, "Where", TypeOf(c, 1), {0, 1, 4}); }

// After the result's scale and zero point, each operand comes with its own two.
void QLinearConcat(OpContext& c) {
  std::vector<const ValueShape*> operands;
  for (size_t slot = 2; slot < c.inputs.size(); slot += 3) operands.push_back(&c.input(slot));
  InferAs(c, "Concat", TypeOf(c, 1), operands);
}

void Pool(OpContext& c) {
  WithChannelsFirst(c, HasChannelsLast(c),
                    [](OpContext& pool) { InferAs(pool, "AveragePool", TypeOf(pool, 0), {0}); });
}

void GlobalPool(OpContext& c) {
  WithChannelsFirst(c, HasChannelsLast(c), [](OpContext& pool) {
    SameAsInput(pool);
    if (std::optional<Shape>& dims = pool.outputs[0].dims; dims && dims->size() > 2)
      std::fill(dims->begin() + 2, dims->end(), 1);
  });
}

void QLinearConv(OpContext& c) {
  WithChannelsFirst(c, HasChannelsLast(c),
                    [](OpContext& conv) { InferAs(conv, "Conv", TypeOf(conv, 7), {0, 3, 8}); });
}

void FusedConv(OpContext& c) {
  InferAs(c, "Conv", TypeOf(c, 0), {0, 1, 2});
  if (c.outputs[0].dims) OperandFit(c).RequireDims(3, *c.outputs[0].dims);
}

void FusedGemm(OpContext& c) { InferAs(c, "Gemm", TypeOf(c, 0), {0, 1}); }

void QGemm(OpContext& c) {
  InferAs(c, "Gemm", c.has_input(8) ? TypeOf(c, 8) : Proto::FLOAT, {0, 3});
}

void FusedMatMul(OpContext& c) {
  const auto operand = [&](size_t slot, std::string_view batch, std::string_view matrix) {
    ValueShape shape{.dims = c.input(slot).dims};
    if (!shape.dims || shape.dims->size() < 2) return shape;
    Shape& dims = *shape.dims;
    // [rows, batch..., columns] => [batch..., rows, columns]
    if (c.Int(batch, 0) != 0) std::rotate(dims.begin(), dims.begin() + 1, dims.end() - 1);
    if (c.Int(matrix, 0) != 0) std::swap(dims.back(), dims.end()[-2]);
    return shape;
  };
  const ValueShape a = operand(0, "transBatchA", "transA");
  const ValueShape b = operand(1, "transBatchB", "transB");
  InferAs(c, "MatMul", TypeOf(c, 0), std::array{&a, &b});
}

// The third input is a scale, which has the result's type.
void ScaledMatMul(OpContext& c) { InferAs(c, "MatMul", TypeOf(c, 2), {0, 1}); }

// The weights are packed, and attributes give their dims.
void PackedMatMul(OpContext& c) {
  const OperandFit sizes(c);
  ValueShape weights{.dims = Shape{sizes["K"], sizes["N"]}};
  if (c.Int("transB", 1) == 0) std::ranges::reverse(*weights.dims);
  InferAs(c, "MatMul", TypeOf(c, 0), std::array<const ValueShape*, 2>{&c.input(0), &weights});
}

void GatherBlockQuantized(OpContext& c) {
  std::optional<Shape> dims = c.shape(1) ? c.input(0).dims : std::nullopt;
  const std::optional<size_t> axis =
      dims ? Axis(c.Int("gather_axis", 0), dims->size()) : std::nullopt;
  if (!axis) return SetOutput(c, 0, TypeOf(c, 2), std::nullopt);
  // A uint8 holds several elements of the last axis.
  if (TypeOf(c, 0) == Proto::UINT8) dims->back() = dims->back() * FloorDiv(8, c.Int("bits", 4));
  dims->insert(dims->erase(dims->begin() + *axis), c.shape(1)->begin(), c.shape(1)->end());
  SetOutput(c, 0, TypeOf(c, 2), dims);
}

void DynamicQuantizeLstm(OpContext& c) {
  OperandFit fit(c);
  fit.Bind("d", c.String("direction", "") == "bidirectional" ? 2 : 1);
  fit.Require({"[s,b,i]", "[d,i,_]", "", "", "[b]", "[d,b,hidden_size]", "[d,b,hidden_size]"});
  const Shape state = {fit["d"], fit["b"], fit["hidden_size"]};
  SetOutput(c, 0, Proto::FLOAT, Shape{fit["s"], state[0], state[1], state[2]});
  for (const size_t slot : {1, 2}) SetOutput(c, slot, Proto::FLOAT, state);
}

void SkipLayerNormalization(OpContext& c) {
  OperandFit(c).Require({"[*,h]", "[*,h]", "[h]", "[h]", "[h]"});
  for (const size_t slot : {0, 3}) SetOutput(c, slot, TypeOf(c, 0), c.input(0).dims);
}

// The result has the type of the scale.
void LayerNormalization(OpContext& c) { SetOutput(c, 0, TypeOf(c, 1), c.input(0).dims); }

void EmbedLayerNormalization(OpContext& c) {
  OperandFit fit(c);
  fit.Require({"[b,s]", "[b,s]", "[_,h]", "[_,h]", "[_,h]", "[h]", "[h]", "[b,s]"});
  for (const size_t slot : {0, 2})
    SetOutput(c, slot, TypeOf(c, 2), Shape{fit["b"], fit["s"], fit["h"]});
  SetOutput(c, 1, Proto::INT32, Shape{fit["b"]});
}

// Attention and QAttention, whose weights hold the projections of query, key and value.
void Attention(OpContext& c) {
  const bool quantized = c.op() == "QAttention";
  const size_t past = quantized ? 8 : 4;
  OperandFit fit(c);
  fit.Require({"[b,s,i]", "[i,w]", "[w]"});
  fit.Require(past, "[2,b,num_heads,p,_]");
  const Dims sizes = c.Ints("qkv_hidden_sizes");
  const Dim width = sizes.size() == 3 ? sizes[2] : FloorDiv(fit["w"], 3);
  const ElementType type = TypeOf(c, quantized ? 2 : 0);
  SetOutput(c, 0, type, Shape{fit["b"], fit["s"], width});
  Dim total = c.has_input(past) ? fit["p"] + fit["s"] : fit["s"];
  if (c.Int("past_present_share_buffer", 0) != 0) total = Dim();
  const Dim heads = fit["num_heads"];
  SetOutput(c, 1, type, Shape{2, fit["b"], heads, total, FloorDiv(width, heads)});
}

void MultiHeadAttention(OpContext& c) {
  OperandFit fit(c);
  // Rank 5 packs the following operands in, and rank 4 is split into heads already.
  fit.Require({"[b,s,q]|[b,s,num_heads,3,v]", "[b,l,k]|[b,l,num_heads,2,v]|[b,num_heads,_,_]",
               "[b,l,w]|[b,num_heads,_,v]"});
  fit.Require(6, "[b,num_heads,p,_]");
  const Dim heads = fit["num_heads"];
  const Dim width = fit["w"].is_known() ? fit["w"] : heads * fit["v"];
  SetOutput(c, 0, TypeOf(c, 0), Shape{fit["b"], fit["s"], width});
  // With a past_sequence_length, the cache is a buffer of which only a part is in use.
  const Dim total = c.has_input(8) ? Dim() : c.has_input(6) ? fit["p"] + fit["l"] : fit["l"];
  SetOutput(c, 1, TypeOf(c, 0), Shape{fit["b"], heads, total, FloorDiv(fit["k"], heads)});
  SetOutput(c, 2, TypeOf(c, 0), Shape{fit["b"], heads, total, FloorDiv(width, heads)});
}

void GroupQueryAttention(OpContext& c) {
  OperandFit fit(c);
  fit.Require({"[b,s,q]", "[b,_,_]", "[b,_,_]", "[b,kv_num_heads,p,_]", "[b,kv_num_heads,p,_]"});
  const Dim heads = fit["num_heads"];
  const Dim groups = fit["kv_num_heads"];
  // Without a key, the query holds all three.
  const Dim head_size = FloorDiv(fit["q"], c.has_input(1) ? heads : heads + groups * 2);
  SetOutput(c, 0, TypeOf(c, 0), Shape{fit["b"], fit["s"], heads * head_size});
  const Dim total = Max(OnlyElement(c.input(6)), c.has_input(3) ? fit["p"] : 0);
  for (const size_t slot : {1, 2}) {
    SetOutput(c, slot, TypeOf(c, c.has_input(3) ? 3 : 0),
              Shape{fit["b"], groups, total, head_size});
  }
}

}  // namespace

void AddRuntimeRules(RuleTable& rules) {
  rules.insert({{"Attention", Attention},
                {"BiasGelu", GeluWithBias},
                {"DequantizeLinear", Dequantize},
                {"DynamicQuantizeLSTM", DynamicQuantizeLstm},
                {"DynamicQuantizeMatMul", ScaledMatMul},
                {"EmbedLayerNormalization", EmbedLayerNormalization},
                {"FastGelu", GeluWithBias},
                {"FusedConv", FusedConv},
                {"FusedGemm", FusedGemm},
                {"FusedMatMul", FusedMatMul},
                {"GatherBlockQuantized", GatherBlockQuantized},
                {"Gelu", SameAsInput},
                {"GroupQueryAttention", GroupQueryAttention},
                {"MatMulBnb4", PackedMatMul},
                {"MatMulIntegerToFloat", ScaledMatMul},
                {"MatMulNBits", PackedMatMul},
                {"MultiHeadAttention", MultiHeadAttention},
                {"NhwcMaxPool", Pool},
                {"QAttention", Attention},
                {"QGemm", QGemm},
                {"QLinearAdd", QLinearBinary},
                {"QLinearAveragePool", Pool},
                {"QLinearConcat", QLinearConcat},
                {"QLinearConv", QLinearConv},
                {"QLinearGlobalAveragePool", GlobalPool},
                {"QLinearLeakyRelu", SameAsInput},
                {"QLinearMul", QLinearBinary},
                {"QLinearSigmoid", SameAsInput},
                {"QLinearSoftmax", SameAsInput},
                {"QLinearWhere", QLinearWhere},
                {"QuantizeLinear", Quantize},
                {"QuickGelu", SameAsInput},
                {"RotaryEmbedding", SameAsInput},
                {"SkipLayerNormalization", SkipLayerNormalization},
                {"SkipSimplifiedLayerNormalization", SkipLayerNormalization},
                {"TransposeMatMul", FusedMatMul}});
}

void AddRuntimeRulesOfDefaultDomain(RuleTable& rules) {
  rules.insert({{"LayerNormalization", LayerNormalization},
                {"SimplifiedLayerNormalization", LayerNormalization}});
}

}  // namespace onnxedit
