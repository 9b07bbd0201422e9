#ifndef ONNXEDIT_EDITOR_SERVER_H_
#define ONNXEDIT_EDITOR_SERVER_H_

#include <string>

#include "absl/status/statusor.h"
#include "onnxedit/model.h"

namespace onnxedit {

struct ViewOptions {
  int port = 0;  // Any free one.
  bool open_browser = true;
};

struct ViewResult {
  // The edits that were made, as a script for `apply`.
  std::string script;
  bool is_saved = true;
};

// Prints the editor's URL, and serves it on loopback until the thread's StopScope says to stop.
absl::StatusOr<ViewResult> View(const Model& model, const ViewOptions& options);

}  // namespace onnxedit

#endif  // ONNXEDIT_EDITOR_SERVER_H_
