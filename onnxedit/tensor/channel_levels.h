#ifndef ONNXEDIT_TENSOR_CHANNEL_LEVELS_H_
#define ONNXEDIT_TENSOR_CHANNEL_LEVELS_H_

#include <cstdint>
#include <vector>

#include "onnxedit/tensor.h"

namespace onnxedit {

// From this magnitude on a value stands for an infinity, as in a mask, and says nothing of scale.
double MaskMagnitude(ElementType type);

// A magnitude for each channel of a tensor. Nothing says which axis has the channels, so each slice
// along each axis has a level, and an element gets the lowest of the slices that it lies in. In a
// detector's [1,84,8400], a score gets the level of its class, not that of its box.
class ChannelLevels {
 public:
  // All 0. Without `by_channel`, the whole tensor has one level.
  ChannelLevels(const Tensor& like, bool by_channel);
  // The root mean square of each slice.
  static ChannelLevels ScalesOf(const Tensor& tensor);

  // `index` counts numbers in row-major order, as DoubleRuns gives them.
  double At(int64_t index) const;
  // Makes the level of that element at least `level`.
  void Raise(int64_t index, double level);
  // On long axes, raises each slice to the median of all.
  void RaiseToMedians();

 private:
  struct Axis {
    size_t SliceOf(int64_t index) const { return index / stride % std::ssize(levels); }

    int64_t stride;
    std::vector<double> levels;
  };

  std::vector<Axis> axes_;
  // A long axis with very few elements in each slice, as in a row of logits, is not in `axes_`.
  bool has_thin_axis_ = false;
  double ceiling_ = 0;
};

}  // namespace onnxedit

#endif  // ONNXEDIT_TENSOR_CHANNEL_LEVELS_H_
