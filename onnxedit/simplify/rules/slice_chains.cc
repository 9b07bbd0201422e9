// Slice(Slice(x)) => Slice(x)
#include <algorithm>
#include <array>
#include <map>

#include "onnxedit/base/errors.h"
#include "onnxedit/shape/op_context.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

struct Range {
  int64_t start;
  int64_t end;
  int64_t step;
};
using Ranges = std::map<int64_t, Range>;  // By axis.

std::optional<Ranges> RangesOf(RuleContext& context, const Node& slice) {
  const Shape* dims = context.dims(slice.input(0));
  const std::optional<Dims> starts = context.Ints(slice, "starts");
  const std::optional<Dims> ends = context.Ints(slice, "ends");
  const std::optional<Dims> axes = context.Ints(slice, "axes");
  const std::optional<Dims> steps = context.Ints(slice, "steps");
  if (!dims || !starts || !ends || (slice.input(3) && !axes) || (slice.input(4) && !steps))
    return std::nullopt;
  Ranges ranges;
  for (size_t i = 0; i < starts->size(); ++i) {
    if (i >= ends->size() || (axes && i >= axes->size()) || (steps && i >= steps->size()))
      return std::nullopt;
    const std::optional<size_t> axis =
        Axis(axes ? (*axes)[i] : static_cast<int64_t>(i), dims->size());
    if (!axis) return std::nullopt;
    ranges[static_cast<int64_t>(*axis)] = {(*starts)[i], (*ends)[i], steps ? (*steps)[i] : 1};
  }
  return ranges;
}

// On one axis, only plain ranges that count from the front.
std::optional<Range> Compose(const Range& first, const Range& second) {
  constexpr int64_t kFar = int64_t{1} << 40;
  if (first.step != 1 || second.step < 1 ||
      std::min({first.start, first.end, second.start, second.end}) < 0)
    return std::nullopt;
  const auto shifted = [&](int64_t bound) {
    return std::min(std::min(first.start, kFar) + std::min(bound, kFar), first.end);
  };
  return Range{shifted(second.start), shifted(second.end), second.step};
}

absl::StatusOr<bool> Apply(RuleContext& context, const Node& node) {
  const Value& between = *node.input(0);
  const Node* first = between.producer();
  // The first goes only if all its readers take it in.
  const bool can_go =
      first && first->Is("Slice") && !between.is_output() && between.uses().size() <= 16 &&
      std::ranges::all_of(between.uses(), [](const Use& use) { return use.node->Is("Slice"); });
  std::optional<Ranges> ranges = can_go ? RangesOf(context, *first) : std::nullopt;
  const std::optional<Ranges> more = ranges ? RangesOf(context, node) : std::nullopt;
  if (!ranges || !more) return false;
  for (const auto& [axis, range] : *more) {
    const std::optional<Range> both =
        ranges->contains(axis) ? Compose(ranges->at(axis), range) : range;
    if (!both) return false;
    (*ranges)[axis] = *both;
  }
  std::array<Dims, 4> lists;
  for (const auto& [axis, range] : *ranges) {
    for (size_t i = 0; const int64_t number : {range.start, range.end, axis, range.step})
      lists[i++].push_back(number);
  }
  std::vector<const Value*> inputs = {first->input(0)};
  for (size_t i = 0; const char* suffix : {"starts", "ends", "axes", "steps"}) {
    ABSL_ASSIGN_OR_RETURN(inputs.emplace_back(),
                          context.AddConstant(node, suffix, Tensor::Vector(lists[i++])));
  }
  return context.Replace(node, "Slice", inputs);
}

}  // namespace

Rule SliceChainsRule() {
  return {.name = "slice-chains",
          .summary = "Merge two Slices.",
          .ops = {"Slice"},
          .apply = Apply,
          .min_opset = 10};
}

}  // namespace onnxedit
