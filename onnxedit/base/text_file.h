#ifndef ONNXEDIT_BASE_TEXT_FILE_H_
#define ONNXEDIT_BASE_TEXT_FILE_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "onnxedit/base/input_file.h"  // IWYU pragma: export

namespace onnxedit {

// The lines of UTF-8 text as any system saves it. Other encodings are refused, since they cannot be
// told apart; `name` is the file's, for that error.
absl::StatusOr<std::vector<std::string>> SplitLines(std::string_view text, std::string_view name);

}  // namespace onnxedit

#endif  // ONNXEDIT_BASE_TEXT_FILE_H_
