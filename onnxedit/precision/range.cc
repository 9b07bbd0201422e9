#include "onnxedit/precision/range.h"

#include <algorithm>
#include <cmath>

#include "onnxedit/tensor/number.h"

namespace onnxedit {
namespace {

using Statistic = Range::Statistic;

// Infinities and NaN are the same in float16, so they count as 0.
double FiniteMagnitude(double number) { return std::isfinite(number) ? std::abs(number) : 0; }

// What any result of two operands inherits. The caller sets the bounds.
Range Combined(const Range& a, const Range& b) {
  const Range& lead = a.source ? a : b;
  const auto is_count_or_constant = [](const Range& range) {
    return range.is_count || range.is_constant();
  };
  const bool has_two_sources = a.source && b.source;
  return {
      .is_estimate = a.is_estimate || b.is_estimate,
      .may_be_negative = a.may_be_negative || b.may_be_negative,
      .risk = std::max(a.risk, b.risk),
      .is_count = (a.is_count || b.is_count) && is_count_or_constant(a) && is_count_or_constant(b),
      .constant_size =
          a.is_constant() && b.is_constant() ? std::max(a.constant_size, b.constant_size) : 0,
      .source = lead.source,
      .statistic = has_two_sources && a.statistic != b.statistic ? Statistic::kNo : lead.statistic};
}

// Bounds are too loose to show that a value which has left float16's range is back in it.
Risk RiskOf(const Range& a) {
  return !a.is_constant() && (a.is_large() || a.is_tiny()) ? Risk::kAnySize : a.risk;
}

// Whether multiplying `data` by `factor` divides it by its own norm.
bool Normalizes(const Range& factor, const Range& data) {
  return factor.statistic == Statistic::kInverse && data.source && data.source == factor.source;
}

// The same value, of which no bounds are known.
Range Unbounded(Range range) {
  range.largest = kOrdinary;
  range.smallest = 0;
  range.is_estimate = true;
  range.risk = Risk::kAnySize;
  range.number.reset();
  return range;
}

Range Inverse(const Range& a) {
  Range result = Unbounded(a);
  result.statistic = a.statistic == Statistic::kYes ? Statistic::kInverse : Statistic::kNo;
  // A floor such as 1e-12 is seldom reached, so it does not make the result large for certain.
  if (a.smallest == 0 || (!a.is_constant() && (a.smallest < kSmallestHalf || a.is_large())))
    return result;
  result.largest = 1 / a.smallest;
  result.smallest = a.is_estimate ? 0 : 1 / a.largest;
  result.is_estimate = false;
  result.risk = Risk::kNone;
  if (a.number) result.number = 1 / *a.number;
  return result;
}

}  // namespace

Range Range::OfNumber(double number) {
  const double magnitude = FiniteMagnitude(number);
  return {.largest = magnitude,
          .smallest = magnitude,
          .is_estimate = false,
          .may_be_negative = number < 0,
          .constant_size = 1,
          .number = number};
}

Range Range::OfTensor(const Tensor& tensor) {
  Range range = OfNumber(tensor.size() == 0 ? 0 : static_cast<double>(tensor.At(0)));
  const double first = *range.number;
  bool all_equal = true;
  for (DoubleRuns runs(tensor); !runs.done();) {
    for (const double number : runs.Next()) {
      range.largest = std::max(range.largest, FiniteMagnitude(number));
      range.smallest = std::min(range.smallest, FiniteMagnitude(number));
      range.may_be_negative |= number < 0;
      all_equal &= number == first;
    }
  }
  if (!all_equal) range.number.reset();
  range.constant_size = std::max<int64_t>(tensor.size(), 1);
  return range;
}

Range Normalized() { return {.largest = 32}; }

Range Either(const Range& a, const Range& b) {
  Range result = Combined(a, b);
  result.largest = std::max(a.largest, b.largest);
  result.smallest = std::min(a.smallest, b.smallest);
  result.risk = std::max(RiskOf(a), RiskOf(b));
  if (a.number == b.number) result.number = a.number;
  return result;
}

Range Sum(const Range& a, const Range& b) {
  Range result = Combined(a, b);
  // Estimates do not add up, or a deep network's residual connections would overflow on paper.
  result.largest =
      a.is_estimate && b.is_estimate ? std::max(a.largest, b.largest) : a.largest + b.largest;
  if (!result.may_be_negative) result.smallest = std::max(a.smallest, b.smallest);
  if (a.number && b.number) result.number = *a.number + *b.number;
  // Next to an offset of 5,000, float16 would round the other operand to multiples of 4.
  const auto is_offset = [](const Range& range) {
    return !range.is_estimate && range.largest > kLargestHalfInteger;
  };
  if (is_offset(a) || is_offset(b)) result.risk = Risk::kAnySize;
  return result;
}

Range Negated(Range a) {
  a.may_be_negative = true;
  if (a.number) a.number = -*a.number;
  return a;
}

Range Product(const Range& a, const Range& b) {
  if (Normalizes(a, b) || Normalizes(b, a)) return Normalized();
  if (a.number && b.number && a.is_constant() && b.is_constant())
    return Range::OfNumber(*a.number * *b.number);
  Range result = Combined(a, b);
  // Two ordinary values, such as a gate and what it lets through, are seldom large together.
  result.largest = a.largest * b.largest / (a.is_estimate && b.is_estimate ? kOrdinary : 1);
  result.smallest = a.smallest * b.smallest;
  result.largest = std::max(result.largest, result.smallest);
  result.risk = std::max(RiskOf(a), RiskOf(b));
  return result;
}

Range Quotient(const Range& a, const Range& b) {
  if (b.statistic == Statistic::kYes && a.source && a.source == b.source) return Normalized();
  return Product(a, Inverse(b));
}

Range Power(const Range& base, double exponent) {
  if (exponent < 0) return Inverse(Power(base, -exponent));
  Range result = base;
  result.number.reset();
  result.may_be_negative = base.may_be_negative && std::fmod(exponent, 2) == 1;
  result.smallest = std::pow(base.smallest, exponent);
  result.largest = std::pow(base.typical(), exponent) * (base.is_estimate ? kOrdinary : 1);
  if (base.is_estimate && exponent > 1) result.risk = Risk::kAnySize;
  // The root of a size, by which attention scales its scores, is ordinary.
  if (base.is_count && exponent <= 0.5) {
    result.risk = Risk::kNone;
    result.is_count = false;
  }
  return result;
}

Range Exponential(const Range& a) {
  Range result = Unbounded(a);
  result.may_be_negative = false;
  if (a.is_estimate || a.risk != Risk::kNone || a.largest > std::log(kLargestHalf)) return result;
  result.largest = std::exp(a.largest);
  result.is_estimate = false;
  result.risk = Risk::kNone;
  return result;
}

Range Clamped(Range a, double low, double high) {
  const auto clamp = [&](double number) { return std::min(std::max(number, low), high); };
  const double bounds = std::max(std::abs(low), std::abs(high));
  const double least = a.may_be_negative ? -a.largest : 0;
  a.largest = std::max(std::abs(clamp(least)), std::abs(clamp(a.largest)));
  // Bounds such as 0 and 6 prove the size. Wide ones only guard against overflow.
  if (bounds <= kLargestHalfInteger && !a.is_tiny() && (a.is_estimate || a.risk != Risk::kNone)) {
    a.largest = bounds;
    a.is_estimate = false;
    a.risk = Risk::kNone;
  }
  // Min(x, 1e-6) makes every positive element tiny.
  if ((high > 0 && high < kSmallestHalf) || (low < 0 && low > -kSmallestHalf))
    a.risk = Risk::kAnySize;
  a.smallest = std::max({low, -high, 0.0});
  a.may_be_negative = high < 0 || (a.may_be_negative && low < 0);
  a.number.reset();
  return a;
}

}  // namespace onnxedit
