// Tensors in files of their own.
#include <limits>
#include <string>

#include "absl/strings/ascii.h"
#include "onnxedit/base/blob.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/output_file.h"
#include "onnxedit/base/text.h"
#include "onnxedit/tensor.h"
#include "onnxedit/tensor/npy.h"

namespace onnxedit {
namespace {

enum class Format : uint8_t { kNpy, kProto, kRaw };

absl::StatusOr<Format> FormatOf(const std::filesystem::path& path) {
  const std::string extension = absl::AsciiStrToLower(path.extension().native());
  if (extension == ".npy") return Format::kNpy;
  if (extension == ".pb") return Format::kProto;
  if (extension == ".bin" || extension == ".raw") return Format::kRaw;
  return Invalid(Quote(path.native()),
                 " must end in .npy, .pb (a TensorProto) or .bin (raw bytes)");
}

absl::StatusOr<Tensor> ReadProto(const Blob& file) {
  ABSL_ASSIGN_OR_RETURN(const Blob bytes, file.Load());
  onnx::TensorProto proto;
  if (bytes.size() > std::numeric_limits<int>::max() ||
      !proto.ParseFromArray(bytes.view().data(), static_cast<int>(bytes.size())) ||
      KindOf(proto.data_type()) == ElementKind::kUnknown) {
    return Invalid("it is not a serialised TensorProto");
  }
  return Tensor::FromProto(proto);
}

}  // namespace

absl::StatusOr<Tensor> ReadTensorFile(const std::filesystem::path& path, ElementType type,
                                      const Dims& dims) {
  ABSL_ASSIGN_OR_RETURN(const Blob file, OpenBlob(path));
  ABSL_ASSIGN_OR_RETURN(const Format format, FormatOf(path));
  const auto read = [&]() -> absl::StatusOr<Tensor> {
    if (format == Format::kNpy) return ReadNpy(file);
    if (format == Format::kProto) return ReadProto(file);
    if (type == onnx::TensorProto::UNDEFINED) return Invalid("raw bytes need an element type");
    return Tensor::FromBlob(type, dims, file);
  };
  absl::StatusOr<Tensor> tensor = read();
  if (tensor.ok()) return tensor;
  return WithContext(absl::StrCat("cannot read ", Quote(path.native())), tensor.status());
}

absl::Status WriteTensorFile(const std::filesystem::path& path, const Tensor& tensor,
                             std::string_view name) {
  ABSL_ASSIGN_OR_RETURN(const Format format, FormatOf(path));
  if (format == Format::kNpy) return WriteNpy(path, tensor);
  if (format == Format::kRaw) {
    if (tensor.type() == onnx::TensorProto::STRING) {
      return Invalid("strings have no raw form; write a .npy or .pb file");
    }
    return WriteFile(path, {tensor.blob()});
  }
  std::string bytes;
  if (tensor.bytes().size() >= std::numeric_limits<int>::max() ||
      !tensor.ToProto(name).SerializeToString(&bytes)) {
    return Invalid("a .pb file holds at most 2 GiB; write a .npy or .bin file");
  }
  return WriteFile(path, {Blob(std::move(bytes))});
}

}  // namespace onnxedit
