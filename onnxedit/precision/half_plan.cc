#include "onnxedit/precision/half_plan.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "onnxedit/base/errors.h"
#include "onnxedit/constants.h"
#include "onnxedit/precision/range_analysis.h"

namespace onnxedit {
namespace {

using Proto = onnx::TensorProto;

// What a reader needs of a value. Any need keeps the nodes that compute the value in float32, and a
// greater need reaches further back.
enum class Need : uint8_t {
  kNone,
  // Its tiny elements must not become 0: a divisor, the input of Log.
  kTinyElements,
  // Rounding would change the result by far more than rounding: the input of Floor, Less or Sin.
  kPrecision,
  // It is quantised, or read by an op whose needs are not known.
  kFloat32,
  // It decides sizes or indices. It stays float32 even as an input of the model.
  kExactness,
};

// An embedding table, which is trained like a layer's weights.
constexpr int64_t kSmallestTable = 1 << 16;

class Planner {
 public:
  Planner(const Model& model, const Shapes& shapes, Ranges ranges)
      : model_(model), shapes_(shapes), ranges_(std::move(ranges)) {}

  HalfPlan Run() && {
    for (const Node* node : model_.nodes()) {
      if (node->output() && node->output()->has_data()) continue;
      if (!CanNarrow(*node)) plan_.kept_nodes.insert(node);
      for (size_t slot = 0; slot < node->inputs().size(); ++slot)
        Require(node->input(slot), NeedOf(*node, slot), node);
      if (SubtractsLargeMean(*node)) KeepWithOperands(*node);
    }
    while (!pending_.empty()) {
      const Value* value = pending_.back();
      pending_.pop_back();
      PassBack(*value, needs_.at(value));
    }
    PlanConstants();
    PlanInterface();
    return std::move(plan_);
  }

 private:
  // A sequence counts, and so does a value in a function whose calls differ in type.
  bool MayBeFloat(const Value* value) const {
    return value && (shapes_[*value].element_type == 0 || IsFloat(shapes_[*value].element_type));
  }

  static bool IsQuantization(const Node* node) { return node && FactsOf(*node).Has(kQuantization); }

  // Runtimes fuse DequantizeLinear, an op and QuantizeLinear, but not with a Cast between them.
  static bool ReadsDequantized(const Node& node) {
    return std::ranges::any_of(node.inputs(), [](const Value* input) {
      return input && IsQuantization(input->producer());
    });
  }

  // A bias that training left near 0, and whose loss does no harm. An epsilon has one sign.
  bool IsNoise(const Node& node, size_t slot) const {
    const OpFacts& op = FactsOf(node);
    const Range& range = ranges_[node.input(slot)];
    return (op.role(slot) == InputRole::kBias || op.range == ValueRange::kAdds) &&
           range.is_tiny() && range.constant_size > 1 && range.may_be_negative && !range.number;
  }

  // Whether the op is one that float16 suits, and its operands and results fit.
  bool CanNarrow(const Node& node) const {
    const OpFacts& op = FactsOf(node);
    if (!node.is_standard() || op.kind == OpKind::kUnknown || op.kind == OpKind::kControl)
      return false;
    if (op.range == ValueRange::kUnknown && !node.Is("ConstantOfShape")) return false;
    // These may overflow on the way, even where the result is small.
    if (op.Has(kSquares) || op.Has(kExponentiates) || HasExtremeAttribute(node)) return false;
    for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
      const Value* input = node.input(slot);
      if (input && IsOperand(op.role(slot)) && !ranges_[input].fits_half() && !IsNoise(node, slot))
        return false;
    }
    return std::ranges::all_of(node.outputs(), [&](const Value* output) {
      return !MayBeFloat(output) || ranges_[output].fits_half();
    });
  }

