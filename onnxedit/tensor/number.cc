#include "onnxedit/tensor/number.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "onnxedit/base/errors.h"

namespace onnxedit {
namespace {

static_assert(std::endian::native == std::endian::little, "ONNX stores tensors little-endian");
static_assert(std::numeric_limits<Number>::digits >= 64, "Number must hold every int64");

using Proto = onnx::TensorProto;
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// A float of 16 bits or fewer, as laid out in ONNX's float8 and float4 documents.
struct SmallFloat {
  int mantissa_bits;
  int bias;
  uint32_t sign;
  uint32_t largest;  // The bits of the largest finite value.
  std::optional<uint32_t> infinity;
  std::optional<uint32_t> nan;  // Equal to `sign` in the types that have no negative zero.

  double Decode(uint32_t bits) const {
    const uint32_t magnitude = bits & ~sign;
    const double direction = (bits & sign) != 0 ? -1 : 1;
    if (magnitude == infinity) return direction * kInfinity;
    if (magnitude > largest || bits == nan) return kNan;
    const int exponent = static_cast<int>(magnitude >> mantissa_bits);
    const uint32_t unit = 1U << mantissa_bits;
    const uint32_t mantissa = (magnitude % unit) + (exponent == 0 ? 0 : unit);
    const auto scale = static_cast<uint64_t>(std::max(exponent, 1) - bias - mantissa_bits + 1023);
    return direction * mantissa * std::bit_cast<double>(scale << 52);
  }

