// Changing a model's number formats. Part of onnxedit::runtime.
//
// New weights are computed from the old as they are read or saved, on all cores and in constant
// memory.
#ifndef ONNXEDIT_PRECISION_H_
#define ONNXEDIT_PRECISION_H_

#include "absl/status/statusor.h"
#include "onnxedit/model.h"
#include "onnxedit/transaction.h"

namespace onnxedit {

struct PrecisionOptions {
  // Converts the inputs and outputs too; otherwise they keep their types, through Casts.
  bool convert_io = false;
};

// float32 to float16. These stay float32, between Casts: what an op takes only so, arithmetic on
// sizes, functions, and the few nodes behind a constant that float16 cannot hold, such as an
// attention mask's -3.4e38 or an epsilon of 1e-12.
absl::StatusOr<EditReport> ConvertToFloat16(Model& model, const PrecisionOptions& options = {});
absl::StatusOr<EditReport> ConvertToFloat32(Model& model, const PrecisionOptions& options = {});

struct ConvertOptions {
  bool inline_functions = false;
  std::optional<int64_t> opset = {};
  bool float16 = false;
  bool float32 = false;
  bool convert_io = false;
  std::optional<int64_t> ir_version = {};
};

// Several conversions, of this header and of convert.h, in that order and in one transaction.
absl::StatusOr<EditReport> Convert(Model& model, const ConvertOptions& options);

// Stores the float32 weights of MatMul, Gemm and Gather in 8 bits, with a scale for each channel.
// Activations are quantised as the model runs. Raises the opset to 11 if it is lower.
absl::StatusOr<EditReport> Quantize(Model& model);

}  // namespace onnxedit

#endif  // ONNXEDIT_PRECISION_H_
