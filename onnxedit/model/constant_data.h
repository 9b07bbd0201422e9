#ifndef ONNXEDIT_MODEL_CONSTANT_DATA_H_
#define ONNXEDIT_MODEL_CONSTANT_DATA_H_

#include "absl/status/statusor.h"
#include "onnxedit/base/blob.h"
#include "onnxedit/model.h"

namespace onnxedit {

// The value of a Constant node's attribute, in any of its spellings.
TensorHeader HeaderOfAttribute(const onnx::AttributeProto& attribute);
absl::StatusOr<Tensor> ReadAttribute(const Model& model, const onnx::AttributeProto& attribute);

// The constant's raw bytes, left in their file if that is how they lie there.
absl::StatusOr<Blob> BytesOf(const Model& model, const Value& constant);

}  // namespace onnxedit

#endif  // ONNXEDIT_MODEL_CONSTANT_DATA_H_
