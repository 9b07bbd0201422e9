// Cutting a model down, and choosing its outputs. Names are patterns, as in select.h, of the main
// graph. These change the model; Model::Clone first to keep it.
#ifndef ONNXEDIT_EXTRACT_H_
#define ONNXEDIT_EXTRACT_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "onnxedit/model.h"
#include "onnxedit/select.h"
#include "onnxedit/transaction.h"

namespace onnxedit {

// Where the type of a value cannot be inferred, write it after the name: "x=float32[1,3,N]".
struct Cut {
  // Default: those of the model's own that the outputs need. If given, they must be enough.
  std::vector<std::string> inputs = {};
  // Default: those of the model's own that depend on the inputs.
  std::vector<std::string> outputs = {};
};

// Keeps what lies between those values, with the constants and functions that it needs.
absl::StatusOr<EditReport> Extract(Model& model, const Cut& cut);
// Keeps those nodes. What they read of the rest becomes inputs, unless it is constant; what the
// rest read of them becomes outputs.
absl::StatusOr<EditReport> ExtractNodes(Model& model, const NodeFilter& filter);

// Appends values to the outputs.
absl::StatusOr<EditReport> AddOutputs(Model& model, const std::vector<std::string>& patterns);
// Drops outputs, with the nodes, constants, functions and inputs that only they needed.
absl::StatusOr<EditReport> RemoveOutputs(Model& model, const std::vector<std::string>& patterns);

}  // namespace onnxedit

#endif  // ONNXEDIT_EXTRACT_H_
