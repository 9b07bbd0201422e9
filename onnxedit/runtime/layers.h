#ifndef ONNXEDIT_RUNTIME_LAYERS_H_
#define ONNXEDIT_RUNTIME_LAYERS_H_

#include "onnxedit/compare.h"
#include "onnxedit/shapes.h"

namespace onnxedit {

// The computed values of the two main graphs that stand for each other, in the order of `a`.
std::vector<std::pair<const Value*, const Value*>> SharedValues(const Model& a, const Model& b);
// Inferred for the dims of these inputs.
Shapes ShapesOn(const Model& model, const NamedTensors& inputs);
std::optional<uint64_t> BytesOf(const ValueShape& shape);

// Compares the inner values that the two main graphs share, in order, up to the first that differs.
// If the outputs differ and no whole value does, the first with a channel that differs is named.
absl::Status CompareLayers(const Model& a, const NamedTensors& a_inputs, const Model& b,
                           const NamedTensors& b_inputs, const CompareOptions& options,
                           Comparison& comparison);

}  // namespace onnxedit

#endif  // ONNXEDIT_RUNTIME_LAYERS_H_
