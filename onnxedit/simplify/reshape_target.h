#ifndef ONNXEDIT_SIMPLIFY_RESHAPE_TARGET_H_
#define ONNXEDIT_SIMPLIFY_RESHAPE_TARGET_H_

#include "onnxedit/simplify.h"

namespace onnxedit {

// Puts a Reshape of `source` in the place of `node`, whose result has the same elements. The target
// is a constant, or else the node's own. Returns false if neither gives the right dims for all
// sizes, empty ones included.
absl::StatusOr<bool> ReshapeFrom(RuleContext& context, const Node& node, const Value& source);

}  // namespace onnxedit

#endif  // ONNXEDIT_SIMPLIFY_RESHAPE_TARGET_H_
