#include "onnxedit/precision/range_analysis.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "onnxedit/base/parallel.h"
#include "onnxedit/constants.h"
#include "onnxedit/model/constant_data.h"
#include "onnxedit/precision/kernels.h"
#include "onnxedit/precision/stream.h"
#include "onnxedit/shape/calls.h"

namespace onnxedit {
namespace {

using Proto = onnx::TensorProto;
using Operands = absl::InlinedVector<Range, 4>;

// Fewer weights, such as a 3 x 3 transform of coordinates, are arithmetic like any other.
constexpr int64_t kFewestLayerWeights = 256;
// Of a larger constant, only the largest magnitude is found.
constexpr int64_t kMostElementsStudied = 4096;

float LargestFinite(std::span<const float> values) {
  float largest = LargestMagnitude(values);
  if (std::isfinite(largest)) return largest;
  largest = 0;
  for (const float value : values) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  return largest;
}

absl::StatusOr<Range> RangeOfConstant(const Model& model, const Value& constant) {
  const TensorHeader header = model.HeaderOf(constant);
  const int64_t count = ElementCount(header.dims).value_or(0);
  if (count <= kMostElementsStudied && (IsFloat(header.type) || IsInteger(header.type))) {
    ABSL_ASSIGN_OR_RETURN(const Tensor tensor, model.Read(constant));
    return Range::OfTensor(tensor);
  }
  if (header.type == Proto::FLOAT16) return Range{.constant_size = count};
  if (header.type != Proto::FLOAT || constant.sparse_initializer()) return Range::AnySize();
  Range range = Range::AtMost(0);
  range.constant_size = count;
  ABSL_ASSIGN_OR_RETURN(const Blob bytes, BytesOf(model, constant));
  ABSL_RETURN_IF_ERROR(
      StreamElements<float>(bytes, 0, count, [&](uint64_t, std::span<const float> values) {
        range.largest = std::max<double>(range.largest, LargestFinite(values));
      }));
  return range;
}

// What the element type adds to a range.
Range OfType(const Range& range, ElementType type) {
  const bool is_exact_in_half =
      !range.is_estimate && range.risk == Risk::kNone && range.largest <= kLargestHalfInteger;
  if (type == Proto::BOOL) return {.largest = 1, .is_estimate = false, .may_be_negative = false};
  if (!IsInteger(type) || is_exact_in_half) return range;
  if (BitsOf(type) <= 8) return Range::AtMost(255);
  if (range.is_estimate) return Range::OfCount();
  Range large = range;
  large.risk = Risk::kAnySize;
  large.is_count = true;
  return large;
}

Range Fold(std::span<const Range> ranges, Range (*combine)(const Range&, const Range&)) {
  Range result = ranges.front();
  for (const Range& range : ranges.subspan(1)) result = combine(result, range);
  return result;
}

// Of a scatter: whether it combines the updates with the data, and does not only replace it.
bool Reduces(const Node& node) {
  const onnx::AttributeProto* reduction = node.attribute("reduction");
  return reduction && reduction->s() != "none";
}

class RangeFinder {
 public:
  RangeFinder(const Model& model, const Shapes& shapes, Ranges& ranges)
      : model_(model),
        shapes_(shapes),
        ranges_(ranges),
        enters_calls_(CheckCallsExpand(model).ok()) {}

  void Run() {
    for (const Value* input : model_.graph().inputs()) {
      if (model_.IsFixed(*input)) continue;
      // A default may be replaced, by values that are ordinary or like its own.
      const Range preset = input->has_data() ? ranges_[input] : Range();
      Set(input, preset.fits_half() ? Range{.constant_size = preset.constant_size} : preset);
    }
    Visit(model_.graph());
  }

 private:
  void Set(const Value* value, Range range) {
    if (value == nullptr) return;
    range = OfType(range, shapes_[*value].element_type);
    if (range.source == nullptr && !range.is_constant() && !range.is_count) range.source = value;
    ranges_.by_value[value] = range;
  }

