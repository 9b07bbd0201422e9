// Add(MatMul(a, b), c) => Gemm(a, b, c), for matrices.
#include "onnxedit/simplify/quantization.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

absl::StatusOr<bool> Apply(RuleContext& context, const Node& node) {
  for (const int slot : {0, 1}) {
    const Node* product = context.Feeder(node.input(slot), {"MatMul"});
    const Value* bias = node.input(1 - slot);
    if (product == nullptr || bias == product->output() || ReadsQuantized(*product)) continue;
    const auto is_matrix = [&](const Value* value) {
      return context.dims(value) && context.dims(value)->size() == 2;
    };
    const ElementType type = context.shape(node.output()).element_type;
    if (!IsFloat(type) || type == onnx::TensorProto::BFLOAT16 || !is_matrix(product->input(0)) ||
        !is_matrix(product->input(1)))
      continue;
    // A Gemm's bias may not make its result larger, and ONNX Runtime's drops it for an empty
    // product.
    if (!is_matrix(node.output()) ||
        *context.dims(node.output()) != *context.dims(product->output()))
      continue;
    if (!context.dims(product->input(0))->back().IsAtLeast(1) &&
        !context.dims(product->input(1))->front().IsAtLeast(1))
      continue;
    return context.Replace(node, "Gemm", {product->input(0), product->input(1), bias});
  }
  return false;
}

}  // namespace

Rule FuseGemmRule() {
  return {.name = "fuse-gemm",
          .summary = "Turn MatMul and Add on matrices into Gemm.",
          .ops = {"Add"},
          .apply = Apply,
          .min_opset = 7};
}

}  // namespace onnxedit
