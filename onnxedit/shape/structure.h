#ifndef ONNXEDIT_SHAPE_STRUCTURE_H_
#define ONNXEDIT_SHAPE_STRUCTURE_H_

#include <vector>

#include "onnxedit/check.h"

namespace onnxedit {

// The faults of versions, names, order and functions: those that an edit can cause, other than
// the faults of single nodes.
std::vector<Fault> CheckStructure(const Model& model);

}  // namespace onnxedit

#endif  // ONNXEDIT_SHAPE_STRUCTURE_H_