  void Visit(const Graph& graph) {
    for (const Node* node : SortedNodes(graph)) {
      if (node->output() && node->output()->has_data()) continue;
      if (const Graph* function = model_.FunctionCalledBy(*node)) {
        if (enters_calls_) VisitCall(*node, *function);
      } else if (!node->subgraphs().empty()) {
        VisitControlFlow(*node);
      } else {
        VisitOp(*node);
      }
    }
  }

  // `to` is one of the values `from`, on the other side of a subgraph's or function's border.
  void Pass(std::vector<const Value*> from, const Value* to, Risk risk = Risk::kNone) {
    std::erase(from, nullptr);
    if (to == nullptr) return;
    Range range = from.empty() ? Range::AnySize() : ranges_[from[0]];
    for (const Value* value : from) range = Either(range, ranges_[value]);
    if (risk != Risk::kNone) range = Either(range, {.risk = risk});
    Set(to, range);
    ranges_.passed_from[to].insert(from.begin(), from.end());
  }

  static const Value* At(const std::vector<const Value*>& values, size_t index) {
    return index < values.size() ? values[index] : nullptr;
  }

  void VisitCall(const Node& call, const Graph& function) {
    const std::vector<const Value*> inputs = function.inputs();
    for (size_t i = 0; i < inputs.size(); ++i) Pass({call.input(i)}, inputs[i]);
    Visit(function);
    const std::vector<const Value*> outputs = function.outputs();
    for (size_t i = 0; i < outputs.size(); ++i) Pass({outputs[i]}, call.output(i));
  }

  void VisitControlFlow(const Node& node) {
    if (FactsOf(node).kind != OpKind::kControl) {
      for (const Graph* subgraph : node.subgraphs()) Visit(*subgraph);
    } else if (node.Is("If")) {
      VisitBranches(node);
    } else {
      VisitLoop(node, *node.subgraphs().front());
    }
  }

  void VisitBranches(const Node& node) {
    std::vector<std::vector<const Value*>> results(node.outputs().size());
    for (const Graph* branch : node.subgraphs()) {
      Visit(*branch);
      const std::vector<const Value*> outputs = branch->outputs();
      for (size_t i = 0; i < results.size(); ++i) results[i].push_back(At(outputs, i));
    }
    for (size_t i = 0; i < results.size(); ++i) Pass(results[i], node.output(i));
  }

  // Loop, Scan and SequenceMap. A state that goes round may grow to any size, as a sum does.
  void VisitLoop(const Node& node, const Graph& body) {
    const std::vector<const Value*> inputs = body.inputs();
    const std::vector<const Value*> outputs = body.outputs();
    // Loop's body takes a counter and a condition first, and gives a condition first.
    const size_t first_input = node.Is("Loop") ? 2 : 0;
    const size_t first_output = first_input / 2;
    const int64_t count = inputs.size() - std::min(first_input, inputs.size());
    const int64_t scanned = node.Is("Loop") ? 0 : node.IntAttribute("num_scan_inputs", count);
    const int64_t states = count - std::clamp<int64_t>(scanned, 0, count);
    // Scan had one more input at the front in opset 8.
    const size_t skipped = node.inputs().size() - std::min(node.inputs().size(), inputs.size());
    const auto initial = [&](int64_t i) { return node.input(skipped + first_input + i); };
    for (size_t i = 0; i < first_input; ++i) Set(At(inputs, i), Range::OfCount());
    for (int64_t i = 0; i < count; ++i)
      Pass({initial(i)}, inputs[first_input + i], i < states ? Risk::kAnySize : Risk::kNone);
    Visit(body);
    for (int64_t i = 0; i < std::max(states, std::ssize(node.outputs())); ++i) {
      const Value* result = At(outputs, first_output + i);
      Pass({result, i < states ? initial(i) : nullptr}, node.output(i));
      if (result && i < states) ranges_.passed_from[inputs[first_input + i]].insert(result);
    }
  }

