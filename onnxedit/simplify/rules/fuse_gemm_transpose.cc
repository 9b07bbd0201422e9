// Gemm(a, Transpose(b)) => Gemm<transB>(a, b)
#include "onnxedit/base/errors.h"
#include "onnxedit/model/attributes.h"
#include "onnxedit/simplify/permutation.h"
#include "onnxedit/simplify/quantization.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

absl::StatusOr<bool> Apply(RuleContext& context, const Node& node) {
  for (const int slot : {0, 1}) {
    const Node* transpose = context.Feeder(node.input(slot), {"Transpose"});
    if (!transpose || PermutationOf(context, *transpose) != Dims{1, 0} ||
        ReadsQuantized(*transpose))
      continue;
    const char* name = slot == 0 ? "transA" : "transB";
    ABSL_RETURN_IF_ERROR(context.edit().SetAttribute(
        node, IntAttribute(name, node.IntAttribute(name, 0) == 0 ? 1 : 0)));
    return context.Rewire(node, slot, transpose->input(0));
  }
  return false;
}

}  // namespace

Rule FuseGemmTransposeRule() {
  return {.name = "fuse-gemm-transpose",
          .summary = "Fold a Transpose into the Gemm after it.",
          .ops = {"Gemm"},
          .apply = Apply};
}

}  // namespace onnxedit
