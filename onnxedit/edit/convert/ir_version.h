#ifndef ONNXEDIT_EDIT_CONVERT_IR_VERSION_H_
#define ONNXEDIT_EDIT_CONVERT_IR_VERSION_H_

#include "onnxedit/transaction.h"

namespace onnxedit {

// The IR version of the ONNX release that brought this opset.
int64_t IrVersionFor(int64_t opset);

// The lowest that can hold what the model does.
int64_t LowestIrVersion(const Model& model);

// Keeps the meaning of initializers, which before IR 4 are constants though listed as inputs.
void SetIrVersion(Transaction& edit, int64_t version);

}  // namespace onnxedit

#endif  // ONNXEDIT_EDIT_CONVERT_IR_VERSION_H_
