#ifndef ONNXEDIT_EDIT_INLINE_IF_H_
#define ONNXEDIT_EDIT_INLINE_IF_H_

#include "onnxedit/rewriter.h"

namespace onnxedit {

// Puts the nodes of one branch in place of an If, and removes what only the If needed.
absl::Status InlineIf(Rewriter& edit, const Node& node, bool then_branch);

}  // namespace onnxedit

#endif  // ONNXEDIT_EDIT_INLINE_IF_H_