  void VisitOp(const Node& node) {
    const OpFacts& op = FactsOf(node);
    Range range = ResultOf(node, op);
    const bool folds_axes = op.kind == OpKind::kReduce ||
                            (op.kind == OpKind::kCompute && op.range == ValueRange::kKeeps);
    if (folds_axes) range.statistic = Range::Statistic::kYes;
    // Rows that are looked up in a table are data.
    if (op.role(1) == InputRole::kIndex && node.input(1) && !ranges_[node.input(1)].is_constant())
      range.constant_size = 0;
    Set(node.output(), range);
    // Further outputs are parts like the first, or else indices, statistics or raw scores.
    for (size_t slot = 1; slot < node.outputs().size(); ++slot) {
      const Value* output = node.output(slot);
      if (output == nullptr) continue;
      const bool is_part = op.range != ValueRange::kNormalizes &&
                           !IsInteger(shapes_[*output].element_type) &&
                           !(node.Is("Attention") && slot == 3);
      Set(output, is_part ? range : Range::AnySize());
    }
  }

  // Of the first output.
  Range ResultOf(const Node& node, const OpFacts& op) const {
    if (const std::optional<Range> range = ResultByFormula(node)) return *range;
    Operands factors;
    Operands biases;
    for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
      // Where's condition only chooses.
      if (node.input(slot) == nullptr || !IsOperand(op.role(slot)) ||
          (slot == 0 && node.Is("Where")))
        continue;
      (op.role(slot) == InputRole::kBias ? biases : factors).push_back(ranges_[node.input(slot)]);
    }
    if (op.range == ValueRange::kCounts) return Range::OfCount();
    if (op.range == ValueRange::kBounded && !op.Has(kRecurrent)) return Range::AtMost(1);
    if (factors.empty()) return Range::AnySize();
    Range range = ResultByKind(node, op, factors);
    for (const Range& bias : biases) range = Sum(range, bias);
    // A factor, or a value to pad with, may be an attribute. An epsilon does not scale the result.
    if (HasExtremeAttribute(node) && op.range != ValueRange::kNormalizes)
      range.risk = Risk::kAnySize;
    return range;
  }

  Range ResultByKind(const Node& node, const OpFacts& op, const Operands& operands) const {
    const Range& first = operands.front();
    if (op.Has(kRecurrent)) return {};
    switch (op.range) {
      case ValueRange::kKeeps:
        return KeptOrZero(node, op, Fold(operands, Either));
      case ValueRange::kNoLarger:
        return Loosened(first);
      case ValueRange::kNormalizes:
        // Without kSquares it takes its statistics from weights, and is a layer like any other.
        if (!op.Has(kSquares))
          return WeightedSum(std::span(operands).first(std::min<size_t>(operands.size(), 2)), true);
        return operands.size() == 2 ? Product(Normalized(), operands[1]) : Range();
      case ValueRange::kAdds:
        if (op.Has(kCommutative)) return Fold(operands, Sum);
        return Sum(first, Negated(operands.back()));
      case ValueRange::kMultiplies:
        if (!op.Has(kCommutative)) return Loosened(Either(first, Fold(operands, Product)));
        return node.input(0) == node.input(1) ? Power(first, 2) : Fold(operands, Product);
      case ValueRange::kDivides:
        return operands.size() == 1 ? Power(first, -1) : Quotient(first, operands[1]);
      case ValueRange::kSums:
        if (op.role(1) == InputRole::kIndex && !Reduces(node))
          return Loosened(Fold(operands, Either));
        if (operands.size() == 1 || Reduces(node)) return OfAnySize(Fold(operands, Either));
        return WeightedSum(operands, ranges_.IsLayer(node));
      case ValueRange::kRoot:
        return {};
      default:
        return OfAnySize(first);
    }
  }

  // The ops whose own formula says more than their row in the table.
  std::optional<Range> ResultByFormula(const Node& node) const {
    const Range& x = ranges_[node.input(0)];
    const std::optional<double> second = ranges_[node.input(1)].number;
    if (node.Is("ConstantOfShape")) {
      const onnx::AttributeProto* value = node.attribute("value");
      const absl::StatusOr<Tensor> fill = value ? model_.Read(value->t()) : Tensor::Scalar(0.0F);
      return fill.ok() && fill->type() != Proto::STRING ? Range::OfTensor(*fill) : Range::AnySize();
    }
    if (IsCast(node)) return x;
    // A mean of the values, in which the mask has no share.
    if (node.Is("Attention")) return Loosened(ranges_[node.input(2)]);
    if (node.Is("Exp")) return Exponential(x);
    if (node.Is("Sqrt")) return Power(x, 0.5);
    if (node.Is("Pow") && second) return Power(x, *second);
    if (node.Is("Max") && second && node.inputs().size() == 2) return Clamped(x, *second, HUGE_VAL);
    if (node.Is("Min") && second && node.inputs().size() == 2)
      return Clamped(x, -HUGE_VAL, *second);
    if (!node.Is("Clip")) return std::nullopt;
    const auto bound = [&](size_t slot, std::string_view name, float none) {
      return node.input(slot) ? ranges_[node.input(slot)].number : node.FloatAttribute(name, none);
    };
    const std::optional<double> low = bound(1, "min", -HUGE_VALF);
    const std::optional<double> high = bound(2, "max", HUGE_VALF);
    return low && high ? std::optional(Clamped(x, *low, *high)) : std::nullopt;
  }

