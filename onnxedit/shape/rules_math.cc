// Shapes of the ops that broadcast or contract.
#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "onnxedit/ops/op_facts.h"
#include "onnxedit/shape/operand_fit.h"

namespace onnxedit {
namespace {

void Elementwise(OpContext& c) {
  // Before opset 7, the result has the first input's shape.
  if (c.version < 7) {
    const bool broadcasts = c.Int("broadcast", 0) != 0 || c.op() == "PRelu";
    for (size_t slot = 1; c.shape(0) && !broadcasts && slot < c.inputs.size(); ++slot)
      OperandFit(c).RequireDims(slot, *c.shape(0));
    c.outputs[0].dims = c.input(0).dims;
    return;
  }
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

void Gemm(OpContext& c) {
  const Shape* a = c.shape(0);
  const Shape* b = c.shape(1);
  if (!a || !b || a->size() != 2 || b->size() != 2) return;
  const size_t rows = c.Int("transA", 0) != 0 ? 1 : 0;
  const size_t columns = c.Int("transB", 0) != 0 ? 0 : 1;
  c.Equate((*a)[1 - rows], (*b)[1 - columns], "inner sizes differ");
  c.SetShape({(*a)[rows], (*b)[columns]});
}

// ONNX's function takes a label's size from its first operand, though that may broadcast.
void Einsum(OpContext& c) {
  c.outputs[0].dims.reset();
  const std::string equation =
      absl::StrReplaceAll(c.String("equation", ""), {{" ", ""}, {"...", "."}});
  const std::vector<std::string> sides = absl::StrSplit(equation, "->");
  const std::vector<std::string> terms = absl::StrSplit(sides[0], ',');
  if (terms.size() != c.inputs.size()) return;
  std::map<char, Shape> sizes;  // One for a label, and any number for the ellipsis.
  for (size_t slot = 0; slot < terms.size(); ++slot) {
    const Shape* dims = c.shape(slot);
    if (!dims) return;
    const int64_t ellipses = std::ranges::count(terms[slot], '.');
    const int64_t spare = std::ssize(*dims) - (std::ssize(terms[slot]) - ellipses);
    if (ellipses > 1 || spare < 0 || (ellipses == 0 && spare > 0))
      return c.Fail("its equation does not fit the rank of input ", slot);
    for (auto first = dims->begin(); const char label : terms[slot]) {
      const auto last = first + (label == '.' ? spare : 1);
      sizes[label] = c.BroadcastShapes(sizes[label], Shape(std::exchange(first, last), last));
    }
  }
  std::string result = sides.size() > 1 ? sides[1] : "";
  for (const auto& [label, size] : sizes) {
    if (sides.size() > 1 || (label != '.' && std::ranges::count(equation, label) > 1)) continue;
    // ONNX Runtime and NumPy sort capitals differently.
    if (absl::ascii_isupper(label) && c.must_prove()) return;
    result += label;
  }
  Shape out;
  for (const char label : result) {
    if (label != '.' && !sizes.contains(label))
      return c.Fail("its result has a label that no input has");
    out.insert(out.end(), sizes[label].begin(), sizes[label].end());
  }
  c.SetShape(std::move(out));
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
  const auto broadcasts = [](const OpFacts& op) { return op.kind == OpKind::kBroadcast; };
  for (const std::string_view op : StandardOpsWhere(broadcasts)) rules[op] = Elementwise;
  rules.insert({{"Attention", Attention},
                {"Einsum", Einsum},
                {"Gemm", Gemm},
                {"MatMul", MatMul},
                {"MatMulInteger", MatMul},
                {"QLinearMatMul", MatMul},
                {"STFT", Stft}});
}

}  // namespace onnxedit
