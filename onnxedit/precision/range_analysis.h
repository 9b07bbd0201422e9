// Follows the range of each value through a model, subgraphs and function calls included.
#ifndef ONNXEDIT_PRECISION_RANGE_ANALYSIS_H_
#define ONNXEDIT_PRECISION_RANGE_ANALYSIS_H_

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "onnxedit/ops/op_facts.h"
#include "onnxedit/precision/range.h"
#include "onnxedit/shapes.h"

namespace onnxedit {

struct Ranges {
  // Of any size, if nothing is known. Inside a function, the range at its last call.
  const Range& operator[](const Value* value) const;
  // Whether the node sums over its data with trained weights, as most Conv and MatMul nodes do.
  bool IsLayer(const Node& node) const;

  absl::flat_hash_map<const Value*, Range> by_value;
  // For a value that enters or leaves a subgraph or function: those on the other side.
  absl::flat_hash_map<const Value*, absl::flat_hash_set<const Value*>> passed_from;
};

// Reads every float32 constant once, in constant memory.
absl::StatusOr<Ranges> FindRanges(const Model& model, const Shapes& shapes);

// Whether an input's elements flow into the result.
inline bool IsOperand(InputRole role) {
  return role == InputRole::kData || role == InputRole::kWeight || role == InputRole::kBias;
}

inline bool IsCast(const Node& node) { return IsOneOf(node, {"Cast", "CastLike"}); }

// Whether the node has a float attribute, such as an epsilon or a factor, that is too small or too
// large to compute with in float16.
bool HasExtremeAttribute(const Node& node);

}  // namespace onnxedit

#endif  // ONNXEDIT_PRECISION_RANGE_ANALYSIS_H_
