// .pb files, as ONNX's test data has them.
#ifndef ONNXEDIT_RUNTIME_PROTO_FILES_H_
#define ONNXEDIT_RUNTIME_PROTO_FILES_H_

#include <filesystem>
#include <string>

#include "onnxedit/samples.h"

namespace onnxedit {

// The name inside a TensorProto, SequenceProto or OptionalProto, found without reading its
// elements. Empty if it has none or cannot be read.
std::string NameInProtoFile(const std::filesystem::path& path);

// Adds the file's tensor, or the parts (parts.h) of its sequence or optional.
absl::Status ReadProtoFile(const Sample::File& file, NamedTensors& values);

}  // namespace onnxedit

#endif  // ONNXEDIT_RUNTIME_PROTO_FILES_H_
