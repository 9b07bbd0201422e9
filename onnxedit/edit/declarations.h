#ifndef ONNXEDIT_EDIT_DECLARATIONS_H_
#define ONNXEDIT_EDIT_DECLARATIONS_H_

#include "onnxedit/shape/inference.h"
#include "onnxedit/transaction.h"

namespace onnxedit {

// Rewrites the declared types that are stale, other than those of the main graph's inputs. A dim
// that is as true as it was stays as it is written.
void RefreshDeclarations(Rewriter& edit, const InferenceResult& before, const InferenceResult& now,
                         const Transaction::RefreshOptions& options);

}  // namespace onnxedit

#endif  // ONNXEDIT_EDIT_DECLARATIONS_H_
