// Makes a model with its own ONNX, has onnxedit edit and run it, and checks it with its own ONNX.
#include <iostream>
#include <utility>
#include <vector>

#include "onnx/checker.h"
#include "onnx/defs/parser.h"
#include "onnxedit/onnxedit.h"

namespace {

constexpr const char* kModel = R"(
  <ir_version: 8, opset_import: ["" : 17]>
  g (float[n, 2] x) => (float[n, 2] y) <float[2] w = {1, 2}> {
    negated = Neg(w)
    y = Add(x, negated)
  })";

absl::Status Convert() {
  onnx::ModelProto proto;
  if (!onnx::OnnxParser::Parse(proto, kModel).IsOK()) return absl::InternalError("no model");

  ABSL_ASSIGN_OR_RETURN(onnxedit::Model model, onnxedit::FromProto(std::move(proto)));
  ABSL_RETURN_IF_ERROR(onnxedit::SetDims(model, {{"x", {3, 2}}}).status());
  ABSL_RETURN_IF_ERROR(onnxedit::Simplify(model).status());
  ABSL_ASSIGN_OR_RETURN(proto, onnxedit::ToProto(std::move(model)));

  onnx::checker::check_model(proto, /*full_check=*/true);
  const onnx::GraphProto& graph = proto.graph();
  if (graph.output(0).type().tensor_type().shape().dim(0).dim_value() != 3)
    return absl::InternalError("the output has not got the new dims");
  if (graph.node_size() != 1) return absl::InternalError("Neg was not folded");
  ABSL_ASSIGN_OR_RETURN(const onnxedit::Tensor folded,
                        onnxedit::Tensor::FromProto(graph.initializer(0)));
  if (folded.ToVector<float>() != std::vector<float>{-1, -2})
    return absl::InternalError("Neg was folded wrongly");
  return absl::OkStatus();
}

}  // namespace

int main() {
  const absl::Status status = Convert();
  std::cout << "host: " << status << '\n';
  return status.ok() ? 0 : 1;
}
