#ifndef ONNXEDIT_SHAPE_INDEX_RANGE_H_
#define ONNXEDIT_SHAPE_INDEX_RANGE_H_

#include "onnxedit/shape/inference.h"

namespace onnxedit {

// Fails a gather or scatter whose indices leave their axis, if they are known or count from a
// Range: a sequence that is longer than its table of positions.
void CheckIndices(const Model& model, const Node& node, Inference& inference, OpContext& op);

}  // namespace onnxedit

#endif  // ONNXEDIT_SHAPE_INDEX_RANGE_H_
