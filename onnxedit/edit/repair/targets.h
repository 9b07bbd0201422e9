// Writes the shape tensors that repairs call for.
#ifndef ONNXEDIT_EDIT_REPAIR_TARGETS_H_
#define ONNXEDIT_EDIT_REPAIR_TARGETS_H_

#include "onnxedit/edit/repair/growth.h"

namespace onnxedit {

// An int64 vector for `reader`: a constant if the entries are numbers, else computed from the
// shapes of values that have those sizes. Null if none has.
absl::StatusOr<const Value*> MakeTarget(Transaction& edit, const Growth& growth, const Node& reader,
                                        const Shape& entries);

// Gives input `slot` of `node` those entries, and reports that. Other readers keep the old ones.
// Returns false if there is no way to compute them.
absl::StatusOr<bool> SetTarget(Transaction& edit, const Growth& growth, const Node& node, int slot,
                               const Shape& entries);

// "[1,3,N]".
std::string FormatDims(const Shape& dims);

}  // namespace onnxedit

#endif  // ONNXEDIT_EDIT_REPAIR_TARGETS_H_
