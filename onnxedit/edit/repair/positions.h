// Positions that a trace wrote as numbers, and that may stand for the end of an axis.
#ifndef ONNXEDIT_EDIT_REPAIR_POSITIONS_H_
#define ONNXEDIT_EDIT_REPAIR_POSITIONS_H_

#include <optional>

#include "onnxedit/edit/repair/growth.h"

namespace onnxedit {

// For a Gather, Slice or TopK, whose input has the samples at `batch`. A Slice to the end of the
// old batch runs to the end of the new one. On another axis, such a position is refused.
absl::Status RepairPositions(Transaction& edit, const Growth& growth, const Node& node,
                             std::optional<BatchPlace> batch);

}  // namespace onnxedit

#endif  // ONNXEDIT_EDIT_REPAIR_POSITIONS_H_