  // Whether it is a BatchNormalization with a channel whose mean is so far from 0 that float16's
  // steps there are over 1% of the channel's deviation.
  bool SubtractsLargeMean(const Node& node) const {
    constexpr double kMostDeviations = 32;
    if (!node.Is("BatchNormalization") || !node.input(3) || !node.input(4)) return false;
    const double epsilon = node.FloatAttribute("epsilon", 1e-5F);
    const auto is_large = [&](double mean, double variance) {
      return std::abs(mean) > kMostDeviations * std::sqrt(variance + epsilon);
    };
    const Range& mean = ranges_[node.input(3)];
    if (!mean.is_constant() || !is_large(mean.largest, ranges_[node.input(4)].smallest))
      return false;
    if (!node.input(3)->has_data() || !node.input(4)->has_data()) return true;
    const absl::StatusOr<Tensor> means = model_.Read(*node.input(3));
    const absl::StatusOr<Tensor> variances = model_.Read(*node.input(4));
    if (!means.ok() || !variances.ok() || !IsFloat(means->type()) || !IsFloat(variances->type()))
      return true;
    return !std::ranges::equal(means->ToVector<double>(), variances->ToVector<double>(),
                               std::not_fn(is_large));
  }

  // Even a trained layer must then give its result in float32.
  void KeepWithOperands(const Node& node) {
    for (const Value* input : node.inputs()) {
      Require(input, Need::kPrecision, &node);
      if (input && input->producer()) plan_.kept_nodes.insert(input->producer());
    }
  }

  Need NeedOf(const Node& node, size_t slot) const {
    const OpFacts& op = FactsOf(node);
    const InputRole role = op.role(slot);
    // The needs of a body come back through Ranges::passed_from.
    if (model_.FunctionCalledBy(node) || op.kind == OpKind::kControl) return Need::kNone;
    if (role == InputRole::kShapeOnly) return Need::kNone;
    if (!IsOperand(role)) return Need::kExactness;
    if (!node.is_standard() || op.range == ValueRange::kUnknown || ReadsDequantized(node))
      return Need::kFloat32;
    if (IsCast(node) && node.output() && !MayBeFloat(node.output()))
      return IsInteger(shapes_[*node.output()].element_type) ? Need::kExactness : Need::kPrecision;
    if (op.Has(kSteps) || op.Has(kPeriodic) || IsExponent(node, slot)) return Need::kPrecision;
    const bool may_be_tiny = ranges_[node.input(slot)].smallest < kSmallestHalf;
    return may_be_tiny && MagnifiesTinyElements(node, slot) ? Need::kTinyElements : Need::kNone;
  }

  // As the input of Exp is. An absolute error there is a relative one of the result.
  static bool IsExponent(const Node& node, size_t slot) {
    const OpFacts& op = FactsOf(node);
    return node.Is("Pow") ? slot == 1 : op.range == ValueRange::kExplodes && !op.Has(kSquares);
  }

  bool MagnifiesTinyElements(const Node& node, size_t slot) const {
    const OpFacts& op = FactsOf(node);
    if (node.Is("Pow")) return ranges_[node.input(1)].number.value_or(0) < 1;
    const bool is_last_operand = slot > 0 || !node.input(1) || !IsOperand(op.role(1));
    if (op.Has(kPositive) && is_last_operand) return true;
    // Max, Min and Clip with a tiny bound.
    const auto is_tiny = [&](const Value* operand) { return ranges_[operand].is_tiny(); };
    if (op.is_elementwise() && op.range == ValueRange::kKeeps)
      return std::ranges::any_of(node.inputs(), is_tiny);
    const Range& input = ranges_[node.input(slot)];
    const Range& result = ranges_[node.output()];
    if (op.range == ValueRange::kDivides && result.risk > input.risk) return true;
    // Such as x in x * 1e6, but not a small factor beside ordinary data.
    const bool has_large_gain =
        !input.is_constant() &&
        (result.is_large() || result.typical() > input.typical() * kOrdinary);
    return has_large_gain &&
           (op.range == ValueRange::kMultiplies || op.range == ValueRange::kDivides);
  }

  // `reader` is null at the border of a subgraph or function.
  void Require(const Value* value, Need need, const Node* reader) {
    if (need == Need::kNone || !MayBeFloat(value)) return;
    if (reader && !ReadsApart(*reader, *value)) plan_.kept_nodes.insert(reader);
    if (IsQuantization(reader) && value->producer()) plan_.kept_nodes.insert(value->producer());
    if (Need& known = needs_[value]; known < need) {
      known = need;
      pending_.push_back(value);
    }
  }

