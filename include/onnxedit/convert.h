// Changing a model's versions and number formats.
#ifndef ONNXEDIT_CONVERT_H_
#define ONNXEDIT_CONVERT_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "onnxedit/model.h"
#include "onnxedit/transaction.h"

namespace onnxedit {

// Raises or lowers the standard domain's opset, in subgraphs and functions too, with ONNX's version
// converter. Nodes that need no change are not touched, and the IR version rises as far as the
// opset needs. A node that cannot be converted, or only to something else, is refused by name.
absl::StatusOr<EditReport> ConvertOpset(Model& model, int64_t opset);

// Refuses a version too old for what the model holds.
absl::StatusOr<EditReport> ConvertIrVersion(Model& model, int64_t version);

// Replaces each call of one of the model's functions by its body.
absl::StatusOr<EditReport> InlineFunctions(Model& model);

struct PrecisionOptions {
  // Converts the inputs and outputs too; otherwise they keep their types, through Casts.
  bool convert_io = false;
};

// float32 to float16. What an op takes only as float32 stays so, as does arithmetic on sizes. A
// constant beyond float16's range becomes a large finite value, not an infinity.
absl::StatusOr<EditReport> ConvertToFloat16(Model& model, const PrecisionOptions& options = {});
absl::StatusOr<EditReport> ConvertToFloat32(Model& model, const PrecisionOptions& options = {});

// Stores the float32 weights of MatMul, Gemm and Gather as int8, with a scale for each channel.
// Activations are quantised as the model runs. Raises the opset to 11 if it is lower.
absl::StatusOr<EditReport> Quantize(Model& model);

}  // namespace onnxedit

#endif  // ONNXEDIT_CONVERT_H_
