#ifndef ONNXEDIT_MODEL_CONSTANT_DATA_H_
#define ONNXEDIT_MODEL_CONSTANT_DATA_H_

#include "absl/status/statusor.h"
#include "onnxedit/model.h"

namespace onnxedit {

// The value of a Constant node's attribute, in any of its spellings.
TensorHeader HeaderOfAttribute(const onnx::AttributeProto& attribute);
absl::StatusOr<Tensor> ReadAttribute(const Model& model, const onnx::AttributeProto& attribute);

}  // namespace onnxedit

#endif  // ONNXEDIT_MODEL_CONSTANT_DATA_H_
