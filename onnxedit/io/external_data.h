// The tensors of a model that lie in data files.
#ifndef ONNXEDIT_IO_EXTERNAL_DATA_H_
#define ONNXEDIT_IO_EXTERNAL_DATA_H_

#include <cstdint>
#include <string_view>

#include "onnx/onnx_pb.h"
#include "onnxedit/model/model_state.h"

namespace onnxedit {

// Opens the data files, lists them in `source`, and turns each external tensor into a placeholder.
// What goes wrong is left in Payload::fault and DataFile::fault.
void OpenExternalData(onnx::ModelProto& model, WeightStore& weights, Source& source);

// Empty if there is none.
std::string_view LocationOf(const Payload& payload);

void SetExternal(onnx::TensorProto& tensor, std::string_view location, uint64_t offset,
                 uint64_t length);

}  // namespace onnxedit

#endif  // ONNXEDIT_IO_EXTERNAL_DATA_H_
