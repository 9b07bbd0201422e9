// A converter's pass over a ModelProto that it already holds: no weight is copied.
#include <fstream>

#include "onnxedit/onnxedit.h"
#include "run_example.h"

// Fixes the batch at 1, and doubles each float bias.
static absl::StatusOr<onnx::ModelProto> Prepare(onnx::ModelProto proto) {
  ABSL_ASSIGN_OR_RETURN(onnxedit::Model model, onnxedit::FromProto(std::move(proto)));
  onnxedit::Transaction edit(model);
  ABSL_RETURN_IF_ERROR(onnxedit::SetDims(model, {}, {.batch = 1}).status());
  ABSL_ASSIGN_OR_RETURN(const auto biases, onnxedit::FindConstants(model, "*.bias"));
  for (const onnxedit::Value* bias : biases) {
    ABSL_ASSIGN_OR_RETURN(const onnxedit::Tensor old, model.Read(*bias));
    ABSL_ASSIGN_OR_RETURN(const std::span<const float> values, old.View<float>());
    std::vector<float> doubled;
    for (const float value : values) doubled.push_back(2 * value);
    ABSL_RETURN_IF_ERROR(edit.SetConstant(*bias, *onnxedit::Tensor::Of(old.dims(), doubled)));
  }
  ABSL_RETURN_IF_ERROR(edit.Commit().status());
  return onnxedit::ToProto(std::move(model));
}

static absl::Status Run(std::span<char*> args) {
  onnx::ModelProto proto;
  std::ifstream in(args[0], std::ios::binary);
  if (!in || !proto.ParseFromIstream(&in)) return absl::InvalidArgumentError("cannot read IN");
  ABSL_ASSIGN_OR_RETURN(proto, Prepare(std::move(proto)));
  std::ofstream out(args[1], std::ios::binary);
  return proto.SerializeToOstream(&out) ? absl::OkStatus()
                                        : absl::DataLossError("cannot write OUT");
}

int main(int argc, char** argv) { return RunExample(argc, argv, "IN OUT", Run); }
