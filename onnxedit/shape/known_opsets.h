// The opsets that the ONNX in this build describes.
#ifndef ONNXEDIT_SHAPE_KNOWN_OPSETS_H_
#define ONNXEDIT_SHAPE_KNOWN_OPSETS_H_

#include <cstdint>

#include "absl/status/status.h"
#include "onnxedit/model.h"

namespace onnxedit {

int64_t NewestOpset();

// For a later opset, ONNX answers with the newest schema that it has, though the op may have
// changed since. An edit that relies on what ops mean asks here first.
absl::Status CheckOpsetIsKnown(const Model& model);

}  // namespace onnxedit

#endif  // ONNXEDIT_SHAPE_KNOWN_OPSETS_H_
