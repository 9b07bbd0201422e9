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

// float32 to float16, where that is known to be safe for inputs and layer results of ordinary size.
// These stay float32, between Casts: indices and sizes, what may overflow (masks, Exp, sums, norms)
// or underflow (epsilons, divisors), QDQ groups, unknown and vendor ops, and function bodies.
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
