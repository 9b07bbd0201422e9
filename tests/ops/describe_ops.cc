// Prints the table of op facts as JSON, for the tests that hold it against ONNX and its runtime.
// Given model files, it prints the axis labels of each one's first node instead, a line each.
#include <iostream>

#include "nlohmann/json.hpp"
#include "onnxedit/io.h"
#include "onnxedit/ops/parameters.h"
#include "onnxedit/shape/axis_map.h"

namespace onnxedit {
namespace {

nlohmann::json Describe(const OpDomain& domain, const OpFacts& op) {
  nlohmann::json parameters = nlohmann::json::object();
  for (const OpInput& input : op.inputs) {
    for (int opset = 1; opset <= 64 && !input.parameter.empty(); ++opset) {
      const std::optional<size_t> slot = ParameterSlot(op, input.parameter, opset);
      parameters[std::string(input.parameter)].push_back(slot ? static_cast<int>(*slot) : -1);
    }
  }
  std::vector<bool> is_value;
  std::vector<bool> is_shape_only;
  for (size_t slot = 0; slot < 16; ++slot) {
    is_value.push_back(HoldsValues(op.role(slot)));
    is_shape_only.push_back(op.role(slot) == InputRole::kShapeOnly);
  }
  return {{"domain", domain.name},
          {"name", op.name},
          {"inputs", op.inputs.size()},
          {"slots_by_opset", parameters},
          {"is_value", is_value},
          {"is_shape_only", is_shape_only},
          {"pure", op.is_pure()},
          {"control", op.kind == OpKind::kControl},
          {"elementwise", op.is_elementwise()},
          {"reshapes", op.kind == OpKind::kReshape},
          {"moves", op.only_moves_data()},
          {"keeps_range", op.range == ValueRange::kKeeps},
          {"bounded", op.range == ValueRange::kBounded},
          {"commutative", op.Has(kCommutative)},
          {"idempotent", op.Has(kIdempotent)},
          {"involution", op.Has(kInvolution)}};
}

nlohmann::json LabelsOf(const Model& model) {
  const Shapes shapes = InferShapes(model);
  const Node& node = *model.graph().nodes().front();
  const AxisMap map =
      MapAxes(model, node, node.proto(),
              [&](const Value& value) -> const ValueShape& { return shapes[value]; });
  return {{"inputs", map.inputs}, {"outputs", map.outputs}, {"broadcasts", map.broadcasts}};
}

}  // namespace
}  // namespace onnxedit

int main(int count, char** arguments) {
  for (const char* path : std::span(arguments, count).subspan(1))
    std::cout << onnxedit::LabelsOf(onnxedit::Load(path).value()) << '\n';
  if (count > 1) return 0;
  for (const onnxedit::OpDomain& domain : onnxedit::OpTable()) {
    for (const onnxedit::OpFacts& op : domain.ops)
      std::cout << onnxedit::Describe(domain, op) << '\n';
  }
}
