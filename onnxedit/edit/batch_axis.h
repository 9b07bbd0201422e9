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

}  // namespace onnxedit

#endif  // ONNXEDIT_EDIT_BATCH_AXIS_H_
