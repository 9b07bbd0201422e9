// Expand(x, Concat(Shape(x)[0], 8)) => Expand(x, [1, 8])
#include <algorithm>

#include "onnxedit/base/errors.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

absl::StatusOr<bool> Apply(RuleContext& context, const Node& node) {
  const Shape* in = context.dims(node.input(0));
  const Shape* out = context.dims(node.output());
  if (!in || !out || in->size() > out->size() || context.IsConstant(node.input(1))) return false;
  Dims target;
  for (size_t axis = 0; axis < out->size(); ++axis) {
    const size_t added = out->size() - in->size();
    const std::optional<int64_t> size =
        axis >= added && (*in)[axis - added] == (*out)[axis] ? 1 : (*out)[axis].constant();
    if (!size) return false;
    target.push_back(*size);
  }
  ABSL_RETURN_IF_ERROR(context.SetConstantInput(node, 1, Tensor::Vector(target)));
  return true;
}

}  // namespace

Rule ExpandTargetsRule() {
  return {.name = "expand-targets",
          .summary = "Turn a computed Expand target into a constant, with 1 for dims that stay.",
          .ops = {"Expand"},
          .apply = Apply};
}

}  // namespace onnxedit
