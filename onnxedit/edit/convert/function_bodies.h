#ifndef ONNXEDIT_EDIT_CONVERT_FUNCTION_BODIES_H_
#define ONNXEDIT_EDIT_CONVERT_FUNCTION_BODIES_H_

#include <cstdint>

#include "onnxedit/transaction.h"

namespace onnxedit {

// Replaces the ops that opset `target` lacks by the function bodies in their schemas, as written
// for the opset that the model has now. Leaves those that have none. Returns how many it replaced.
absl::StatusOr<int64_t> ExpandFunctionBodies(Transaction& edit, int64_t target);

}  // namespace onnxedit

#endif  // ONNXEDIT_EDIT_CONVERT_FUNCTION_BODIES_H_
