// The little of a constant that the page sees. Both take constant memory.
#ifndef ONNXEDIT_EDITOR_WEIGHTS_H_
#define ONNXEDIT_EDITOR_WEIGHTS_H_

#include "onnxedit/commands/command.h"

namespace onnxedit {

// A page of elements as text: the one that holds element `index`.
absl::StatusOr<Json> SliceOf(const Model& model, const Value& constant, int64_t index);
// Its range, mean and histogram.
absl::StatusOr<Json> StatisticsOf(const Model& model, const Value& constant);

}  // namespace onnxedit

#endif  // ONNXEDIT_EDITOR_WEIGHTS_H_