  // The same upper bound, without the sign and the lower bound.
  static Range Loosened(Range range) {
    range.smallest = 0;
    range.may_be_negative = true;
    range.number.reset();
    return range;
  }

  // Ops that choose among their operands may also give zeros, as Pad and Relu do.
  static Range KeptOrZero(const Node& node, const OpFacts& op, Range range) {
    if (op.kind == OpKind::kReshape || op.Has(kRepeats) || node.Is("Identity")) return range;
    range.number.reset();
    if (!range.is_count) range.smallest = 0;
    return range;
  }

  static Range OfAnySize(const Range& range) {
    Range result = Loosened(range);
    result.risk = Risk::kAnySize;
    return result;
  }

  static Range WeightedSum(std::span<const Range> factors, bool is_layer) {
    const Range term = Fold(factors, Product);
    if (!term.is_large() && std::ranges::all_of(factors, &Range::fits_half)) return {};
    const bool is_large_for_certain = term.typical() > kLargestHalf;
    if (!is_layer || is_large_for_certain) return OfAnySize(term);
    return {.risk = term.risk == Risk::kFading && !term.is_large() ? Risk::kNone : Risk::kFading};
  }

  const Model& model_;
  const Shapes& shapes_;
  Ranges& ranges_;
  const bool enters_calls_;  // False if they recur, or multiply past all bounds.
};

}  // namespace

const Range& Ranges::operator[](const Value* value) const {
  static const Range kUnknown = Range::AnySize();
  const auto found = by_value.find(value);
  return found == by_value.end() ? kUnknown : found->second;
}

bool Ranges::IsLayer(const Node& node) const {
  const OpFacts& op = FactsOf(node);
  const auto has_weights = [&](const Value* input) {
    return (*this)[input].constant_size >= kFewestLayerWeights;
  };
  return (op.range == ValueRange::kSums || op.Has(kRecurrent)) && op.role(1) != InputRole::kIndex &&
         node.input(1) && std::ranges::any_of(node.inputs(), has_weights);
}

bool HasExtremeAttribute(const Node& node) {
  // The usual epsilon of 1e-5 is below kSmallestHalf, but still good to 0.2%.
  constexpr float kSmallest = 0x1p-17F;
  return std::ranges::any_of(node.proto().attribute(), [](const onnx::AttributeProto& attribute) {
    const float magnitude = std::abs(attribute.f());
    return attribute.type() == onnx::AttributeProto::FLOAT &&
           (attribute.has_ref_attr_name() || (magnitude > 0 && magnitude < kSmallest) ||
            (magnitude > kOrdinary && std::isfinite(magnitude)));
  });
}

absl::StatusOr<Ranges> FindRanges(const Model& model, const Shapes& shapes) {
  const std::vector<const Value*> constants = ListConstants(model);
  std::vector<absl::StatusOr<Range>> found(constants.size());
  ParallelFor(constants.size(),
              [&](uint64_t i) { found[i] = RangeOfConstant(model, *constants[i]); });
  Ranges ranges;
  for (size_t i = 0; i < constants.size(); ++i) {
    ABSL_RETURN_IF_ERROR(found[i].status());
    ranges.by_value[constants[i]] = OfType(*found[i], model.HeaderOf(*constants[i]).type);
  }
  RangeFinder(model, shapes, ranges).Run();
  return ranges;
}

}  // namespace onnxedit
