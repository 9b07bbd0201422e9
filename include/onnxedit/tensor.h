#ifndef ONNXEDIT_TENSOR_H_
#define ONNXEDIT_TENSOR_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"
#include "onnxedit/element_type.h"

namespace onnxedit {

class Blob;

using Dims = std::vector<int64_t>;

// Holds any element of any real type exactly, int64 and uint64 included.
using Number = long double;

// Nothing for negative dims, or more elements than any file could hold.
std::optional<int64_t> ElementCount(std::span<const int64_t> dims);

// The position of element `index`, in row-major order.
Dims PositionOf(int64_t index, const Dims& dims);

// "float32[1,3]"; "float32" for a scalar.
std::string FormatTensorType(ElementType type, std::span<const int64_t> dims);

// An immutable array. Copies share their bytes, which stay valid for as long as any copy lives,
// whatever happens to the model that they came from. Thread-safe.
class Tensor {
 public:
  // An empty float32 vector.
  Tensor();

  // Tensor::Of<float>({2, 2}, {1, 2, 3, 4}). Fails unless the values fill the dims.
  template <typename T>
  static absl::StatusOr<Tensor> Of(Dims dims, const std::vector<T>& values) {
    if constexpr (std::is_same_v<T, std::string>) {
      return FromStrings(std::move(dims), values);
    } else if constexpr (std::is_same_v<T, bool>) {
      return FromBytes(kElementTypeOf<T>, std::move(dims), {values.begin(), values.end()});
    } else {
      return FromBytes(kElementTypeOf<T>, std::move(dims),
                       {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)});
    }
  }
  template <typename T>
    requires std::is_arithmetic_v<T>
  static Tensor Scalar(T value) {
    return *Of<T>({}, {value});
  }
  template <typename T>
    requires std::is_arithmetic_v<T>
  static Tensor Vector(const std::vector<T>& values) {
    return *Of<T>({std::ssize(values)}, values);
  }

  // `bytes` are laid out as ONNX's raw_data.
  static absl::StatusOr<Tensor> FromBytes(ElementType type, Dims dims, std::string bytes);
  // Without a copy; `owner` keeps `bytes` alive and unchanged.
  static absl::StatusOr<Tensor> Borrow(ElementType type, Dims dims, std::string_view bytes,
                                       std::shared_ptr<const void> owner);
  static absl::StatusOr<Tensor> FromStrings(Dims dims, std::vector<std::string> strings);
  // Converts as Cast does. A complex element takes two numbers.
  static absl::StatusOr<Tensor> FromNumbers(ElementType type, Dims dims,
                                            std::span<const Number> numbers);
  // From any of the payload fields. Model::Read handles tensors that lie in a file.
  static absl::StatusOr<Tensor> FromProto(const onnx::TensorProto& proto);
  // `6`, `-inf`, `[1, 2, 3]`, `[[1,2],[3,4]]`, `true`, `1+2j`, `["a", "b"]`.
  static absl::StatusOr<Tensor> Parse(std::string_view literal, ElementType type);

  ElementType type() const { return type_; }
  const Dims& dims() const { return dims_; }
  // The number of elements.
  int64_t size() const { return size_; }
  // As ONNX's raw_data; empty for strings.
  std::string_view bytes() const;
  std::span<const std::string> strings() const;

  // Fails unless T is the element type. The span lives as long as the tensor's bytes.
  template <typename T>
  absl::StatusOr<std::span<const T>> View() const& {
    if (kElementTypeOf<T> != type_) return WrongView(kElementTypeOf<T>);
    if constexpr (std::is_same_v<T, std::string>) {
      return strings();
    } else {
      return std::span(reinterpret_cast<const T*>(bytes().data()), bytes().size() / sizeof(T));
    }
  }
  template <typename T>
  void View() const&& = delete;

  // An element in row-major order; of a complex one, the real part. Not for strings.
  Number At(int64_t index) const;
  // Every element, converted as by static_cast. Not for strings.
  template <typename T>
  std::vector<T> ToVector() const {
    std::vector<T> values(size_);
    for (int64_t i = 0; i < size_; ++i) values[i] = static_cast<T>(At(i));
    return values;
  }

  // Floats round to the nearest value. Overflow, or a fraction for an integer, is an error.
  absl::StatusOr<Tensor> Cast(ElementType type) const;
  absl::StatusOr<Tensor> Reshape(Dims dims) const;
  // This tensor's only element, repeated.
  absl::StatusOr<Tensor> Fill(Dims dims) const;

  // The payload goes to raw_data, or string_data.
  onnx::TensorProto ToProto(std::string_view name = "") const;
  // Nested lists that Parse reads back; past `limit` elements, the first ones and "...".
  std::string ToString(int64_t limit = 16) const;
  std::string ElementToString(int64_t index) const;

  // The same type, dims and bits.
  bool operator==(const Tensor& other) const;

  // For the library's own use: bytes that may lie in a file.
  static absl::StatusOr<Tensor> FromBlob(ElementType type, Dims dims, const Blob& blob);
  const Blob& blob() const { return *blob_; }

 private:
  absl::Status WrongView(ElementType wanted) const;

  ElementType type_ = onnx::TensorProto::FLOAT;
  Dims dims_ = {0};
  int64_t size_ = 0;
  std::shared_ptr<const Blob> blob_;
  std::shared_ptr<const std::vector<std::string>> strings_;
};

// Tensors by name, in an order that matters.
struct NamedTensors : std::vector<std::pair<std::string, Tensor>> {
  using vector::vector;
  // Null if there is none.
  const Tensor* Find(std::string_view name) const {
    for (const auto& entry : *this) {
      if (entry.first == name) return &entry.second;
    }
    return nullptr;
  }
};

// Reads a .npy file, a serialised TensorProto (.pb), or raw bytes (.bin, .raw). Only raw bytes
// need `type` and `dims`, which say how to take them.
absl::StatusOr<Tensor> ReadTensorFile(const std::filesystem::path& path, ElementType type = 0,
                                      const Dims& dims = {});

// Writes one of those, by the extension. In .npy, types that NumPy lacks widen to float32, int8
// or uint8.
absl::Status WriteTensorFile(const std::filesystem::path& path, const Tensor& tensor,
                             std::string_view name = "");

// Summarises numbers, in as many pieces as the caller likes.
struct TensorStats {
  void Add(const Tensor& tensor);
  double mean() const { return sum / static_cast<double>(finite); }

  // Over the finite values; NaN if there are none.
  double min = std::numeric_limits<double>::quiet_NaN();
  double max = std::numeric_limits<double>::quiet_NaN();
  double sum = 0;
  int64_t finite = 0;
  int64_t nans = 0;
  int64_t infinities = 0;
};

}  // namespace onnxedit

#endif  // ONNXEDIT_TENSOR_H_
