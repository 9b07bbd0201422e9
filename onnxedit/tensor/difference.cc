#include "onnxedit/difference.h"

#include <algorithm>
#include <cmath>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "onnxedit/tensor/channel_levels.h"
#include "onnxedit/tensor/number.h"

namespace onnxedit {
namespace {

using Proto = onnx::TensorProto;

// An element may be off by this many times the largest rounding noise seen in its channel.
constexpr double kNoiseMargin = 4;

double RootMeanSquare(const Tensor& tensor) {
  const double huge = MaskMagnitude(tensor.type());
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

// Fills in `result`, which has its rtol. `atol_at` takes the index of an unequal number.
void MeasureNumbers(const Tensor& actual, const Tensor& reference,
                    absl::FunctionRef<double(int64_t)> atol_at, Difference& result) {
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
      const double atol = atol_at(index);
      const bool is_outside = !(gap <= atol + (result.rtol * std::abs(b)) && gap < HUGE_VAL);
      if (result.outside == 0 && (is_outside || result.unequal == 0 || atol < result.atol))
        result.atol = atol;
      ++result.unequal;
      result.outside += is_outside ? 1 : 0;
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

// `blank` has the rtol and the count of elements.
Difference MeasureByChannel(const Tensor& actual, const Tensor& reference,
                            std::span<const Tensor> runs, double least_atol,
                            const Difference& blank) {
  const bool is_float = IsFloat(PartType(reference.type()));
  if (least_atol > 0) least_atol = std::min(least_atol, blank.rtol * RootMeanSquare(reference));
  std::optional<ChannelLevels> scales;  // Equal tensors never need them.
  const auto atol_at = [&](int64_t index) {
    if (!is_float) return 0.0;
    if (!scales) scales = ChannelLevels::ScalesOf(reference);
    return std::max(blank.rtol * scales->At(index), least_atol);
  };
  Difference strict = blank;
  MeasureNumbers(actual, reference, atol_at, strict);
  if (strict.outside == 0 || runs.size() < 2) return strict;

  // Noise that moves a few elements far, as when a tie goes the other way, excuses only a few.
  ChannelLevels noise(reference, /*by_channel=*/is_float);
  const double huge = MaskMagnitude(runs[0].type());
  int64_t most_moved = 0;
  for (const Tensor& run : runs.subspan(1)) {
    if (run.dims() != reference.dims() || runs[0].dims() != reference.dims()) continue;
    int64_t moved = 0;
    int64_t index = 0;
    DoubleRuns firsts(runs[0]);
    for (DoubleRuns others(run); !others.done();) {
      const std::span<const double> first = firsts.Next();
      const std::span<const double> other = others.Next();
      for (size_t i = 0; i < first.size(); ++i, ++index) {
        const double gap = std::abs(first[i] - other[i]);
        if (gap == 0 || !std::isfinite(gap) || std::abs(first[i]) >= huge) continue;
        noise.Raise(index, gap);
        moved += kNoiseMargin * gap > atol_at(index) + (blank.rtol * std::abs(first[i])) ? 1 : 0;
      }
    }
    most_moved = std::max(most_moved, moved);
  }
  if (static_cast<double>(strict.outside) > kNoiseMargin * static_cast<double>(most_moved))
    return strict;
  noise.RaiseToMedians();
  Difference lenient = blank;
  MeasureNumbers(
      actual, reference,
      [&](int64_t index) { return atol_at(index) + (kNoiseMargin * noise.At(index)); }, lenient);
  return lenient;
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
  if (elements == 0 || (outside == 0 && (other.outside > 0 || other.max_absolute > max_absolute)))
    std::tie(atol, rtol) = std::tie(other.atol, other.rtol);
  if (other.max_absolute > max_absolute || elements == 0) {
    std::tie(max_absolute, max_absolute_at) = std::tie(other.max_absolute, other.max_absolute_at);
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

Difference Measure(const Tensor& actual, const Tensor& reference, const Tolerance& tolerance,
                   std::span<const Tensor> runs) {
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
  const bool is_float = IsFloat(PartType(reference.type()));
  if (tolerance.is_default()) {
    if (is_float) result.rtol = std::max(result.rtol, tolerance.least_rtol);
    return MeasureByChannel(actual, reference, runs, tolerance.least_atol, result);
  }
  const double atol = is_float && !tolerance.atol ? result.rtol * RootMeanSquare(reference)
                                                  : tolerance.atol.value_or(0);
  result.atol = atol;
  MeasureNumbers(actual, reference, [&](int64_t) { return atol; }, result);
  return result;
}

}  // namespace onnxedit
