// Runs ONNX's inference function for an op on an OpContext.
#ifndef ONNXEDIT_SHAPE_ONNX_BRIDGE_H_
#define ONNXEDIT_SHAPE_ONNX_BRIDGE_H_

#include <string>

#include "absl/container/flat_hash_map.h"
#include "onnx/defs/schema.h"
#include "onnxedit/shape/op_inference.h"

namespace onnxedit {

// ONNX passes a symbolic dim on as its dim_param. This leads from that text back to the Dim.
using DimTable = absl::flat_hash_map<std::string, Dim>;

struct BridgeResult {
  bool failed = false;
  // The result depends on a constant whose contents the OpContext does not show.
  bool read_constant = false;
};

// Fills `op.outputs`; or `op.fault`, unless an input of unknown type may be the cause.
BridgeResult InferWithOnnx(const Model& model, const Node& node, const onnx::OpSchema& schema,
                           OpContext& op, DimTable& dims, OpInference::InferBody infer_body);

}  // namespace onnxedit

#endif  // ONNXEDIT_SHAPE_ONNX_BRIDGE_H_
