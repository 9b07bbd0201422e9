#ifndef ONNXEDIT_SHAPE_AXIS_MAP_H_
#define ONNXEDIT_SHAPE_AXIS_MAP_H_

#include "absl/functional/function_ref.h"
#include "onnxedit/ops/axes.h"
#include "onnxedit/shapes.h"

namespace onnxedit {

// The axis labels of a node that has been inferred. `proto` stands in for the node's own, so that a
// function's attributes can be filled in.
AxisMap MapAxes(const Model& model, const Node& node, const onnx::NodeProto& proto,
                absl::FunctionRef<const ValueShape&(const Value&)> shape_of);

}  // namespace onnxedit

#endif  // ONNXEDIT_SHAPE_AXIS_MAP_H_
