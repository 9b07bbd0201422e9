// How far apart two tensors are.
#ifndef ONNXEDIT_DIFFERENCE_H_
#define ONNXEDIT_DIFFERENCE_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "onnxedit/tensor.h"

namespace onnxedit {

// An element passes if |actual - reference| <= atol + rtol * |reference|.
//
// By default integers must be equal. For floats, rtol follows the coarser of the two types, and
// atol is rtol times the scale of the element's own channel, so that scores are not judged by the
// pixel coordinates beside them. With rtol alone given, atol is rtol times the root mean square of
// the whole reference.
struct Tolerance {
  bool is_default() const { return !atol && !rtol; }

  std::optional<double> atol = {};
  std::optional<double> rtol = {};
  // Lower bounds on the defaults, for values that have passed through a coarser type. That on atol
  // gives way for a tensor that is so small throughout.
  double least_rtol = 0;
  double least_atol = 0;
};
double DefaultTolerance(ElementType type);

struct Difference {
  static constexpr std::string_view kAllNan = "all NaN on both sides";

  bool passed() const { return mismatch.empty() && outside == 0; }
  // 1 for equal tensors, even of zeros.
  double cosine() const;
  // Takes in that of further elements or samples.
  void Merge(const Difference& other);

  // Why they cannot be the same whatever the tolerance, such as another shape or a one-sided NaN.
  std::string mismatch;
  int64_t elements = 0;
  int64_t unequal = 0;
  int64_t outside = 0;  // Of the tolerance.
  double max_absolute = 0;
  Dims max_absolute_at;
  double max_relative = 0;  // Over the elements whose reference is not 0.
  Dims max_relative_at;
  double atol = 0;  // The smallest that an unequal element had, or one outside it if there is any.
  double rtol = 0;
  // Sums of products, over the finite elements.
  double actual_squares = 0;
  double reference_squares = 0;
  double products = 0;
};

// `runs` are results of one model that differ from the first of them by rounding alone. The default
// tolerance grows by a few times that noise, channel by channel.
Difference Measure(const Tensor& actual, const Tensor& reference, const Tolerance& tolerance = {},
                   std::span<const Tensor> runs = {});

}  // namespace onnxedit

#endif  // ONNXEDIT_DIFFERENCE_H_
