// Single elements of any numeric type, in ONNX's raw little-endian layout.
#ifndef ONNXEDIT_TENSOR_NUMBER_H_
#define ONNXEDIT_TENSOR_NUMBER_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "onnxedit/element_type.h"
#include "onnxedit/tensor.h"

namespace onnxedit {

// The type of a complex number's two parts; any other type itself.
ElementType PartType(ElementType type);

// `type` is real or bool in all of these.
Number LoadNumber(ElementType type, const char* data, int64_t index);

// Floats round to the nearest, ties to even. Fails where the value would become another: on
// overflow, a fraction for an integer, an infinity or NaN that the type lacks. Packed elements
// must start out as zero bits.
absl::Status StoreNumber(ElementType type, Number value, char* data, int64_t index);

// A numeric tensor's elements as doubles, a few thousand at a time. A complex one gives two each.
class DoubleRuns {
 public:
  explicit DoubleRuns(const Tensor& tensor);
  bool done() const { return next_ == total_; }
  // Valid until the next call.
  std::span<const double> Next();

 private:
  const Tensor& tensor_;
  int64_t total_;
  int64_t next_ = 0;
  std::vector<double> buffer_;
};

// The largest finite value of a float type.
double LargestFloat(ElementType type);

// The shortest text that reads back as the same value of `type`.
std::string FormatNumber(ElementType type, Number value);

// Integers exactly, floats, inf, nan, true and false; in any locale.
std::optional<Number> ParseNumber(std::string_view text);

}  // namespace onnxedit

#endif  // ONNXEDIT_TENSOR_NUMBER_H_
