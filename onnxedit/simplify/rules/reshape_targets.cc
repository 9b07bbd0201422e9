// Reshape(x, Concat(Shape(x)[0], 12, 64)) => Reshape(x, [0, 12, 64])
#include "onnxedit/base/errors.h"
#include "onnxedit/simplify/reshape_target.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

absl::StatusOr<bool> Apply(RuleContext& context, const Node& node) {
  if (node.input(1) == nullptr || context.IsConstant(node.input(1))) return false;
  return ReshapeFrom(context, node, *node.input(0));
}

}  // namespace

Rule ReshapeTargetsRule() {
  return {.name = "reshape-targets",
          .summary = "Turn a computed Reshape target into a constant, with 0 and -1 for open dims.",
          .ops = {"Reshape"},
          .apply = Apply};
}

}  // namespace onnxedit
