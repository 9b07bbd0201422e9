// Runtimes find quantised ops by the pattern around these nodes, so the rules leave it alone.
#ifndef ONNXEDIT_SIMPLIFY_QUANTIZATION_H_
#define ONNXEDIT_SIMPLIFY_QUANTIZATION_H_

#include <algorithm>

#include "onnxedit/graph.h"
#include "onnxedit/ops/op_facts.h"

namespace onnxedit {

inline bool IsQuantization(const Node& node) { return FactsOf(node).Has(kQuantization); }

inline bool ReadsQuantized(const Node& node) {
  return std::ranges::any_of(node.inputs(), [](const Value* input) {
    return input && input->producer() && IsQuantization(*input->producer());
  });
}

// Whether its graph's quantization_annotation mentions it.
inline bool IsAnnotated(const Value& value) {
  return std::ranges::any_of(
      value.graph().proto()->quantization_annotation(), [&](const onnx::TensorAnnotation& entry) {
        return entry.tensor_name() == value.name() ||
               std::ranges::count(entry.quant_parameter_tensor_names(), value.name(),
                                  &onnx::StringStringEntryProto::value) > 0;
      });
}

}  // namespace onnxedit

#endif  // ONNXEDIT_SIMPLIFY_QUANTIZATION_H_
