#ifndef ONNXEDIT_EDIT_BATCH_AXIS_H_
#define ONNXEDIT_EDIT_BATCH_AXIS_H_

#include <optional>
#include <string>
#include <vector>

#include "onnxedit/shapes.h"

namespace onnxedit {

struct BatchAxis {
  const Value* input;
  std::optional<size_t> axis;
  std::string why_not;  // If it has none.
};

// For each input that must be fed, the axis that counts its samples.
std::vector<BatchAxis> FindBatchAxes(const Model& model, const Shapes& shapes);

// Whether a new size on these axes is a change of batch, even if the user does not call it one. It
// is not if they may all count time instead: in a vector, or in [steps,1,width].
bool IsSurelyBatch(const std::vector<BatchAxis>& axes, const Shapes& shapes);

}  // namespace onnxedit

#endif  // ONNXEDIT_EDIT_BATCH_AXIS_H_
