// Completion in shells, from the commands' own declarations.
#ifndef ONNXEDIT_CLI_COMPLETION_H_
#define ONNXEDIT_CLI_COMPLETION_H_

#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace onnxedit {

// What to source in bash, zsh or fish. It calls `onnxedit --complete WORD...`.
absl::StatusOr<std::string> CompletionScript(std::string_view shell);

// What the last of the words after `onnxedit` may become, one a line. With none, the shell offers
// files.
std::string Complete(std::span<const std::string> words);

}  // namespace onnxedit

#endif  // ONNXEDIT_CLI_COMPLETION_H_
