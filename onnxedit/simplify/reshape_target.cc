#include "onnxedit/simplify/reshape_target.h"

#include <algorithm>

#include "onnxedit/base/errors.h"

namespace onnxedit {
namespace {

// A -1 cannot be worked out when the other dims make an empty tensor. Those that the old target
// had beside its own -1 cannot be 0, or the node would never have run.
bool CannotBeZero(RuleContext& context, const Node& node, const Dim& size) {
  if (size.IsAtLeast(1)) return true;
  const auto& old = node.Is("Reshape") ? context.shape(node.input(1)).contents : nullptr;
  const Shape& out = *context.dims(node.output());
  if (!old || old->size() != out.size() || std::ranges::count(*old, Element{-1}) == 0) return false;
  for (size_t axis = 0; axis < out.size(); ++axis) {
    if ((*old)[axis].value != -1 && ExactDiv(out[axis], size).is_known()) return true;
  }
  return false;
}

std::optional<Dims> ConstantTarget(RuleContext& context, const Node& node, const Value& source) {
  const Shape* in = context.dims(&source);
  const Shape* out = context.dims(node.output());
  if (out == nullptr) return std::nullopt;
  std::vector<size_t> open;
  Dims target;
  for (size_t axis = 0; axis < out->size(); ++axis) {
    const Dim& size = (*out)[axis];
    const bool copies = in && axis < in->size() && (*in)[axis] == size;
    if (size == 0 && !copies) return std::nullopt;
    target.push_back(size.constant().value_or(copies ? 0 : -1));
    if (!size.is_constant()) open.push_back(axis);
  }
  // Alone among numbers, a -1 is always safe, and more tools understand it.
  if (open.size() == 1 && std::ranges::count(*out, 0) == 0) target[open[0]] = -1;
  const auto rest = std::ranges::count(target, -1);
  for (size_t axis = 0; rest == 1 && axis < target.size(); ++axis) {
    if (target[axis] != -1 && !CannotBeZero(context, node, (*out)[axis])) return std::nullopt;
  }
  return rest <= 1 ? std::optional(target) : std::nullopt;
}

// Whether the node's own target means the same for `source`. An entry that is 0 when the model runs
// copies a dim of the input.
bool SuitsOwnTarget(RuleContext& context, const Node& node, const Value& source) {
  if (node.IntAttribute("allowzero", 0) != 0) return true;
  const auto& target = context.shape(node.input(1)).contents;
  const Shape* old = context.dims(node.input(0));
  const Shape* now = context.dims(&source);
  for (size_t axis = 0; target && axis < target->size(); ++axis) {
    const Dim& entry = (*target)[axis].value;
    const bool same =
        old && now && axis < std::min(old->size(), now->size()) && (*old)[axis] == (*now)[axis];
    if (!same && entry != -1 && !entry.IsAtLeast(1)) return false;
  }
  return target != nullptr;
}

}  // namespace

absl::StatusOr<bool> ReshapeFrom(RuleContext& context, const Node& node, const Value& source) {
  const bool can_keep =
      node.Is("Reshape") && node.input(0) != &source && SuitsOwnTarget(context, node, source);
  if (can_keep && context.IsConstant(node.input(1))) return context.Rewire(node, 0, &source);
  if (const std::optional<Dims> target = ConstantTarget(context, node, source)) {
    ABSL_ASSIGN_OR_RETURN(const Value* constant,
                          context.AddConstant(node, "shape", Tensor::Vector(*target)));
    return context.Replace(node, "Reshape", {&source, constant});
  }
  return can_keep ? context.Rewire(node, 0, &source) : false;
}

}  // namespace onnxedit
