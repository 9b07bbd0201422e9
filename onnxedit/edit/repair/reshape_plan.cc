#include "onnxedit/edit/repair/reshape_plan.h"

#include <algorithm>

namespace onnxedit {
namespace {

// For each axis, the product of the axes before it; then the total. [2,3,4] gives [1,2,6,24].
Dims StartsOf(const Dims& dims) {
  Dims starts = {1};
  for (const int64_t dim : dims) starts.push_back(starts.back() * dim);
  return starts;
}

class Planner {
 public:
  Planner(const Growth& growth, const Node& node, BatchGuess guess, Sizes in, Sizes out, Dims from,
          Dims to)
      : growth_(growth),
        node_(node),
        guess_(guess),
        in_(std::move(in)),
        out_(std::move(out)),
        from_(std::move(from)),
        to_(std::move(to)),
        from_starts_(StartsOf(from_)),
        to_starts_(StartsOf(to_)),
        dims_(out_.was) {}

  std::optional<Shape> Run(std::optional<BatchPlace> batch) {
    for (size_t axis = 0; axis < in_.rank(); ++axis) {
      if (!batch || batch->axis != axis) continue;
      if (!PlaceBatch(*batch)) return std::nullopt;
      // What else has grown in that axis is placed like any other growth.
      in_.was[axis] = Scale(in_.was[axis], growth_.old_batch(), growth_.new_batch());
    }
    for (size_t axis = 0; axis < in_.rank(); ++axis) {
      if (in_.Grew(axis) && !PlaceAxis(axis)) return std::nullopt;
    }
    if (!std::ranges::all_of(dims_, &Dim::is_known)) return std::nullopt;
    return dims_;
  }

 private:
  static Dim Scale(const Dim& size, const Dim& was, const Dim& now) {
    return ExactDiv(size * now, was);
  }

  // The target computes this entry from shapes, so the exporter has said where growth goes.
  bool IsComputed(size_t axis) const {
    const Value* target = node_.Is("Reshape") ? node_.input(1) : nullptr;
    if (target == nullptr) return out_.Grew(axis);
    const auto& before = growth_.inference().Before(*target).contents;
    const auto& now = growth_.inference().Now(*target).contents;
    return out_.Grew(axis) && before && now && before->size() == now->size() &&
           (*before)[axis] != (*now)[axis];
  }

  // The output axes that hold a whole input axis, which starts at `start` and has that size.
  std::vector<size_t> Holding(int64_t start, int64_t size) const {
    std::vector<size_t> axes;
    for (size_t axis = 0; axis < to_.size(); ++axis) {
      if (start % to_starts_[axis] == 0 && to_starts_[axis + 1] % (start * size) == 0)
        axes.push_back(axis);
    }
    return axes;
  }

  // Several output axes can hold an input axis of size 1: in [1,8] => [1,1,8], any of the three.
  std::optional<size_t> ChooseForOne(const std::vector<size_t>& axes, size_t in_axis,
                                     bool is_batch) const {
    if (const auto computed =
            std::ranges::find_if(axes, [&](size_t a) { return IsComputed(a) && !Taken(a); });
        computed != axes.end()) {
      return *computed;
    }
    std::vector<size_t> ones;
    std::ranges::copy_if(axes, std::back_inserter(ones),
                         [&](size_t axis) { return to_[axis] == 1; });
    std::vector<size_t> in_ones;
    for (size_t axis = 0; axis < from_.size(); ++axis) {
      if (from_[axis] == 1 && from_starts_[axis] == from_starts_[in_axis]) in_ones.push_back(axis);
    }
    const size_t nth = std::ranges::find(in_ones, in_axis) - in_ones.begin();
    const bool stays_first =
        is_batch && guess_ == BatchGuess::kStaysFirst && in_axis == 0 && node_.Is("Reshape");
    if (nth < ones.size() && (ones.size() == in_ones.size() || stays_first)) return ones[nth];
    const auto is_free = [&](size_t axis) { return out_.Grew(axis); };
    // A 0 or -1 in the target.
    if (const auto free = std::ranges::find_if(ones, is_free);
        free != ones.end() && (is_batch || !Taken(*free))) {
      return *free;
    }
    if (!ones.empty() && is_batch) return ones[std::min(nth, ones.size() - 1)];
    if (const auto free = std::ranges::find_if(axes, is_free); free != axes.end()) return *free;
    if (axes.size() == 1) return axes[0];
    if (!is_batch || axes.empty()) return std::nullopt;
    // The batch joins the axis after it (heads), unless that is the last one (features).
    return axes.back() + 1 == to_.size() ? axes.front() : axes.back();
  }

