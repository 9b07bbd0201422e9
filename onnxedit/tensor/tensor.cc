#include "onnxedit/tensor.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#include "absl/strings/str_join.h"
#include "onnxedit/base/blob.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/tensor/number.h"
#include "onnxedit/tensor/payload.h"

namespace onnxedit {
namespace {

using Proto = onnx::TensorProto;

int PartsOf(ElementType type) { return KindOf(type) == ElementKind::kComplex ? 2 : 1; }

absl::Status CheckRawSize(ElementType type, const Dims& dims, uint64_t size) {
  if (RawSize(type, dims) == size) return absl::OkStatus();
  Proto header;
  header.set_data_type(type);
  header.mutable_dims()->Assign(dims.begin(), dims.end());
  return CheckPayloadSize(header, Proto::kRawDataFieldNumber, size);
}

template <typename Visit>
void ForEachRun(const Tensor& tensor, Visit visit) {
  for (DoubleRuns runs(tensor); !runs.done();) visit(runs.Next());
}

// Builds a numeric tensor from `number_at(part)`.
template <typename NumberAt>
absl::StatusOr<Tensor> Generate(ElementType type, Dims dims, NumberAt number_at) {
  const std::optional<uint64_t> size = RawSize(type, dims);
  if (!size) return Invalid("cannot make a ", FormatTensorType(type, dims), " tensor from numbers");
  std::string bytes(*size, '\0');
  const int64_t parts = ElementCount(dims).value_or(0) * PartsOf(type);
  for (int64_t i = 0; i < parts; ++i) {
    ABSL_RETURN_IF_ERROR(StoreNumber(PartType(type), number_at(i), bytes.data(), i));
  }
  return Tensor::FromBytes(type, std::move(dims), std::move(bytes));
}

struct Extent {
  void Take(const Extent& other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
    sum += other.sum;
  }

  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  double sum = 0;  // Not finite if any value is not.
};

// In lanes that do not wait for each other.
Extent ExtentOf(std::span<const double> values) {
  std::array<Extent, 4> lanes;
  size_t i = 0;
  for (; i + lanes.size() <= values.size(); i += lanes.size()) {
#pragma GCC unroll 4
    for (size_t k = 0; k < lanes.size(); ++k)
      lanes[k].Take({values[i + k], values[i + k], values[i + k]});
  }
  Extent all;
  for (const double value : values.subspan(i)) all.Take({value, value, value});
  for (const Extent& lane : lanes) all.Take(lane);
  return all;
}

}  // namespace

std::optional<int64_t> ElementCount(std::span<const int64_t> dims) {
  constexpr int64_t kMost = int64_t{1} << 55;  // Times 128 bits still fits.
  if (std::ranges::any_of(dims, [](int64_t dim) { return dim < 0; })) return std::nullopt;
  if (std::ranges::count(dims, 0) > 0) return 0;
  int64_t count = 1;
  for (const int64_t dim : dims) {
    if (dim > kMost / count) return std::nullopt;
    count *= dim;
  }
  return count;
}

Dims PositionOf(int64_t index, const Dims& dims) {
  Dims position(dims.size());
  for (size_t axis = dims.size(); axis-- > 0 && dims[axis] > 0; index /= dims[axis])
    position[axis] = index % dims[axis];
  return position;
}

std::string FormatTensorType(ElementType type, std::span<const int64_t> dims) {
  if (dims.empty()) return ElementTypeName(type);
  return absl::StrCat(ElementTypeName(type), "[", absl::StrJoin(dims, ","), "]");
}

Tensor::Tensor() {
  static const auto* const kNoBytes = new std::shared_ptr(std::make_shared<const Blob>());
  blob_ = *kNoBytes;
}

absl::StatusOr<Tensor> Tensor::FromBlob(ElementType type, Dims dims, const Blob& blob) {
  ABSL_RETURN_IF_ERROR(CheckRawSize(type, dims, blob.size()));
  ABSL_ASSIGN_OR_RETURN(Blob loaded, blob.Load(std::max(BitsOf(PartType(type)) / 8, 1)));
  Tensor tensor;
  tensor.type_ = type;
  tensor.size_ = ElementCount(dims).value_or(0);
  tensor.dims_ = std::move(dims);
  tensor.blob_ = std::make_shared<const Blob>(std::move(loaded));
  return tensor;
}

absl::StatusOr<Tensor> Tensor::FromBytes(ElementType type, Dims dims, std::string bytes) {
  return FromBlob(type, std::move(dims), Blob(std::move(bytes)));
}

absl::StatusOr<Tensor> Tensor::Borrow(ElementType type, Dims dims, std::string_view bytes,
                                      std::shared_ptr<const void> owner) {
  return FromBlob(type, std::move(dims), Blob(bytes, std::move(owner)));
}

absl::StatusOr<Tensor> Tensor::FromStrings(Dims dims, std::vector<std::string> strings) {
  Tensor tensor;
  tensor.type_ = Proto::STRING;
  tensor.size_ = std::ssize(strings);
  tensor.dims_ = {tensor.size_};
  tensor.strings_ = std::make_shared<const std::vector<std::string>>(std::move(strings));
  return tensor.Reshape(std::move(dims));
}

absl::StatusOr<Tensor> Tensor::FromNumbers(ElementType type, Dims dims,
                                           std::span<const Number> numbers) {
  if (ElementCount(dims).value_or(-1) * PartsOf(type) != std::ssize(numbers)) {
    return Invalid(Count(std::ssize(numbers), "number"), " cannot fill ",
                   FormatTensorType(type, dims));
  }
  return Generate(type, std::move(dims), [&](int64_t i) { return numbers[i]; });
}

std::string_view Tensor::bytes() const { return blob_->view(); }

std::span<const std::string> Tensor::strings() const {
  return strings_ ? *strings_ : std::span<const std::string>();
}

absl::Status Tensor::WrongView(ElementType wanted) const {
  return Invalid("the tensor holds ", ElementTypeName(type_), ", not ", ElementTypeName(wanted),
                 "; Cast converts it");
}

Number Tensor::At(int64_t index) const {
  return LoadNumber(PartType(type_), bytes().data(), index * PartsOf(type_));
}

absl::StatusOr<Tensor> Tensor::Cast(ElementType type) const {
  if (type == type_) return *this;
  if (type == Proto::STRING || type_ == Proto::STRING || PartsOf(type_) > PartsOf(type)) {
    return Invalid(ElementTypeName(type_), " does not convert to ", ElementTypeName(type));
  }
  if (type == Proto::FLOAT && IsFloat(type_)) {
    // The usual case: NumPy's float64 for a model's float32.
    std::string narrow(size_ * sizeof(float), '\0');
    auto* out = reinterpret_cast<float*>(narrow.data());
    bool fits = true;
    ForEachRun(*this, [&](std::span<const double> values) {
      for (const double value : values) {
        *out = static_cast<float>(value);
        fits &= !std::isinf(*out++) || std::isinf(value);
      }
    });
    if (fits) return FromBytes(type, dims_, std::move(narrow));
  }
  const bool adds_imaginary = PartsOf(type) > PartsOf(type_);
  return Generate(type, dims_, [&](int64_t i) -> Number {
    if (adds_imaginary) return i % 2 == 0 ? At(i / 2) : 0;
    return LoadNumber(PartType(type_), bytes().data(), i);
  });
}

absl::StatusOr<Tensor> Tensor::Reshape(Dims dims) const {
  if (ElementCount(dims) != size_) {
    return Invalid(Count(size_, "element"), " cannot fill ", FormatTensorType(type_, dims));
  }
  Tensor result = *this;
  result.dims_ = std::move(dims);
  return result;
}

absl::StatusOr<Tensor> Tensor::Fill(Dims dims) const {
  const std::optional<int64_t> count = ElementCount(dims);
  if (size_ != 1 || !count) return Reshape(std::move(dims));
  if (type_ == Proto::STRING) {
    return FromStrings(std::move(dims), std::vector(*count, strings_->front()));
  }
  if (BitsOf(type_) < 8) return Generate(type_, std::move(dims), [&](int64_t) { return At(0); });
  std::string filled(*count * bytes().size(), '\0');
  for (size_t done = bytes().copy(filled.data(), filled.size()); done < filled.size(); done *= 2) {
    std::memcpy(&filled[done], filled.data(), std::min(done, filled.size() - done));
  }
  return FromBytes(type_, std::move(dims), std::move(filled));
}

bool Tensor::operator==(const Tensor& other) const {
  return type_ == other.type_ && dims_ == other.dims_ && bytes() == other.bytes() &&
         std::ranges::equal(strings(), other.strings());
}

void TensorStats::Add(const Tensor& tensor) {
  if (tensor.type() == Proto::STRING) return;
  double low = finite > 0 ? min : HUGE_VAL;
  double high = finite > 0 ? max : -HUGE_VAL;
  ForEachRun(tensor, [&](std::span<const double> values) {
    if (const Extent all = ExtentOf(values); std::isfinite(all.sum)) {
      low = std::min(low, all.low);
      high = std::max(high, all.high);
      sum += all.sum;
      finite += std::ssize(values);
      return;
    }
    double subtotal = 0;
    for (const double value : values) {
      if (std::isfinite(value)) {
        low = std::min(low, value);
        high = std::max(high, value);
        subtotal += value;
        ++finite;
      } else {
        ++(std::isnan(value) ? nans : infinities);
      }
    }
    sum += subtotal;
  });
  if (finite > 0) {
    min = low;
    max = high;
  }
}

}  // namespace onnxedit
