// Repairs the sizes that an exporter baked into a graph, after its inputs' dims have changed.
#ifndef ONNXEDIT_EDIT_REPAIR_REPAIR_H_
#define ONNXEDIT_EDIT_REPAIR_REPAIR_H_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "onnxedit/shape/inference.h"
#include "onnxedit/transaction.h"

namespace onnxedit {

struct DimsChange {
  // What each of the inputs' old symbols has become, by Dim::ToString; unknown if several things.
  absl::flat_hash_map<std::string, Dim> symbols;
  // Those that the user asked about.
  absl::flat_hash_set<std::string> mentioned;
  // A new size on these axes is a change of batch, so samples must stay apart.
  std::vector<std::pair<const Value*, size_t>> batch_axes;
};

// Where a batch of 1 goes in a Reshape from [1,4] to [1,-1,4].
enum class BatchGuess : uint8_t { kStaysFirst, kTakesFreeEntry };

struct RepairOutcome {
  // A Reshape merges axes whose changes cancel, as from 2 rows of 3 to 3 rows of 2. No size then
  // shows what was made for the old layout.
  bool changes_cancel = false;
};

// `before` is the inference with the old dims. Fails, naming the node, where the new size cannot
// be decided or samples would mix. Costs one pass over the graph.
absl::StatusOr<RepairOutcome> RepairBakedSizes(Transaction& edit,
                                               const std::shared_ptr<const InferenceResult>& before,
                                               const DimsChange& change, BatchGuess guess);

// The refusal of a node whose new size cannot be decided. Null stands for an initializer.
absl::Status Undecided(const Node* node, std::string_view why);
template <typename... Parts>
absl::Status Refuse(const Node& node, const Parts&... why) {
  return Undecided(&node, absl::StrCat(why...));
}

}  // namespace onnxedit

#endif  // ONNXEDIT_EDIT_REPAIR_REPAIR_H_
