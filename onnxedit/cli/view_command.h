#ifndef ONNXEDIT_CLI_VIEW_COMMAND_H_
#define ONNXEDIT_CLI_VIEW_COMMAND_H_

#include "onnxedit/commands/command.h"

namespace onnxedit {

// The editor is built on the other commands, so this one is added from outside.
Command ViewCommand();

}  // namespace onnxedit

#endif  // ONNXEDIT_CLI_VIEW_COMMAND_H_
