#include "onnxedit/base/text_file.h"

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "onnxedit/base/encoding.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"

namespace onnxedit {

absl::StatusOr<std::vector<std::string>> SplitLines(std::string_view text, std::string_view name) {
  std::vector<std::string> lines = absl::StrSplit(
      absl::StrReplaceAll(WithoutByteOrderMark(text), {{"\r\n", "\n"}, {"\r", "\n"}}), '\n');
  for (size_t i = 0; i < lines.size(); ++i) {
    if (!IsUtf8(lines[i]) || absl::StrContains(lines[i], '\0')) {
      return Invalid(Quote(name), " is not UTF-8 text (line ", i + 1,
                     "); save it with the encoding UTF-8");
    }
  }
  return lines;
}

}  // namespace onnxedit
