#ifndef ONNXEDIT_MERGE_H_
#define ONNXEDIT_MERGE_H_

#include "onnxedit/surgery.h"

namespace onnxedit {

// Feeds `second` from `first`, which becomes the whole. Each connection is a value of the first and
// an input of the second; by default those of the same name, or the only ones. Connected outputs
// become inner values. Names are kept apart, and the lower opset is converted to the higher.
absl::StatusOr<EditReport> Merge(Model& first, const Model& second,
                                 const NamePairs& connections = {});

}  // namespace onnxedit

#endif  // ONNXEDIT_MERGE_H_
