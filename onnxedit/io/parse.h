#ifndef ONNXEDIT_IO_PARSE_H_
#define ONNXEDIT_IO_PARSE_H_

#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"
#include "onnxedit/base/blob.h"
#include "onnxedit/model/weight_store.h"

namespace onnxedit {

// The first step of a load: the proto alone, with no index and no data file opened.
absl::StatusOr<onnx::ModelProto> ParseModel(const Blob& file, bool as_text, WeightStore& weights);

}  // namespace onnxedit

#endif  // ONNXEDIT_IO_PARSE_H_
