#ifndef ONNXEDIT_DIFF_H_
#define ONNXEDIT_DIFF_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "onnxedit/difference.h"
#include "onnxedit/model.h"
#include "onnxedit/progress.h"

namespace onnxedit {

struct ModelDiff {
  struct Entry {
    // "model", "opset", "metadata", "input", "output", "function", "node", "attribute",
    // "connection" or "weight".
    std::string kind;
    std::string name;
    // Empty for what was added, or removed.
    std::string before;
    std::string after;
    // For a weight of the same dims.
    std::optional<Difference> values = {};
  };

  bool same() const { return entries.empty(); }

  std::vector<Entry> entries;
  // Matching nodes whose own or whose outputs' names differ. That alone is no difference.
  int64_t renamed = 0;
};

// What differs between two models. Nodes are matched by structure, so inner names need not agree;
// nor need the way that weights are stored. Reads the weights once, in constant memory.
absl::StatusOr<ModelDiff> Diff(const Model& a, const Model& b, const Progress& progress = {});

}  // namespace onnxedit

#endif  // ONNXEDIT_DIFF_H_
