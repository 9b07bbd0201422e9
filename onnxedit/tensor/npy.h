// NumPy's .npy format, versions 1 to 3.
#ifndef ONNXEDIT_TENSOR_NPY_H_
#define ONNXEDIT_TENSOR_NPY_H_

#include <filesystem>

#include "absl/status/statusor.h"
#include "onnxedit/base/blob.h"
#include "onnxedit/tensor.h"

namespace onnxedit {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// Takes either byte order and Fortran order. Refuses pickled and structured arrays.
absl::StatusOr<Tensor> ReadNpy(const Blob& file);

absl::Status WriteNpy(const std::filesystem::path& path, const Tensor& tensor);

// The type in which NumPy can hold every value of `type`.
ElementType NumpyType(ElementType type);

}  // namespace onnxedit

#endif  // ONNXEDIT_TENSOR_NPY_H_
