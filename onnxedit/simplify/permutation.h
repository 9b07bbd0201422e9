#ifndef ONNXEDIT_SIMPLIFY_PERMUTATION_H_
#define ONNXEDIT_SIMPLIFY_PERMUTATION_H_

#include <algorithm>
#include <numeric>
#include <optional>

#include "onnxedit/simplify.h"

namespace onnxedit {

// A Transpose's order of axes; nothing if it is invalid, or left to an unknown rank.
inline std::optional<Dims> PermutationOf(RuleContext& context, const Node& transpose) {
  const onnx::AttributeProto* given = transpose.attribute("perm");
  const Shape* dims = context.dims(transpose.input(0));
  if (!given && !dims) return std::nullopt;
  Dims reversed(given ? given->ints_size() : dims->size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  if (!given) return reversed;
  const Dims permutation(given->ints().begin(), given->ints().end());
  return std::ranges::is_permutation(permutation, reversed) ? std::optional(permutation)
                                                            : std::nullopt;
}

}  // namespace onnxedit

#endif  // ONNXEDIT_SIMPLIFY_PERMUTATION_H_
