#include "onnxedit/edit/repair/old_sizes.h"

#include <algorithm>
#include <cmath>

#include "onnxedit/base/text.h"
#include "onnxedit/shape/contents.h"

namespace onnxedit {
namespace {

// Smaller numbers equal a picture's side by chance too often.
constexpr int64_t kSmallestSide = 32;
constexpr int64_t kWhite = 255;

// 12 for both 12 and 1/12; 0 for any other kind of number.
int64_t WholeOrReciprocal(const Element& element) {
  const double number = static_cast<double>(NumberFromElement(element).value_or(0));
  const double whole = number > 0 && number < 1 ? 1 / number : number;
  const bool is_whole = whole < 1e12 && std::abs(whole - std::round(whole)) <= 1e-6 * whole;
  return is_whole ? std::llround(whole) : 0;
}

}  // namespace

bool IsRawInput(const Value* value) {
  for (int step = 0; value && value->producer() && step < 8; ++step) {
    const Node& node = *value->producer();
    const auto is_computed = [](const Value* input) { return input && !input->has_data(); };
    if ((!FactsOf(node).is_elementwise() && !IsOneOf(node, {"Transpose", "Unsqueeze"})) ||
        std::ranges::count_if(node.inputs(), is_computed) != 1)
      break;
    value = *std::ranges::find_if(node.inputs(), is_computed);
  }
  return value && value->is_input() && value->graph().is_main();
}

OldSizes::Trace OldSizes::Of(const Value* value) const {
  if (const auto found = traces_.find(value); found != traces_.end()) return found->second;
  return {.from_constants = value == nullptr || value->has_data()};
}

Dims OldSizes::UnchangedDims(const Value& value) const {
  Dims dims;
  const std::optional<Sizes> sizes = growth_.SizesOf(value);
  for (size_t axis = 0; sizes && axis < sizes->rank(); ++axis) {
    const int64_t size = sizes->now[axis].constant().value_or(0);
    if (size > 1 && sizes->was[axis] == size) dims.push_back(size);
  }
  return dims;
}

void OldSizes::Enter(const Node& node) {
  const Graph* function = model_.FunctionCalledBy(node);
  if (function == nullptr) return;
  for (size_t slot = 0; const Value* input : function->inputs())
    traces_.insert_or_assign(input, Of(node.input(slot++)));
}

OldSizes::Trace OldSizes::FromBodies(const Node& node, size_t slot) const {
  std::vector<const Graph*> bodies(node.subgraphs().begin(), node.subgraphs().end());
  if (const Graph* function = model_.FunctionCalledBy(node)) bodies.push_back(function);
  Trace trace;
  for (const Graph* body : bodies) {
    // A Loop's body gives its condition first.
    const std::vector<const Value*> results = body->outputs();
    const size_t at = slot + results.size() - node.outputs().size();
    const Trace result = Of(at < results.size() ? results[at] : nullptr);
    trace.from_constants &= result.from_constants;
    trace.axes.insert(trace.axes.end(), result.axes.begin(), result.axes.end());
  }
  return trace;
}

void OldSizes::Leave(const Node& node) {
  const OpFacts& op = FactsOf(node);
  for (size_t slot = 0; slot < node.outputs().size(); ++slot) {
    const Value* output = node.output(slot);
    if (output == nullptr) continue;
    Trace trace = FromBodies(node, slot);
    if (!model_.FunctionCalledBy(node)) {
      for (size_t i = 0; i < node.inputs().size(); ++i)
        trace.from_constants &=
            op.role(i) == InputRole::kShapeOnly || IsFromConstants(node.input(i));
      CarryAxes(node, *output, trace);
      const bool broadcasts_constant = op.kind == OpKind::kBroadcast && !trace.from_constants;
      if (op.Has(kRepeats) || node.Is("Range") || broadcasts_constant)
        AddNewAxes(node, *output, trace);
    }
    traces_.insert_or_assign(output, std::move(trace));
  }
  if (!number_) NoteNumbers(node);
}

void OldSizes::CarryAxes(const Node& node, const Value& output, Trace& trace) {
  const OpFacts& op = FactsOf(node);
  for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
    if (!HoldsValues(op.role(slot)) && op.role(slot) != InputRole::kIndex) continue;
    for (BakedAxis axis : Of(node.input(slot)).axes) {
      const auto has_it = [&](const Trace& other) {
        return std::ranges::count(other.axes, axis.size, &BakedAxis::size) > 0;
      };
      // A constant that is added may have been made for the old size too. A kernel was not.
      const auto confirms = [&](const Value* other) {
        return other && !has_it(Of(other)) && !(op.is_elementwise() && IsFromConstants(other)) &&
               std::ranges::count(UnchangedDims(*other), axis.merged_size) > 0;
      };
      if (has_it(trace) || std::ranges::any_of(node.inputs(), confirms)) continue;
      const bool is_container = growth_.inference().Now(output).container != nullptr;
      Dims holders = is_container ? Dims{axis.merged_size} : UnchangedDims(output);
      std::erase_if(holders, [&](int64_t size) {
        return op.only_moves_data() ? size % axis.size != 0 : size != axis.merged_size;
      });
      if (holders.empty()) {
        consumed_.push_back(axis);
        continue;
      }
      if (std::ranges::count(holders, axis.merged_size) == 0)
        axis.merged_size = std::ranges::min(holders);
      trace.axes.push_back(axis);
    }
  }
}

