#ifndef ONNXEDIT_SIMPLIFY_PURITY_H_
#define ONNXEDIT_SIMPLIFY_PURITY_H_

#include "onnx/defs/schema.h"
#include "onnxedit/ops/op_facts.h"
#include "onnxedit/simplify.h"

namespace onnxedit {

// Whether the node is a known op whose results depend on its inputs alone.
inline bool IsPure(RuleContext& context, const Node& node) {
  return node.is_standard() && FactsOf(node).is_pure() &&
         onnx::OpSchemaRegistry::Schema(node.op_type(), static_cast<int>(context.opset())) !=
             nullptr;
}

}  // namespace onnxedit

#endif  // ONNXEDIT_SIMPLIFY_PURITY_H_
