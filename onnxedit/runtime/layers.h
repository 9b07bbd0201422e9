#ifndef ONNXEDIT_RUNTIME_LAYERS_H_
#define ONNXEDIT_RUNTIME_LAYERS_H_

#include "onnxedit/compare.h"

namespace onnxedit {

// Compares the inner values that the two main graphs share, in order, up to the first that differs.
absl::Status CompareLayers(const Model& a, const NamedTensors& a_inputs, const Model& b,
                           const NamedTensors& b_inputs, const CompareOptions& options,
                           Comparison& comparison);

}  // namespace onnxedit

#endif  // ONNXEDIT_RUNTIME_LAYERS_H_
