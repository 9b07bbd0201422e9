// Reshape(Add(MatMul(x, w), b)) => Reshape(Gemm(Reshape(x), w, b)), where the first Reshape comes
// free: it merges with one that is there, or serves several products, as for a query, key and
// value.
#include <algorithm>

#include "onnxedit/base/errors.h"
#include "onnxedit/simplify/operands.h"
#include "onnxedit/simplify/quantization.h"
#include "onnxedit/simplify/reshape_target.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

constexpr size_t kMostReaders = 16;

struct Layer {
  const Node* add;
  const Node* reshape;
};

std::optional<Layer> LayerAt(RuleContext& context, const Node& product) {
  const Shape* weights = product.Is("MatMul") ? context.dims(product.input(1)) : nullptr;
  const Node* add = context.SoleReader(product.output(), {"Add"});
  if (!weights || weights->size() != 2 || !add || !IsFusableFloat(context, product.output()) ||
      ReadsQuantized(product))
    return std::nullopt;
  const Shape* bias = context.dims(OtherOperand(*add, product.output()));
  const Node* reshape = context.SoleReader(add->output(), {"Reshape"});
  const Shape* out = reshape ? context.dims(reshape->output()) : nullptr;
  if (!bias || *bias != Shape{weights->back()} || !out || !weights->front().is_constant() ||
      weights->front() == 0)
    return std::nullopt;
  // Its target must not need the dims that the matrix no longer has.
  const auto fixed = std::ranges::count_if(*out, [](const Dim& dim) { return dim.constant() > 0; });
  return fixed + 1 >= std::ssize(*out) && std::ranges::count(*out, 0) == 0
             ? std::optional(Layer{add, reshape})
             : std::nullopt;
}

absl::StatusOr<bool> Apply(RuleContext& context, const Node& node) {
  const Value& x = *node.input(0);
  const std::optional<Layer> layer = LayerAt(context, node);
  if (!layer || !context.dims(&x) || context.dims(&x)->size() < 3 || x.uses().size() > kMostReaders)
    return false;
  const Dim width = context.dims(node.input(1))->front();
  const Value* matrix = nullptr;
  int layers = 0;
  for (const Use use : x.uses()) {
    if (use.slot != 0 || &use.node->graph() != &node.graph()) continue;
    const Shape* dims = context.dims(use.node->output());
    if (use.node->Is("Reshape") && dims && dims->size() == 2 && dims->back() == width &&
        context.IsConstant(use.node->input(1)))
      matrix = use.node->output();
    layers += LayerAt(context, *use.node) ? 1 : 0;
  }
  if (matrix == nullptr) {
    if (layers < 2 && !context.Feeder(&x, {"Flatten", "Reshape", "Squeeze", "Unsqueeze"}))
      return false;
    ABSL_ASSIGN_OR_RETURN(
        const Value* target,
        context.AddConstant(node, "shape",
                            Tensor::Vector<int64_t>({-1, width.constant().value_or(0)})));
    ABSL_ASSIGN_OR_RETURN(matrix, context.edit().AddOp(node.graph(), "Reshape",
                                                       std::array{&x, target}, x.name() + "_rows"));
  }
  const std::array inputs = {matrix, node.input(1), OtherOperand(*layer->add, node.output())};
  ABSL_ASSIGN_OR_RETURN(
      const Value* rows,
      context.edit().AddOp(node.graph(), "Gemm", inputs, layer->add->output()->name() + "_rows"));
  ABSL_RETURN_IF_ERROR(context.edit().RenameNode(*rows->producer(), node.proto().name()));
  return ReshapeFrom(context, *layer->reshape, *rows);
}

}  // namespace

Rule FuseGemmBetweenReshapesRule() {
  return {.name = "fuse-gemm-between-reshapes",
          .summary = "Turn a batched MatMul and Add into Gemm, where that saves nodes.",
          .ops = {"MatMul"},
          .apply = Apply,
          .min_opset = 7};
}

}  // namespace onnxedit
