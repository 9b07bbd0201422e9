// Repairs the sizes that an exporter baked into a graph, after its inputs' dims have changed.
#ifndef ONNXEDIT_EDIT_REPAIR_REPAIR_H_
#define ONNXEDIT_EDIT_REPAIR_REPAIR_H_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "onnxedit/shape/inference.h"
#include "onnxedit/transaction.h"

namespace onnxedit {

struct DimsChange {
  // What each of the inputs' old symbols has become, by Dim::ToString; unknown if several things.
  absl::flat_hash_map<std::string, Dim> symbols;
  // Those that the user asked about.
  absl::flat_hash_set<std::string> mentioned;
  std::vector<std::pair<const Value*, size_t>> batch_axes;
  // The user said that it is the batch that changes, so samples must stay apart.
  bool batch_is_meant = false;
};

// `before` is the inference with the old dims. Fails, naming the node, where the new size cannot
// be decided. Costs one pass over the graph.
absl::Status RepairBakedSizes(Transaction& edit,
                              const std::shared_ptr<const InferenceResult>& before,
                              const DimsChange& change);

}  // namespace onnxedit

#endif  // ONNXEDIT_EDIT_REPAIR_REPAIR_H_
