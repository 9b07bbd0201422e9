#ifndef ONNXEDIT_SIMPLIFY_PROVEN_SHAPES_H_
#define ONNXEDIT_SIMPLIFY_PROVEN_SHAPES_H_

#include "onnxedit/shape/inference.h"

namespace onnxedit {

// Options for an inference whose facts hold in every run of the model.
//
// Runtimes do not check that dims of one name are equal, and exporters reuse names freely. So each
// open dim of an input gets a symbol of its own. Two share one only if they have the same name, lie
// in different inputs, and meet in a node that lines them up, as a mask meets its tokens.
InferenceOptions ProvenShapeOptions(const Model& model);

}  // namespace onnxedit

#endif  // ONNXEDIT_SIMPLIFY_PROVEN_SHAPES_H_
