// How a TensorProto holds its elements.
#ifndef ONNXEDIT_TENSOR_PAYLOAD_H_
#define ONNXEDIT_TENSOR_PAYLOAD_H_

#include <cstdint>
#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"
#include "onnxedit/element_type.h"
#include "onnxedit/tensor.h"

namespace onnxedit {

inline Dims DimsOf(const onnx::TensorProto& proto) {
  return {proto.dims().begin(), proto.dims().end()};
}

// The size as raw_data. Nothing for strings, unknown types and impossible dims.
std::optional<uint64_t> RawSize(ElementType type, std::span<const int64_t> dims);
inline std::optional<uint64_t> RawSize(const onnx::TensorProto& proto) {
  return RawSize(proto.data_type(), {proto.dims().data(), proto.dims().data() + proto.dims_size()});
}

// The number of the field, other than raw_data, that ONNX assigns to `type`.
int TypedField(ElementType type);

// Whether that field's packed bytes are laid out as raw_data is.
bool HasRawLayout(int field);

// Fails unless `count` entries of `field` (bytes, for raw_data) fill the tensor's dims.
absl::Status CheckPayloadSize(const onnx::TensorProto& proto, int field, uint64_t count);
// The same for the payload that is in the message.
absl::Status CheckPayloadSize(const onnx::TensorProto& proto);

// Removes the payload, and any reference to one.
void ClearPayload(onnx::TensorProto& proto);

// Moves raw_data to the typed field.
absl::Status UseTypedField(onnx::TensorProto& proto);

}  // namespace onnxedit

#endif  // ONNXEDIT_TENSOR_PAYLOAD_H_
