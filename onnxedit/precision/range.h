// How large and how small the elements of a value may be, and what arithmetic makes of that.
#ifndef ONNXEDIT_PRECISION_RANGE_H_
#define ONNXEDIT_PRECISION_RANGE_H_

#include <cstdint>
#include <optional>

#include "onnxedit/graph.h"
#include "onnxedit/tensor.h"

namespace onnxedit {

inline constexpr double kLargestHalf = 65504;
// Below this, float16 loses precision, and some devices flush it to 0.
inline constexpr double kSmallestHalf = 0x1p-14;
// Up to this, float16 holds every integer.
inline constexpr double kLargestHalfInteger = 2048;

// The graph does not tell how large its inputs are, or the results of a trained layer. They are
// taken to be ordinary: of about 1, and up to this much. Their squares already overflow.
inline constexpr double kOrdinary = 256;

// Whether a value may be outside float16's range, whatever `Range::largest` says.
enum class Risk : uint8_t {
  kNone,
  // The result of a trained layer whose input had any size. After the next layer it is ordinary
  // again; otherwise one Exp would keep all the rest of a network in float32.
  kFading,
  kAnySize,  // Such as Exp of an input, a sum over an axis, or an index.
};

// The default is that of an ordinary value.
struct Range {
  static Range AtMost(double largest) { return {.largest = largest, .is_estimate = false}; }
  static Range AnySize() { return {.risk = Risk::kAnySize}; }
  static Range OfCount() { return {.smallest = 1, .risk = Risk::kAnySize, .is_count = true}; }
  static Range OfNumber(double number);
  // Reads every element.
  static Range OfTensor(const Tensor& tensor);

  // `largest`, if the ordinary values behind it are 1.
  double typical() const { return is_estimate ? largest / kOrdinary : largest; }
  bool is_large() const { return !(largest <= kLargestHalf); }
  bool is_tiny() const { return largest > 0 && typical() < kSmallestHalf; }
  bool fits_half() const { return risk == Risk::kNone && !is_large() && !is_tiny(); }
  bool is_constant() const { return constant_size > 0; }

  // Bounds on the magnitudes of the finite elements. For a count, `smallest` leaves 0 aside.
  double largest = kOrdinary;
  double smallest = 0;
  // `largest` rests on kOrdinary, and is not proven.
  bool is_estimate = true;
  bool may_be_negative = true;
  Risk risk = Risk::kNone;
  // An integer, or computed from integers and constants alone: a size, an index, a position.
  bool is_count = false;
  // For what is computed from constants alone: the number of elements of the largest of them.
  int64_t constant_size = 0;
  // The value of all its elements, if they are known to have just one.
  std::optional<double> number = {};

  // These recognise a normalisation that is spelled out, such as x / Sqrt(ReduceMean(x * x) + eps),
  // whose result is ordinary whatever the size of x. `source` is the input or layer that a value
  // stems from, and `statistic` says whether it is a reduction of that, or 1 over one.
  enum class Statistic : uint8_t { kNo, kYes, kInverse };
  const Value* source = nullptr;
  Statistic statistic = Statistic::kNo;
};

// Of a value that has been divided by its own norm.
Range Normalized();

// Each element is one of `a` or one of `b`.
Range Either(const Range& a, const Range& b);
Range Sum(const Range& a, const Range& b);
Range Negated(Range a);
Range Product(const Range& a, const Range& b);
Range Quotient(const Range& a, const Range& b);
Range Power(const Range& base, double exponent);
Range Exponential(const Range& a);
// Either bound may be infinite.
Range Clamped(Range a, double low, double high);

}  // namespace onnxedit

#endif  // ONNXEDIT_PRECISION_RANGE_H_
