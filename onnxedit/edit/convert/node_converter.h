#ifndef ONNXEDIT_EDIT_CONVERT_NODE_CONVERTER_H_
#define ONNXEDIT_EDIT_CONVERT_NODE_CONVERTER_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "onnxedit/shapes.h"

namespace onnxedit {

// A node cut loose from its graph: a graph of that one node, with inputs "i0", "i1", ... and
// outputs "o0", "o1", .... Nodes that are alike have the same one, so each kind is converted once.
onnx::GraphProto Isolate(const Model& model, const Shapes& shapes, const Node& node);

// Runs ONNX's version converter on such graphs, and mends what it is known to get wrong.
// It takes time quadratic in the size of a graph, so it gets them a few at a time. The results end
// at the first failure.
std::vector<absl::StatusOr<onnx::GraphProto>> ConvertIsolated(
    std::span<const onnx::GraphProto> graphs, int64_t from, int64_t to);

}  // namespace onnxedit

#endif  // ONNXEDIT_EDIT_CONVERT_NODE_CONVERTER_H_
