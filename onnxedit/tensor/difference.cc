#include "onnxedit/difference.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "onnxedit/tensor/number.h"

namespace onnxedit {
namespace {

using Proto = onnx::TensorProto;

// Leaves out what stands for an infinity, as in a mask, which says nothing of the scale.
double ScaleOf(const Tensor& tensor) {
  const double huge = std::min(LargestFloat(PartType(tensor.type())) / 2, 1e9);
  double squares = 0;
  double count = 0;
  for (DoubleRuns runs(tensor); !runs.done();) {
    for (const double value : runs.Next()) {
      const bool counts = std::abs(value) < huge;
      squares += counts ? value * value : 0;
      count += counts ? 1 : 0;
    }
  }
  return count > 0 && std::isfinite(squares) ? std::sqrt(squares / count) : 0;
}

void MeasureNumbers(const Tensor& actual, const Tensor& reference, Difference& result) {
  const int64_t parts = KindOf(actual.type()) == ElementKind::kComplex ? 2 : 1;
  // A double cannot tell all large integers apart.
  const bool wide_integers = IsInteger(actual.type()) && IsInteger(reference.type());
  int64_t index = 0;
  int64_t worst_absolute = 0;
  int64_t worst_relative = 0;
  int64_t shared_nans = 0;
  DoubleRuns references(reference);
  for (DoubleRuns actuals(actual); !actuals.done();) {
    const std::span<const double> left = actuals.Next();
    const std::span<const double> right = references.Next();
    for (size_t i = 0; i < left.size(); ++i, ++index) {
      const double a = left[i];
      const double b = right[i];
      double gap = wide_integers
                       ? static_cast<double>(std::abs(actual.At(index) - reference.At(index)))
                       : std::abs(a - b);
      if (std::isfinite(a) && std::isfinite(b)) {
        result.actual_squares += a * a;
        result.reference_squares += b * b;
        result.products += a * b;
      } else if (a == b || (std::isnan(a) && std::isnan(b))) {
        shared_nans += std::isnan(a) ? 1 : 0;
        continue;
      } else {
        gap = HUGE_VAL;
        if (result.mismatch.empty()) {
          result.mismatch =
              absl::StrCat(a, " against ", b, " at [",
                           absl::StrJoin(PositionOf(index / parts, actual.dims()), ","), "]");
        }
      }
      if (gap == 0) continue;
      ++result.unequal;
      result.outside += gap <= result.atol + (result.rtol * std::abs(b)) && gap < HUGE_VAL ? 0 : 1;
      if (gap > result.max_absolute)
        std::tie(result.max_absolute, worst_absolute) = std::pair(gap, index);
      if (b != 0 && gap > result.max_relative * std::abs(b)) {
        std::tie(result.max_relative, worst_relative) = std::pair(gap / std::abs(b), index);
      }
    }
  }
  if (index > 0 && shared_nans == index) result.mismatch = Difference::kAllNan;
  result.max_absolute_at = PositionOf(worst_absolute / parts, actual.dims());
  result.max_relative_at = PositionOf(worst_relative / parts, actual.dims());
}

}  // namespace

double DefaultTolerance(ElementType type) {
  switch (PartType(type)) {
    case Proto::DOUBLE:
      return 1e-9;
    case Proto::FLOAT:
      return 1e-4;
    case Proto::FLOAT16:
      return 4e-3;
    case Proto::BFLOAT16:
      return 3e-2;
    default:
      return IsFloat(type) ? 0.125 : 0;
  }
}

double Difference::cosine() const {
  if (unequal == 0) return 1;
  const double lengths = std::sqrt(actual_squares) * std::sqrt(reference_squares);
  return lengths > 0 ? std::min(products / lengths, 1.0) : 0;
}

void Difference::Merge(const Difference& other) {
  if (mismatch.empty()) mismatch = other.mismatch;
  if (other.max_absolute > max_absolute || elements == 0) {
    std::tie(max_absolute, max_absolute_at, atol, rtol) =
        std::tie(other.max_absolute, other.max_absolute_at, other.atol, other.rtol);
  }
  if (other.max_relative > max_relative || elements == 0) {
    std::tie(max_relative, max_relative_at) = std::tie(other.max_relative, other.max_relative_at);
  }
  elements += other.elements;
  unequal += other.unequal;
  outside += other.outside;
  actual_squares += other.actual_squares;
  reference_squares += other.reference_squares;
  products += other.products;
}

Difference Measure(const Tensor& actual, const Tensor& reference, const Tolerance& tolerance) {
  Difference result;
  const auto family = [](const Tensor& tensor) {
    const ElementKind kind = KindOf(tensor.type());
    return kind == ElementKind::kString || kind == ElementKind::kComplex ? kind
                                                                         : ElementKind::kFloat;
  };
  if (actual.dims() != reference.dims() || family(actual) != family(reference)) {
    result.mismatch = absl::StrCat(FormatTensorType(actual.type(), actual.dims()), " against ",
                                   FormatTensorType(reference.type(), reference.dims()));
    return result;
  }
  result.elements = actual.size();
  if (actual.type() == Proto::STRING) {
    for (int64_t i = 0; i < actual.size(); ++i)
      result.unequal += actual.strings()[i] != reference.strings()[i] ? 1 : 0;
    result.outside = result.unequal;
    return result;
  }
  const double by_type =
      std::max(DefaultTolerance(actual.type()), DefaultTolerance(reference.type()));
  result.rtol = tolerance.rtol.value_or(by_type);
  const bool has_scale = IsFloat(PartType(reference.type())) && !tolerance.atol;
  result.atol = has_scale ? result.rtol * ScaleOf(reference) : tolerance.atol.value_or(0);
  MeasureNumbers(actual, reference, result);
  return result;
}

}  // namespace onnxedit
