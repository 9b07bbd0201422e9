// Kernels and pads that an exporter worked out from the old sizes.
#ifndef ONNXEDIT_EDIT_REPAIR_WINDOWS_H_
#define ONNXEDIT_EDIT_REPAIR_WINDOWS_H_

#include "onnxedit/edit/repair/growth.h"

namespace onnxedit {

// For a Conv or a pool. A pool over the whole picture becomes a global one. What may have been an
// adaptive pool, or "same" padding that the new size would change, is refused.
absl::Status RepairWindow(Transaction& edit, const Growth& growth, const Node& node);

}  // namespace onnxedit

#endif  // ONNXEDIT_EDIT_REPAIR_WINDOWS_H_
