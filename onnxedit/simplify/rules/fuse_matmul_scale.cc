// Mul(Add(MatMul(x, w), b), s) => Add(MatMul(x, w * s), b * s), for a scalar s.
#include <limits>

#include "onnxedit/base/errors.h"
#include "onnxedit/simplify/channel_affine.h"
#include "onnxedit/simplify/operands.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

absl::StatusOr<bool> Apply(RuleContext& context, const Node& node) {
  const auto [operand, number] = WithScalar(context, node);
  const Node* add = context.Feeder(operand, {"Add"});
  const int bias_slot = add && context.IsConstant(add->input(0)) ? 0 : 1;
  const Node* product = context.Feeder(add ? add->input(1 - bias_slot) : operand, {"MatMul"});
  if (!product || !IsFusableFloat(context, operand) || number == 0) return false;
  std::vector<std::tuple<const Node*, int, Tensor>> changes = {{product, 1, {}}};
  if (add) changes.emplace_back(add, bias_slot, Tensor());
  for (auto& [reader, slot, scaled] : changes) {
    const Value* constant = reader->input(slot);
    if (!context.IsConstant(constant) || constant->uses().size() != 1 ||
        !IsFusableFloat(context, constant))
      return false;
    const auto factor = static_cast<double>(node.Is("Div") ? 1 / number : number);
    const std::optional<Tensor> result =
        ScaleRuns(context.model(), *constant, std::numeric_limits<int64_t>::max(), [&](int64_t) {
          return factor;
        }).value_or(std::nullopt);
    if (!result) return false;
    scaled = *result;
  }
  for (const auto& [reader, slot, scaled] : changes) {
    ABSL_RETURN_IF_ERROR(context.SetConstantInput(*reader, slot, scaled));
    // Its result is another now, so it does not keep that name.
    ABSL_RETURN_IF_ERROR(context.edit().Rename(
        *reader->output(), context.edit().UniqueName(reader->output()->name() + "_scaled")));
  }
  const Node& last = add ? *add : *product;
  return context.Replace(node, last.op_type(), {last.inputs().begin(), last.inputs().end()});
}

}  // namespace

Rule FuseMatMulScaleRule() {
  return {.name = "fuse-matmul-scale",
          .summary = "Fold a Mul or Div by one number into the weights of the MatMul before it.",
          .ops = {"Div", "Mul"},
          .apply = Apply,
          .min_opset = 7};
}

}  // namespace onnxedit
