// Changing a model's versions.
#ifndef ONNXEDIT_CONVERT_H_
#define ONNXEDIT_CONVERT_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "onnxedit/model.h"
#include "onnxedit/transaction.h"

namespace onnxedit {

// Raises or lowers the standard domain's opset, in subgraphs and functions too. Nodes that need no
// change are not touched, and ops that the opset lacks are spelled out. The IR version follows. A
// refusal names every node that cannot be converted, and the lowest opset that would work.
absl::StatusOr<EditReport> ConvertOpset(Model& model, int64_t opset);

// Refuses a version too old for what the model holds.
absl::StatusOr<EditReport> ConvertIrVersion(Model& model, int64_t version);

// Replaces each call of one of the model's functions by its body.
absl::StatusOr<EditReport> InlineFunctions(Model& model);

}  // namespace onnxedit

#endif  // ONNXEDIT_CONVERT_H_
