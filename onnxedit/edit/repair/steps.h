// Takes the inputs to their new dims, in steps that can each be repaired and checked.
#ifndef ONNXEDIT_EDIT_REPAIR_STEPS_H_
#define ONNXEDIT_EDIT_REPAIR_STEPS_H_

#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "onnxedit/edit/repair/repair.h"

namespace onnxedit {

using InputTypes = std::vector<std::pair<const Value*, onnx::TypeProto>>;

// Declares those that differ from what is declared.
absl::Status DeclareInputs(Transaction& edit, const InputTypes& types);

// Declares the types and repairs the graph for them. `rename_symbols` runs in the step that changes
// the inputs' symbols. `edit` is open on the model, with its shapes refreshed.
absl::Status ChangeInputs(Model& model, Transaction& edit, const InputTypes& types,
                          const DimsChange& change, absl::FunctionRef<void()> rename_symbols);

}  // namespace onnxedit

#endif  // ONNXEDIT_EDIT_REPAIR_STEPS_H_
