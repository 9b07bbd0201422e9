#ifndef ONNXEDIT_EDIT_BYPASS_H_
#define ONNXEDIT_EDIT_BYPASS_H_

#include "onnxedit/rewriter.h"

namespace onnxedit {

// Removes a node, and gives what read its first output `value` instead. A graph output keeps its
// name: `value` takes it, or else an Identity makes it. What the node read is left, even if unused.
absl::Status Bypass(Rewriter& edit, const Node& node, const Value& value);

// False if a subgraph's own name hides `value` from a reader, or the node is that very Identity.
bool CanBypass(const Rewriter& edit, const Node& node, const Value& value);

}  // namespace onnxedit

#endif  // ONNXEDIT_EDIT_BYPASS_H_
