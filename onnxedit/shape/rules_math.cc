// Shapes of the ops that broadcast or contract.
#include "onnxedit/shape/op_context.h"
#include "onnxedit/shape/ops.h"

namespace onnxedit {
namespace {

void Elementwise(OpContext& c) {
  // Before opset 7, the result has the first input's shape.
  if (c.version < 7) return;
  Shape out;
  for (size_t slot = 0; slot < c.inputs.size(); ++slot) {
    if (!c.shape(slot)) return;
    out = c.BroadcastShapes(out, *c.shape(slot));
  }
  c.SetShape(std::move(out));
}

void MatMul(OpContext& c) {
  const Shape* a = c.shape(0);
  const Shape* b = c.shape(c.op() == "QLinearMatMul" ? 3 : 1);
  if (!a || !b || a->empty() || b->empty()) return;
  const auto batch = [](const Shape& dims) {
    return Shape(dims.begin(), dims.end() - std::min<int64_t>(std::ssize(dims), 2));
  };
  c.Equate(a->back(), b->size() == 1 ? b->back() : b->end()[-2], "inner sizes differ");
  Shape out = c.BroadcastShapes(batch(*a), batch(*b));
  if (a->size() > 1) out.push_back(a->end()[-2]);
  if (b->size() > 1) out.push_back(b->back());
  c.SetShape(std::move(out));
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

void Gemm(OpContext& c) {
  const Shape* a = c.shape(0);
  const Shape* b = c.shape(1);
  if (!a || !b || a->size() != 2 || b->size() != 2) return;
  const size_t rows = c.Int("transA", 0) != 0 ? 1 : 0;
  const size_t columns = c.Int("transB", 0) != 0 ? 0 : 1;
  c.Equate((*a)[1 - rows], (*b)[1 - columns], "inner sizes differ");
  const Shape out = {(*a)[rows], (*b)[columns]};
  BroadcastsTo(c, 2, out, "its bias does not fit its result");
  c.SetShape(out);
}

void PRelu(OpContext& c) {
  if (c.version >= 7 && c.shape(0))
    BroadcastsTo(c, 1, *c.shape(0), "its slope does not fit its input");
}

void LayerNormalization(OpContext& c) {
  if (!c.shape(0)) return;
  for (const size_t slot : {1, 2}) {
    // ONNX Runtime also takes them flattened.
    const std::optional<size_t> axis = Axis(c.Int("axis", -1), c.shape(0)->size());
    if (axis && c.shape(slot) &&
        Product(*c.shape(slot)) == Product(std::span(*c.shape(0)).subspan(*axis))) {
      continue;
    }
    BroadcastsTo(c, slot, *c.shape(0), "its scale or bias does not fit its input");
  }
}

void PerChannel(OpContext& c) {
  if (!c.shape(0) || c.shape(0)->size() < 2 || c.Int("spatial", 1) == 0) return;
  for (size_t slot = 1; slot < c.inputs.size(); ++slot) {
    if (c.shape(slot) && c.shape(slot)->size() == 1) {
      c.Equate(c.shape(slot)->front(), (*c.shape(0))[1],
               "a parameter's length and the channels differ");
    }
  }
}

void Recurrent(OpContext& c) {
  const Shape* in = c.shape(0);
  if (!in || in->size() != 3) return;
  const bool batch_first = c.Int("layout", 0) != 0;
  if (c.shape(1) && c.shape(1)->size() == 3) {
    c.Equate((*in)[2], c.shape(1)->back(), "its input and its weights differ in features");
  }
  for (const size_t slot : {5, 6}) {
    if (c.shape(slot) && c.shape(slot)->size() == 3) {
      const size_t axis = batch_first ? 0 : 1;
      c.Equate((*in)[axis], (*c.shape(slot))[axis],
               "its input and its initial state differ in batch");
    }
  }
}

// ONNX's function takes a symbolic size for 0.
void Attention(OpContext& c) {
  // As [batch, heads, sequence, head size].
  const auto by_head = [&](size_t slot, std::string_view heads) -> Shape {
    const Shape dims = c.input(slot).dims.value_or(Shape());
    if (dims.size() != 3) return dims.size() == 4 ? dims : Shape(4);
    return {dims[0], c.Int(heads, 1), dims[1], FloorDiv(dims[2], c.Int(heads, 1))};
  };
  const Shape q = by_head(0, "q_num_heads");
  const Shape k = by_head(1, "kv_num_heads");
  const Shape v = by_head(2, "kv_num_heads");
  const Dim total = c.has_input(4) ? k[2] + by_head(4, "kv_num_heads")[2] : k[2];
  if (c.shape(0)) {
    c.SetShape(c.shape(0)->size() == 3 ? Shape{q[0], q[2], q[1] * v[3]}
                                       : Shape{q[0], q[1], q[2], v[3]});
  }
  c.SetShape({k[0], k[1], total, k[3]}, 1);
  c.SetShape({v[0], v[1], total, v[3]}, 2);
  c.SetShape({q[0], q[1], q[2], total}, 3);
}

// Without `onesided`, ONNX's function assumes 0, and the spec and ONNX Runtime 1.
void Stft(OpContext& c) {
  std::optional<Shape>& dims = c.outputs[0].dims;
  if (!c.attribute("onesided") && dims && dims->size() == 4) (*dims)[2] = Dim();
}

}  // namespace

void AddMathRules(RuleTable& rules) {
  for (const std::string_view op : kBroadcastingOps) rules[op] = Elementwise;
  rules.insert({{"Attention", Attention},
                {"BatchNormalization", PerChannel},
                {"GRU", Recurrent},
                {"Gemm", Gemm},
                {"InstanceNormalization", PerChannel},
                {"LSTM", Recurrent},
                {"LayerNormalization", LayerNormalization},
                {"MatMul", MatMul},
                {"MatMulInteger", MatMul},
                {"PRelu", PRelu},
                {"QLinearMatMul", MatMul},
                {"RNN", Recurrent},
                {"STFT", Stft}});
}

}  // namespace onnxedit