  std::optional<uint32_t> Encode(double value) const {
    if (std::isnan(value)) return nan;
    const uint32_t direction = std::signbit(value) ? sign : 0;
    if (std::isinf(value)) return infinity ? std::optional(*infinity | direction) : std::nullopt;
    const int exponent = std::max(std::ilogb(value), 1 - bias);
    const double mantissa = std::nearbyint(std::ldexp(std::abs(value), mantissa_bits - exponent));
    // A mantissa that rounds up to the next power of two carries into the exponent by itself.
    const auto magnitude = (static_cast<uint32_t>(exponent + bias - 1) << mantissa_bits) +
                           static_cast<uint32_t>(mantissa);
    if (magnitude > largest) return std::nullopt;
    return magnitude == 0 && nan == sign ? 0 : magnitude | direction;
  }
};

constexpr SmallFloat LayoutOf(ElementType type) {
  switch (type) {
    case Proto::FLOAT16:
      return {10, 15, 0x8000, 0x7BFF, 0x7C00, 0x7E00};
    case Proto::BFLOAT16:
      return {7, 127, 0x8000, 0x7F7F, 0x7F80, 0x7FC0};
    case Proto::FLOAT8E4M3FN:
      return {3, 7, 0x80, 0x7E, std::nullopt, 0x7F};
    case Proto::FLOAT8E4M3FNUZ:
      return {3, 8, 0x80, 0x7F, std::nullopt, 0x80};
    case Proto::FLOAT8E5M2:
      return {2, 15, 0x80, 0x7B, 0x7C, 0x7E};
    case Proto::FLOAT8E5M2FNUZ:
      return {2, 16, 0x80, 0x7F, std::nullopt, 0x80};
    default:  // FLOAT4E2M1
      return {1, 1, 0x8, 0x7, std::nullopt, std::nullopt};
  }
}

// FLOAT8E8M0 is a bare exponent: no sign and no zero.
double DecodePowerOfTwo(uint64_t bits) {
  return bits == 0xFF ? kNan : std::ldexp(1.0, static_cast<int>(bits) - 127);
}

std::optional<uint64_t> EncodePowerOfTwo(double value) {
  if (std::isnan(value)) return 0xFF;
  if (value <= 0 || std::isinf(value)) return std::nullopt;
  int exponent = std::ilogb(value);
  if (std::ldexp(value, -exponent) >= 1.5) ++exponent;
  if (std::abs(exponent) > 127) return std::nullopt;
  return exponent + 127;
}

uint64_t LoadBits(int bits, const char* data, int64_t index) {
  if (bits < 8) {
    const auto byte = static_cast<uint8_t>(data[index * bits / 8]);
    return (byte >> (index * bits % 8)) & ((1U << bits) - 1);
  }
  uint64_t result = 0;
  std::memcpy(&result, data + (index * (bits / 8)), bits / 8);
  return result;
}

std::optional<uint64_t> Encode(ElementType type, Number value) {
  const int bits = BitsOf(type);
  if (!IsFloat(type)) {
    const bool is_signed = KindOf(type) == ElementKind::kSigned;
    const Number end = type == Proto::BOOL ? 2 : std::ldexp(1.0L, is_signed ? bits - 1 : bits);
    if (value != std::trunc(value) || value >= end || value < (is_signed ? -end : 0)) return {};
    return is_signed ? static_cast<uint64_t>(static_cast<int64_t>(value))
                     : static_cast<uint64_t>(value);
  }
  if (type == Proto::DOUBLE) return std::bit_cast<uint64_t>(static_cast<double>(value));
  if (type == kElementTypeOf<Float8E8M0>) return EncodePowerOfTwo(static_cast<double>(value));
  if (type != Proto::FLOAT) return LayoutOf(type).Encode(static_cast<double>(value));
  const auto single = static_cast<float>(value);
  if (std::isinf(single) && !std::isinf(value)) return std::nullopt;
  return std::bit_cast<uint32_t>(single);
}

template <typename T, typename Convert>
void LoadEach(const char* data, int64_t first, std::span<double> out, Convert convert) {
  const T* in = reinterpret_cast<const T*>(data) + first;
  std::transform(in, in + out.size(), out.begin(), convert);
}

template <typename T>
std::string Shortest(T value) {
  std::array<char, 64> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

}  // namespace

ElementType PartType(ElementType type) {
  if (type == Proto::COMPLEX64) return Proto::FLOAT;
  return type == Proto::COMPLEX128 ? Proto::DOUBLE : type;
}

Number LoadNumber(ElementType type, const char* data, int64_t index) {
  const int bits = BitsOf(type);
  const uint64_t raw = LoadBits(bits, data, index);
  if (KindOf(type) == ElementKind::kSigned) {
    return static_cast<int64_t>(raw << (64 - bits)) >> (64 - bits);
  }
  if (type == Proto::BOOL) return raw != 0 ? 1 : 0;
  if (!IsFloat(type)) return raw;
  if (type == Proto::FLOAT) return std::bit_cast<float>(static_cast<uint32_t>(raw));
  if (type == Proto::DOUBLE) return std::bit_cast<double>(raw);
  return type == kElementTypeOf<Float8E8M0> ? DecodePowerOfTwo(raw) : LayoutOf(type).Decode(raw);
}

static void LoadDoubles(ElementType type, const char* data, int64_t first, std::span<double> out) {
  const auto widen = [](auto value) { return static_cast<double>(value); };
  const auto decode = [layout = LayoutOf(type)](uint16_t bits) { return layout.Decode(bits); };
  switch (type) {
    case Proto::FLOAT:
      return LoadEach<float>(data, first, out, widen);
    case Proto::DOUBLE:
      return LoadEach<double>(data, first, out, widen);
    case Proto::INT8:
      return LoadEach<int8_t>(data, first, out, widen);
    case Proto::UINT8:
      return LoadEach<uint8_t>(data, first, out, widen);
    case Proto::FLOAT16:
    case Proto::BFLOAT16:
      return LoadEach<uint16_t>(data, first, out, decode);
    default:
      for (double& value : out) value = widen(LoadNumber(type, data, first++));
  }
}

DoubleRuns::DoubleRuns(const Tensor& tensor)
    : tensor_(tensor), total_(tensor.size() * (PartType(tensor.type()) == tensor.type() ? 1 : 2)) {}

std::span<const double> DoubleRuns::Next() {
  buffer_.resize(std::min<int64_t>(total_ - next_, 2048));
  LoadDoubles(PartType(tensor_.type()), tensor_.bytes().data(), next_, buffer_);
  next_ += std::ssize(buffer_);
  return buffer_;
}

absl::Status StoreNumber(ElementType type, Number value, char* data, int64_t index) {
  const std::optional<uint64_t> raw = Encode(type, value);
  if (!raw) {
    const bool whole = value == std::trunc(value) && std::abs(value) < 0x1p63L;
    return Invalid(FormatNumber(whole ? Proto::INT64 : Proto::DOUBLE, value), " does not fit in ",
                   ElementTypeName(type));
  }
  if (const int bits = BitsOf(type); bits < 8) {
    char& byte = data[index * bits / 8];
    byte = static_cast<char>(byte | ((*raw & ((1U << bits) - 1)) << (index * bits % 8)));
  } else {
    std::memcpy(data + (index * (bits / 8)), &*raw, bits / 8);
  }
  return absl::OkStatus();
}

double LargestFloat(ElementType type) {
  if (type == Proto::DOUBLE) return std::numeric_limits<double>::max();
  if (type == Proto::FLOAT) return std::numeric_limits<float>::max();
  if (type == kElementTypeOf<Float8E8M0>) return DecodePowerOfTwo(0xFE);
  return LayoutOf(type).Decode(LayoutOf(type).largest);
}

std::string FormatNumber(ElementType type, Number value) {
  if (std::isnan(value)) return "nan";
  if (type == Proto::BOOL) return value != 0 ? "true" : "false";
  if (type == Proto::DOUBLE) return Shortest(static_cast<double>(value));
  if (IsFloat(type)) return Shortest(static_cast<float>(value));
  return value < 0 ? Shortest(static_cast<int64_t>(value)) : Shortest(static_cast<uint64_t>(value));
}

std::optional<Number> ParseNumber(std::string_view text) {
  if (absl::EqualsIgnoreCase(text, "true")) return 1;
  if (absl::EqualsIgnoreCase(text, "false")) return 0;
  if (int64_t whole = 0; absl::SimpleAtoi(text, &whole) && whole != 0) return whole;
  if (uint64_t whole = 0; absl::SimpleAtoi(text, &whole)) return whole;
  double real = 0;
  if (!absl::SimpleAtod(text, &real)) return std::nullopt;
  // SimpleAtod turns overflow into infinity.
  if (std::isinf(real) && !absl::StrContainsIgnoreCase(text, "inf")) return std::nullopt;
  // A double would round a large integer, which must be exact or refused.
  if (Number exact = 0;
      std::abs(real) >= 0x1p53 && std::abs(real) <= 0x1p64 &&
      std::from_chars(text.data(), text.data() + text.size(), exact).ec == std::errc()) {
    return exact;
  }
  return real;
}

}  // namespace onnxedit
