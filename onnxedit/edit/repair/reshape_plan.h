#ifndef ONNXEDIT_EDIT_REPAIR_RESHAPE_PLAN_H_
#define ONNXEDIT_EDIT_REPAIR_RESHAPE_PLAN_H_

#include <optional>

#include "onnxedit/edit/repair/growth.h"

namespace onnxedit {

// The dims that a Reshape, Flatten, Squeeze or Unsqueeze should give, now that its input has grown.
//
// Elements keep their order, so each axis of the old input covered a stretch of the old output's
// axes, and that is where its growth goes. Nothing if that leaves a real choice.
// The node must have been inferred as it stands.
// `batch` is where the input has the samples, if it has them.
std::optional<Shape> PlanReshape(const Growth& growth, const Node& node,
                                 std::optional<BatchPlace> batch, BatchGuess guess);

}  // namespace onnxedit

#endif  // ONNXEDIT_EDIT_REPAIR_RESHAPE_PLAN_H_
