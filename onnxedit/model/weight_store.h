#ifndef ONNXEDIT_MODEL_WEIGHT_STORE_H_
#define ONNXEDIT_MODEL_WEIGHT_STORE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"
#include "onnxedit/base/blob.h"
#include "onnxedit/tensor.h"

namespace onnxedit {

// Payloads of this many bytes or more stay out of the proto.
inline constexpr uint64_t kLargePayload = 1024;

// The bytes behind a placeholder, and how the tensor held them.
struct Payload {
  Blob blob;
  // `blob` is this TensorProto field as it is on the wire.
  int field = onnx::TensorProto::kRawDataFieldNumber;
  bool spelled_default_location = false;
  // Made by an edit, and so with no place of its own yet.
  bool is_new = false;
  // The tensor's own external_data; empty if it was embedded.
  std::vector<onnx::StringStringEntryProto> external;
  // Why the data file cannot be read.
  absl::Status fault;
  // Holds the bytes taken from a caller's proto, so that they can be given back.
  std::shared_ptr<onnx::TensorProto> adopted;
};

// Holds large payloads for a model. In the proto each leaves a placeholder: an external tensor
// whose location is "#" and a key. Keys start at a random number, so that neither a file nor
// another model's proto can name one by accident.
class WeightStore {
 public:
  // Gives the fields that, merged into a tensor without a payload, make it the placeholder.
  onnx::TensorProto Add(Payload payload);
  // Sets the payload of `proto`, which has none. Large ones are shared with `tensor`, or go to a
  // scratch file once much is held in memory.
  absl::Status Put(const Tensor& tensor, onnx::TensorProto& proto);
  absl::Status Put(ElementType type, const Dims& dims, const Blob& bytes, onnx::TensorProto& proto);
  // Moves a large payload out of `proto`, without copying it.
  void Adopt(onnx::TensorProto& proto);
  // Makes the other store's placeholders work here too.
  void Include(const WeightStore& other);

  // Null unless `proto` is a placeholder.
  const Payload* Find(const onnx::TensorProto& proto) const;

  // These take any tensor of the model, placeholder or not.
  absl::StatusOr<Tensor> Read(const onnx::TensorProto& proto) const;
  // The bytes as raw_data, left in their file where that is their layout.
  absl::StatusOr<Blob> RawBytes(const onnx::TensorProto& proto) const;
  // Fails if the data is missing or does not match the dims.
  absl::Status CheckSize(const onnx::TensorProto& proto) const;
  // Puts a copy of the payload back.
  absl::Status Inline(onnx::TensorProto& proto) const;
  // Moves the payloads back into `model`; copies those that are shared.
  absl::Status Release(onnx::ModelProto& model) &&;

  // Frees the memory of payloads that `model` no longer refers to.
  void Sweep(const onnx::ModelProto& model);

 private:
  absl::flat_hash_map<uint64_t, std::shared_ptr<const Payload>> payloads_;
  uint64_t bytes_in_memory_ = 0;  // Of those that Put added.
};

// Turns a placeholder into the tensor it was, less the payload.
void RestoreHeader(const Payload& payload, onnx::TensorProto& proto);

// Visits every tensor, wherever it sits.
void ForEachTensor(onnx::ModelProto& model, absl::FunctionRef<void(onnx::TensorProto&)> visit);
void ForEachTensor(onnx::NodeProto& node, absl::FunctionRef<void(onnx::TensorProto&)> visit);
template <typename Message>
void ForEachTensor(const Message& message,
                   absl::FunctionRef<void(const onnx::TensorProto&)> visit) {
  ForEachTensor(const_cast<Message&>(message), [&](onnx::TensorProto& tensor) { visit(tensor); });
}

}  // namespace onnxedit

#endif  // ONNXEDIT_MODEL_WEIGHT_STORE_H_
