#ifndef ONNXEDIT_CLI_PROGRESS_BAR_H_
#define ONNXEDIT_CLI_PROGRESS_BAR_H_

#include <string_view>

#include "onnxedit/progress.h"

namespace onnxedit {

// Draws on standard error, if that is a terminal, once the work has taken half a second. The bar
// goes when the last copy of the callback does.
//
// While one lives, Ctrl-C cancels the work, so that it can clean up.
Progress MakeProgressBar(std::string_view label);

// The signal that asked to stop, or 0.
int StopSignal();

}  // namespace onnxedit

#endif  // ONNXEDIT_CLI_PROGRESS_BAR_H_
