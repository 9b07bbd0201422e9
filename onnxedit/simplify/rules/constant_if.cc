// If(true) => its then_branch
#include "onnxedit/base/errors.h"
#include "onnxedit/edit/inline_if.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

absl::StatusOr<bool> Apply(RuleContext& context, const Node& node) {
  const std::optional<Tensor> condition = context.shape(node.input(0)).static_contents();
  if (!condition || condition->size() != 1) return false;
  ABSL_RETURN_IF_ERROR(InlineIf(context.edit(), node, condition->At(0) != 0));
  return true;
}

}  // namespace

Rule ConstantIfRule() {
  return {.name = "constant-if",
          .summary = "Replace an If whose condition is known by the branch that it takes.",
          .ops = {"If"},
          .apply = Apply};
}

}  // namespace onnxedit
