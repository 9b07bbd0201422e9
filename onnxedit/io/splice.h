// Takes large payloads out of a serialised model on the way in, and puts them back on the way out.
// Only the messages on the way down to a tensor are split; protobuf parses and writes the rest.
#ifndef ONNXEDIT_IO_SPLICE_H_
#define ONNXEDIT_IO_SPLICE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"
#include "onnxedit/base/blob.h"
#include "onnxedit/base/output_file.h"
#include "onnxedit/model/weight_store.h"

namespace onnxedit {

// Protobuf's limit on a message, less the slack that its parser needs.
inline constexpr uint64_t kLargestMessage = (uint64_t{2} << 30) - 64;

// Bytes, with blobs to go between them.
struct Rope {
  struct Insert {
    size_t position;
    Blob blob;
  };

  uint64_t size() const { return bytes.size() + inserted_size; }
  absl::Status WriteTo(OutputFile& file) const;
  absl::StatusOr<std::string> Flatten() const;

  std::string bytes;
  std::vector<Insert> inserts;
  uint64_t inserted_size = 0;
};

// Parses a ModelProto, with placeholders from `weights` for its large payloads.
absl::StatusOr<onnx::ModelProto> ParseLazily(const Blob& source, WeightStore& weights);

// A payload to write into a tensor, as the field of that number.
struct Embedded {
  int field;
  Blob blob;
};
// May change the tensor. `movable` says whether ONNX's loaders find external data in its place.
using PlaceTensor = absl::FunctionRef<absl::StatusOr<std::optional<Embedded>>(
    onnx::TensorProto& tensor, bool movable)>;

// Serialises `structure` as protobuf would, with each tensor as `place` leaves it.
absl::StatusOr<Rope> Serialize(const onnx::ModelProto& structure, PlaceTensor place);

}  // namespace onnxedit

#endif  // ONNXEDIT_IO_SPLICE_H_
