#include "onnxedit/tensor/channel_levels.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "onnxedit/tensor/number.h"

namespace onnxedit {
namespace {

constexpr int64_t kLongAxis = 32;
constexpr int64_t kThinSlice = 8;

double Median(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + (std::ssize(values) / 2);
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace

double MaskMagnitude(ElementType type) {
  return IsFloat(PartType(type)) ? std::min(LargestFloat(PartType(type)) / 2, 1e9) : HUGE_VAL;
}

ChannelLevels::ChannelLevels(const Tensor& like, bool by_channel) {
  if (!by_channel || like.size() == 0) return;
  int64_t stride = KindOf(like.type()) == ElementKind::kComplex ? 2 : 1;
  for (const int64_t size : std::views::reverse(like.dims())) {
    const bool is_thin = size >= kLongAxis && like.size() / size < kThinSlice;
    has_thin_axis_ |= is_thin;
    if (size > 1 && !is_thin) axes_.push_back({stride, std::vector<double>(size)});
    stride *= size;
  }
}

ChannelLevels ChannelLevels::ScalesOf(const Tensor& tensor) {
  ChannelLevels scales(tensor, /*by_channel=*/true);
  std::vector<Axis> counts = scales.axes_;
  // An odd step meets every column of a table that is a power of two wide.
  const int64_t sampling_step = (tensor.size() / 4096) | 1;
  std::vector<double> sampled;
  const double huge = MaskMagnitude(tensor.type());
  int64_t index = -1;
  for (DoubleRuns runs(tensor); !runs.done();) {
    for (const double value : runs.Next()) {
      ++index;
      if (!(std::abs(value) < huge)) continue;
      scales.ceiling_ = std::max(scales.ceiling_, std::abs(value));
      if (scales.has_thin_axis_ && value != 0 && index % sampling_step == 0)
        sampled.push_back(std::abs(value));
      for (size_t axis = 0; axis < counts.size(); ++axis) {
        const size_t slice = counts[axis].SliceOf(index);
        scales.axes_[axis].levels[slice] += value * value;
        ++counts[axis].levels[slice];
      }
    }
  }
  for (size_t axis = 0; axis < counts.size(); ++axis) {
    for (size_t slice = 0; double& level : scales.axes_[axis].levels) {
      const double count = counts[axis].levels[slice++];
      level = std::sqrt(level / std::max(count, 1.0));
      // A few elements that are 0 but for rounding, as at a window's end, are no channel. At
      // float32's rtol, this level allows a few units in the last place of the largest element.
      if (count < kThinSlice && level < scales.ceiling_ * 0x1p-22) level = scales.ceiling_ / 256;
    }
  }
  // Unlike a mean, the median is not pulled up by a few large elements.
  if (scales.has_thin_axis_) scales.ceiling_ = Median(std::move(sampled));
  return scales;
}

double ChannelLevels::At(int64_t index) const {
  double level = ceiling_;
  for (const Axis& axis : axes_) level = std::min(level, axis.levels[axis.SliceOf(index)]);
  return level;
}

void ChannelLevels::Raise(int64_t index, double level) {
  ceiling_ = std::max(ceiling_, level);
  for (Axis& axis : axes_) {
    double& own = axis.levels[axis.SliceOf(index)];
    own = std::max(own, level);
  }
}

void ChannelLevels::RaiseToMedians() {
  for (Axis& axis : axes_) {
    if (std::ssize(axis.levels) < kLongAxis) continue;
    const double median = Median(axis.levels);
    for (double& level : axis.levels) level = std::max(level, median);
  }
}

}  // namespace onnxedit
