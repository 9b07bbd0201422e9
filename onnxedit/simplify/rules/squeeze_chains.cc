// Unsqueeze(Unsqueeze(x, a), b) => Unsqueeze(x, c), and the same for Squeeze.
#include <algorithm>
#include <numeric>

#include "onnxedit/base/errors.h"
#include "onnxedit/model/attributes.h"
#include "onnxedit/shape/op_context.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

absl::StatusOr<bool> Apply(RuleContext& context, const Node& node) {
  const Node* first = context.Feeder(node.input(0), {node.op_type()});
  if (first == nullptr) return false;
  // Both are told from the side that has all the axes.
  const bool squeezes = node.Is("Squeeze");
  const Shape* widest = context.dims(squeezes ? first->input(0) : node.output());
  if (widest == nullptr) return false;
  Dims kept(widest->size());
  std::iota(kept.begin(), kept.end(), 0);
  Dims axes;
  for (const Node* step : {squeezes ? first : &node, squeezes ? &node : first}) {
    const Dims own = context.Ints(*step, "axes").value_or(Dims());
    if (own.empty()) return false;
    for (const int64_t number : own) {
      const std::optional<size_t> axis = Axis(number, kept.size());
      if (!axis || kept[*axis] < 0) return false;
      axes.push_back(std::exchange(kept[*axis], -1));
    }
    std::erase(kept, -1);
  }
  std::ranges::sort(axes);
  if (context.opset() < 13)
    return context.Replace(node, node.op_type(), {first->input(0)}, {IntsAttribute("axes", axes)});
  ABSL_ASSIGN_OR_RETURN(const Value* list, context.AddConstant(node, "axes", Tensor::Vector(axes)));
  return context.Replace(node, node.op_type(), {first->input(0), list});
}

}  // namespace

Rule SqueezeChainsRule() {
  return {.name = "squeeze-chains",
          .summary = "Merge two Squeezes, or two Unsqueezes.",
          .ops = {"Squeeze", "Unsqueeze"},
          .apply = Apply};
}

}  // namespace onnxedit
