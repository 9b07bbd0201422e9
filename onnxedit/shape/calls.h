// How a model's functions call each other.
#ifndef ONNXEDIT_SHAPE_CALLS_H_
#define ONNXEDIT_SHAPE_CALLS_H_

#include <vector>

#include "absl/status/status.h"
#include "onnxedit/model.h"

namespace onnxedit {

// Those that are recursive, or call one that is.
std::vector<const Graph*> RecursiveFunctions(const Model& model);

// Fails unless the calls can be replaced by their bodies, as runtimes do, within the limits.
absl::Status CheckCallsExpand(const Model& model);

}  // namespace onnxedit

#endif  // ONNXEDIT_SHAPE_CALLS_H_
