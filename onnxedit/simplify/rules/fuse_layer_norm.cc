// d = x - mean(x);  d / sqrt(mean(d * d) + epsilon) * scale + bias  =>  LayerNormalization(x,
// scale, bias)
//
// ONNX Runtime's kernel takes the variance as mean(x^2) - mean(x)^2, which is 4% off where the mean
// is 1,000 times the deviation. Unless x is known to lie around 0, the fused op therefore reads d.
#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_set.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/model/attributes.h"
#include "onnxedit/shape/op_context.h"
#include "onnxedit/simplify/operands.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

// The number of last axes that the node averages over; 0 if it does anything else.
size_t AveragedAxes(RuleContext& context, const Node* mean, size_t rank) {
  if (mean == nullptr || mean->IntAttribute("keepdims", 1) == 0) return 0;
  std::vector<size_t> axes;
  for (const int64_t axis : context.Ints(*mean, "axes").value_or(Dims()))
    axes.push_back(Axis(axis, rank).value_or(rank));
  std::ranges::sort(axes);
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i] != rank - axes.size() + i) return 0;
  }
  return axes.size();
}

// The constant that `reader` combines with `value`, if it has exactly the normalised dims.
const Value* ParameterOf(RuleContext& context, const Node* reader, const Value* value,
                         const Shape& dims) {
  const Value* other = reader ? OtherOperand(*reader, value) : nullptr;
  return context.IsConstant(other) && context.dims(other) && *context.dims(other) == dims ? other
                                                                                          : nullptr;
}

// Whether the mean of a constant's first elements is within their deviation, or below `floor`.
bool HasSmallMean(RuleContext& context, const Value* constant, double floor) {
  if (!context.IsConstant(constant) || !IsFloat(context.shape(constant).element_type)) return false;
  double sum = 0;
  double squares = 0;
  double count = 0;
  const absl::Status status =
      context.model().ReadInPieces(*constant, 256, [&](const Tensor& piece) {
        for (const double value : piece.ToVector<double>()) {
          sum += value;
          squares += value * value;
          ++count;
        }
        return false;
      });
  return status.ok() && (2 * sum * sum <= squares * count || std::abs(sum) <= floor * count);
}

// Whether `x` is a sum of small constants and of layers whose weights have both signs, as is the
// state between the blocks of a transformer. A model's input can have any mean.
bool LiesAroundZero(RuleContext& context, const Value& x) {
  constexpr double kSmall = 4;
  absl::flat_hash_set<const Value*> seen;
  for (std::vector pending = {&x}; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    if (value == nullptr || !seen.insert(value).second) continue;
    const auto normalises = [](const Use& use) {
      return use.slot == 0 && use.node->Is("LayerNormalization");
    };
    if (std::ranges::any_of(value->uses(), normalises) || HasSmallMean(context, value, kSmall))
      continue;
    const Node* node = value->producer();
    if (node == nullptr || value->has_data()) return false;
    const bool is_layer =
        IsOneOf(*node, {"Conv", "Gemm", "MatMul"}) && HasSmallMean(context, node->input(1), 0);
    if (is_layer || node->Is("LayerNormalization")) {
      pending.push_back(node->input(2));
    } else if (IsOneOf(*node, {"Add", "Sub"}) || FactsOf(*node).only_moves_data()) {
      for (size_t slot = 0; slot < node->inputs().size(); ++slot) {
        if (FactsOf(*node).role(slot) == InputRole::kData) pending.push_back(node->input(slot));
      }
    } else if (node->Is("Mul") &&
               context.IsConstant(node->input(0)) != context.IsConstant(node->input(1))) {
      pending.push_back(node->input(context.IsConstant(node->input(0)) ? 1 : 0));
    } else {
      return false;
    }
  }
  return true;
}

absl::StatusOr<bool> Apply(RuleContext& context, const Node& node) {
  const Value* centred = node.input(0);
  const Node* subtract = centred->producer();
  const Node* root = context.Feeder(node.input(1), {"Sqrt"});
  const Node* add = root ? context.Feeder(root->input(0), {"Add"}) : nullptr;
  if (!add || !subtract || !subtract->Is("Sub") || !IsFusableFloat(context, node.output()))
    return false;
  const Value* x = subtract->input(0);
  const Shape* dims = context.dims(x);
  const auto [spread, epsilon] = WithScalar(context, *add);
  const Node* variance = context.Feeder(spread, {"ReduceMean"});
  const Node* square = variance ? context.Feeder(variance->input(0), {"Mul", "Pow"}) : nullptr;
  const Node* mean = context.Feeder(subtract->input(1), {"ReduceMean"});
  if (!dims || !square || !mean || mean->input(0) != x || square->input(0) != centred) return false;
  if (square->Is("Pow") ? Without(context, square, 2) != centred : square->input(1) != centred)
    return false;
  const size_t axes = AveragedAxes(context, mean, dims->size());
  const bool read_elsewhere =
      centred->is_output() || centred->uses().size() != (square->Is("Pow") ? 2 : 3);
  if (axes == 0 || axes != AveragedAxes(context, variance, dims->size()) || read_elsewhere)
    return false;

  const ValueShape normalised{.dims = Shape(dims->end() - static_cast<int64_t>(axes), dims->end())};
  // The kernel takes no empty axis to average over.
  if (std::ranges::count(*normalised.dims, 0) > 0) return false;
  const Node* last = &node;
  std::vector<const Value*> inputs = {LiesAroundZero(context, *x) ? x : centred};
  for (const std::string_view op : {"Mul", "Add"}) {
    const Node* reader = context.SoleReader(last->output(), {op});
    inputs.push_back(ParameterOf(context, reader, last->output(), *normalised.dims));
    if (inputs.back()) last = reader;
  }
  if (inputs[2] == nullptr) inputs.pop_back();
  if (inputs[1] == nullptr) {
    const std::optional<Dims> size = normalised.static_dims();
    if (!size || !context.MayGrow(ElementCount(*size).value_or(1 << 30) * 4)) return false;
    ABSL_ASSIGN_OR_RETURN(const Tensor ones,
                          Tensor::Scalar(1.0F).Cast(context.shape(x).element_type)->Fill(*size));
    ABSL_ASSIGN_OR_RETURN(inputs[1], context.AddConstant(node, "scale", ones));
  }
  return context.Replace(*last, "LayerNormalization", inputs,
                         {IntAttribute("axis", -static_cast<int64_t>(axes)),
                          FloatAttribute("epsilon", static_cast<float>(epsilon))});
}

}  // namespace

Rule FuseLayerNormRule() {
  return {.name = "fuse-layer-norm",
          .summary = "Turn a spelled-out layer norm into LayerNormalization (opset 17).",
          .ops = {"Div"},
          .apply = Apply,
          .min_opset = 17};
}

}  // namespace onnxedit