  // Whether the node reads `value` only as a parameter with a type of its own, as Resize does its
  // scales. The node's data may then be float16.
  static bool ReadsApart(const Node& node, const Value& value) {
    const OpFacts& op = FactsOf(node);
    for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
      if (node.input(slot) == &value && (IsOperand(op.role(slot)) || slot >= op.inputs.size() ||
                                         op.inputs[slot].parameter.empty()))
        return false;
    }
    return true;
  }

  // A trained layer's result is inexact in any case, so needs end there. Otherwise one ArgMax at
  // the end would keep the whole network in float32.
  bool EndsAt(const Node& node, Need need) const {
    if (ranges_.IsLayer(node)) return true;
    const OpFacts& op = FactsOf(node);
    const bool looks_up =
        op.role(1) == InputRole::kIndex && ranges_[node.input(0)].constant_size >= kSmallestTable;
    return need < Need::kFloat32 && (looks_up || op.range == ValueRange::kNormalizes);
  }

  // Whether a tiny result of the node can come from tiny elements of `input`.
  bool PassesTinyElements(const Node& node, const Value* input) const {
    const OpFacts& op = FactsOf(node);
    if (op.range == ValueRange::kBounded || IsExponent(node, 0)) return false;
    if (op.range != ValueRange::kAdds || !ranges_[input].may_be_negative) return true;
    return std::ranges::all_of(node.inputs(), [&](const Value* other) {
      return other == input || ranges_[other].is_constant() || ranges_[input].is_constant();
    });
  }

  void PassBack(const Value& value, Need need) {
    if (const auto passed = ranges_.passed_from.find(&value); passed != ranges_.passed_from.end()) {
      for (const Value* source : passed->second) Require(source, need, nullptr);
      return;
    }
    const Node* node = value.producer();
    if (node == nullptr || EndsAt(*node, need)) return;
    plan_.kept_nodes.insert(node);
    for (size_t slot = 0; slot < node->inputs().size(); ++slot) {
      const Value* input = node->input(slot);
      if (IsOperand(FactsOf(*node).role(slot)) &&
          (need != Need::kTinyElements || PassesTinyElements(*node, input)))
        Require(input, need, node);
    }
  }

  void PlanConstants() {
    for (const Value* constant : ListConstants(model_)) {
      if (shapes_[*constant].element_type != Proto::FLOAT) continue;
      const bool is_noise =
          !constant->is_output() && std::ranges::all_of(constant->uses(), [&](const Use use) {
            return IsNoise(*use.node, use.slot);
          });
      const bool fits = ranges_[constant].fits_half() || is_noise;
      if (!fits && !constant->sparse_initializer())
        plan_.constants_out_of_range.push_back(constant->name());
      if (!fits || needs_.contains(constant)) plan_.kept_values.insert(constant);
    }
  }

  // Even where the user asks for float16 inputs and outputs, indices and sizes are not rounded.
  void PlanInterface() {
    for (const Value* input : model_.graph().inputs()) {
      const auto need = needs_.find(input);
      if (need != needs_.end() && need->second == Need::kExactness) plan_.kept_values.insert(input);
    }
    for (const Value* output : model_.graph().outputs()) {
      const Range& range = ranges_[output];
      if (range.fits_half()) continue;
      (range.is_count ? plan_.kept_values : plan_.may_overflow).insert(output);
    }
  }

  const Model& model_;
  const Shapes& shapes_;
  const Ranges ranges_;
  absl::flat_hash_map<const Value*, Need> needs_;
  std::vector<const Value*> pending_;  // Those whose need has grown since it was passed back.
  HalfPlan plan_;
};

}  // namespace

absl::StatusOr<HalfPlan> PlanHalf(const Model& model, const Shapes& shapes) {
  ABSL_ASSIGN_OR_RETURN(Ranges ranges, FindRanges(model, shapes));
  return Planner(model, shapes, std::move(ranges)).Run();
}

}  // namespace onnxedit