  bool Taken(size_t axis) const { return batch_axis_ == axis && to_[axis] == 1; }

  bool PlaceBatch(const BatchPlace& place) {
    const int64_t start = from_starts_[place.axis] * place.outer;
    const std::vector<size_t> axes = Holding(start, growth_.old_batch());
    std::optional<size_t> axis = axes.empty() ? std::nullopt : std::optional(axes[0]);
    if (growth_.old_batch() == 1) axis = ChooseForOne(axes, place.axis, true);
    if (!axis) return false;
    batch_axis_ = axis;
    dims_[*axis] = Scale(dims_[*axis], growth_.old_batch(), growth_.new_batch());
    return true;
  }

  bool PlaceAxis(size_t in_axis) {
    const int64_t start = from_starts_[in_axis];
    std::vector<size_t> axes = Holding(start, from_[in_axis]);
    if (from_[in_axis] == 1) {
      const std::optional<size_t> axis = ChooseForOne(axes, in_axis, false);
      if (!axis) return false;
      axes = {*axis};
    }
    if (axes.empty()) return Split(in_axis);
    Dim& size = dims_[axes[0]];
    size = Scale(size, in_.was[in_axis], in_.now[in_axis]);
    return true;
  }

  // An axis that the Reshape cuts into several.
  bool Split(size_t in_axis) {
    std::vector<size_t> parts;
    for (size_t axis = 0; axis < to_.size(); ++axis) {
      const bool is_batch = batch_axis_ == axis && to_[axis] == growth_.old_batch();
      if (to_starts_[axis + 1] > from_starts_[in_axis] &&
          to_starts_[axis] < from_starts_[in_axis + 1] && to_[axis] > 1 && !is_batch) {
        parts.push_back(axis);
      }
    }
    const auto adopt = [&](auto size_of) {
      Shape dims = dims_;
      Dim before = in_.now[in_axis];
      Dim after = in_.was[in_axis];
      for (const size_t axis : parts) {
        before = before * dims[axis];
        dims[axis] = size_of(axis);
        after = after * dims[axis];
      }
      if (before == after) dims_ = std::move(dims);
      return before == after;
    };
    const auto grown = [&](size_t axis) {
      return Scale(dims_[axis], in_.was[in_axis], in_.now[in_axis]);
    };
    if (parts.size() == 1) return adopt(grown);
    // Tried in turn: what the target computes; what a picture of those sizes became elsewhere; what
    // each of those sizes became; all growth in the target's one free entry.
    Shape old_parts;
    for (const size_t axis : parts) old_parts.push_back(dims_[axis]);
    const std::optional<Shape> picture = growth_.Became(old_parts);
    const auto side = [&](size_t axis) {
      return (*picture)[std::ranges::find(parts, axis) - parts.begin()];
    };
    const auto free_count =
        std::ranges::count_if(parts, [&](size_t axis) { return out_.Grew(axis); });
    return (std::ranges::any_of(parts, [&](size_t axis) { return IsComputed(axis); }) &&
            adopt([&](size_t axis) { return out_.now[axis]; })) ||
           (picture && adopt(side)) ||
           adopt([&](size_t axis) { return growth_.Became(dims_[axis]).value_or(dims_[axis]); }) ||
           (free_count == 1 &&
            adopt([&](size_t axis) { return out_.Grew(axis) ? grown(axis) : dims_[axis]; }));
  }

  const Growth& growth_;
  const Node& node_;
  const BatchGuess guess_;
  Sizes in_;
  const Sizes out_;
  const Dims from_;
  const Dims to_;
  const Dims from_starts_;
  const Dims to_starts_;
  Shape dims_;
  std::optional<size_t> batch_axis_;
};

}  // namespace

std::optional<Shape> PlanReshape(const Growth& growth, const Node& node,
                                 std::optional<BatchPlace> batch, BatchGuess guess) {
  std::optional<Sizes> in = growth.SizesOf(*node.input(0));
  std::optional<Sizes> out = growth.SizesOf(*node.output());
  // A target that no longer fits gives no dims.
  if (const std::optional<Shape> was = out ? std::nullopt : growth.OldDims(*node.output()))
    out = {*was, *was};
  std::optional<Dims> from = growth.OldSample(*node.input(0));
  std::optional<Dims> to = growth.OldSample(*node.output());
  if (!in || !out || !from || !to || ElementCount(*from).value_or(0) == 0 ||
      ElementCount(*from) != ElementCount(*to)) {
    return std::nullopt;
  }
  return Planner(growth, node, guess, *std::move(in), *std::move(out), *std::move(from),
                 *std::move(to))
      .Run(batch);
}

}  // namespace onnxedit
