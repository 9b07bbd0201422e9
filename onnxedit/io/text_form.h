#ifndef ONNXEDIT_IO_TEXT_FORM_H_
#define ONNXEDIT_IO_TEXT_FORM_H_

#include <filesystem>
#include <string_view>

#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"

namespace onnxedit {

bool IsTextPath(const std::filesystem::path& path);

// ONNX's parser, with its exceptions, its locale and its recursion contained.
absl::StatusOr<onnx::ModelProto> ParseModelText(std::string_view text);
absl::StatusOr<onnx::NodeProto> ParseNodeText(std::string_view text);

}  // namespace onnxedit

#endif  // ONNXEDIT_IO_TEXT_FORM_H_