void OldSizes::AddNewAxes(const Node& node, const Value& output, Trace& trace) const {
  Dims added = UnchangedDims(output);
  for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
    const Value* input = node.input(slot);
    if (input == nullptr) continue;
    if (FactsOf(node).role(slot) == InputRole::kSize || node.Is("Range")) {
      // A size that is read from another value's shape is not baked in.
      if (!growth_.IsLiteral(*input)) return;
      continue;
    }
    if (FactsOf(node).kind == OpKind::kBroadcast && IsFromConstants(input)) continue;
    for (const int64_t size : UnchangedDims(*input)) {
      if (const auto own = std::ranges::find(added, size); own != added.end()) added.erase(own);
    }
  }
  for (const int64_t size : added) {
    if (std::ranges::count(trace.axes, size, &BakedAxis::size) == 0)
      trace.axes.push_back({&node, size, size});
  }
}

// How many terms a sum had that now has more or fewer, in each way that a mean might count them.
Dims OldSizes::OldTermCounts(const Value& sum) const {
  const Node* node = sum.producer();
  if (!node || FactsOf(*node).range != ValueRange::kSums || !node->input(0)) return {};
  const std::optional<Sizes> in = growth_.SizesOf(*node->input(0));
  const std::optional<Sizes> out = growth_.SizesOf(sum);
  if (!in || !out || !in->AnyGrew()) return {};
  Dims counts;
  Dim all = 1;
  for (size_t axis = 0; axis < in->rank(); ++axis) {
    const bool is_kept =
        std::ranges::count(out->was, in->was[axis]) >= std::ranges::count(in->was, in->was[axis]);
    if (!in->Grew(axis) || is_kept || (FactsOf(*node).kind != OpKind::kReduce && out->AnyGrew()))
      continue;
    counts.push_back(in->was[axis].constant().value_or(0));
    all = all * in->was[axis];
  }
  if (!counts.empty())
    counts.insert(counts.end(),
                  {all.constant().value_or(0), Product(in->was).constant().value_or(0)});
  return counts;
}

// A traced size that is used as a number: the divisor of a mean, the scale or bound of boxes, the
// width that an index is divided by.
void OldSizes::NoteNumbers(const Node& node) {
  if (!FactsOf(node).is_elementwise() || IsRawInput(node.output())) return;
  Dims counts;
  for (const Value* input : node.inputs()) {
    if (input) std::ranges::copy(OldTermCounts(*input), std::back_inserter(counts));
  }
  for (const Value* input : node.inputs()) {
    if (input == nullptr) continue;
    const ValueShape& shape = growth_.inference().Now(*input);
    const bool is_float = IsFloat(shape.element_type);
    // A list of integers is a shape, and has its own repairs.
    if (!shape.contents || (!is_float && shape.contents->size() != 1) || !growth_.IsLiteral(*input))
      continue;
    const bool splits_index =
        !is_float && FactsOf(node).Has(kPositive) && !IsFromConstants(node.input(0));
    for (const Element& element : *shape.contents) {
      const int64_t number = WholeOrReciprocal(element);
      const bool is_side =
          number >= kSmallestSide - 1 && number != kWhite &&
          (growth_.WasSideOfPicture(number) || growth_.WasSideOfPicture(number + 1));
      if (number > 1 && (is_side || std::ranges::count(counts, number) > 0))
        number_ = {&node, absl::StrCat("computes with ", number, ", which came from the old size")};
      if (number > 2 && splits_index) index_divisors_.push_back({&node, number, number});
    }
  }
}

std::optional<OldSizes::Finding> OldSizes::Find() const {
  std::vector<BakedAxis> unconfirmed = consumed_;
  for (const Value* output : model_.graph().outputs()) {
    Trace trace = Of(output);
    std::ranges::copy(trace.axes, std::back_inserter(unconfirmed));
    if (!trace.from_constants || !trace.axes.empty()) continue;
    for (const int64_t size : UnchangedDims(*output)) {
      if (!growth_.HasChanged(size)) continue;
      return Finding{output->producer(), absl::StrCat("would leave output ", Quote(output->name()),
                                                      " at the old size, ", size)};
    }
  }
  for (const BakedAxis& axis : unconfirmed) {
    if (!growth_.HasChanged(axis.size)) continue;
    return Finding{axis.origin, absl::StrCat("makes an axis of the old size, ", axis.size,
                                             ", and nothing tells whether it should follow")};
  }
  for (const BakedAxis& divisor : index_divisors_) {
    if (!growth_.batch_grew() && growth_.HasChanged(divisor.size))
      return Finding{divisor.origin,
                     absl::StrCat("divides by ", divisor.size, ", which came from the old size")};
  }
  return number_;
}

}  // namespace onnxedit
