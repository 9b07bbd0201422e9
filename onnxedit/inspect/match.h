#ifndef ONNXEDIT_INSPECT_MATCH_H_
#define ONNXEDIT_INSPECT_MATCH_H_

#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "onnxedit/model.h"

namespace onnxedit {

// Which parts of one model are which of another. Constant nodes count as values, not as nodes.
struct Matching {
  const Value* Of(const Value& value) const {
    const auto found = values.find(&value);
    return found == values.end() ? nullptr : found->second;
  }

  absl::flat_hash_map<const Value*, const Value*> values;
  // In the first model's order, then the second's added ones. One of a pair may be null.
  std::vector<std::pair<const Node*, const Node*>> nodes;
  std::vector<std::pair<const Graph*, const Graph*>> scopes;
  // Every node has its match.
  bool is_exact = true;
};

Matching Match(const Model& a, const Model& b);

}  // namespace onnxedit

#endif  // ONNXEDIT_INSPECT_MATCH_H_
