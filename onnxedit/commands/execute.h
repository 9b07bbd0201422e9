#ifndef ONNXEDIT_COMMANDS_EXECUTE_H_
#define ONNXEDIT_COMMANDS_EXECUTE_H_

#include <optional>
#include <string>
#include <vector>

#include "onnxedit/commands/command.h"

namespace onnxedit {

// The command's own, after MODEL and before those that all commands of its kind take.
std::vector<Parameter> AllParameters(const Command& command);

std::string Help(const Command& command);
std::string Overview();

// Loads the model into `model`, runs the command, and saves what it edited. The caller keeps the
// model, so that a process about to exit need not free it.
absl::Status Execute(const Command& command, const Arguments& arguments,
                     std::optional<Model>& model, Report& report);

}  // namespace onnxedit

#endif  // ONNXEDIT_COMMANDS_EXECUTE_H_
