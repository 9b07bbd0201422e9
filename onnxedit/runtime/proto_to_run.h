#ifndef ONNXEDIT_RUNTIME_PROTO_TO_RUN_H_
#define ONNXEDIT_RUNTIME_PROTO_TO_RUN_H_

#include <string>
#include <vector>

#include "onnxedit/model.h"

namespace onnxedit {

// What a Session for the values with these names runs; for none, the whole model. Refuses what
// would crash the runtime.
absl::StatusOr<onnx::ModelProto> ProtoToRun(const Model& model,
                                            const std::vector<std::string>& names);

}  // namespace onnxedit

#endif  // ONNXEDIT_RUNTIME_PROTO_TO_RUN_H_
