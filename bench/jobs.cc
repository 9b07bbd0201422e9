// The jobs of jobs.py, through the C++ library: jobs JOB MODEL OUT INPUT WEIGHT VALUE OUTPUT.
#include <iostream>
#include <map>

#include "onnxedit/onnxedit.h"

namespace onnxedit {
namespace {

using Words = std::vector<std::string>;

absl::Status Read(const std::string& job, const Model& model, const std::string& weight) {
  if (job == "info") Summarize(model);
  if (job == "nodes") InferShapes(model);
  if (job == "print") Print(model);
  if (job == "check") Check(model);
  if (job == "get-tensor") return model.Read(*model.graph().Find(weight)).status();
  if (job == "tensors") {
    for (const Value* constant : ListConstants(model))
      ABSL_RETURN_IF_ERROR(ComputeStats(model, *constant).status());
  }
  if (job == "run") {
    ABSL_ASSIGN_OR_RETURN(const NamedTensors inputs, MakeInputs(model));
    ABSL_ASSIGN_OR_RETURN(const Session session, Session::Create(model));
    return session.Run(inputs).status();
  }
  if (job != "diff" && job != "compare") return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const Model other, Load(model.path()));
  return job == "diff" ? Diff(model, other).status() : Compare(model, other).status();
}

absl::Status Run(const Words& words) {
  const std::string& x = words[3];
  const std::string& w = words[4];
  const std::string& t = words[5];
  const std::string& y = words[6];
  ABSL_ASSIGN_OR_RETURN(Model m, Load(words[1]));
  const std::map<std::string, std::function<absl::StatusOr<EditReport>()>> edits = {
      {"set-dims", [&] { return SetDims(m, {}, {.batch = 1}); }},
      {"set-tensor", [&] { return SetTensors(m, {{w, "0.5"}}, {.fill = true}); }},
      {"set-clip", [&] { return SetClip(m, {.max = 5, .all = true}); }},
      {"extract", [&] { return Extract(m, {.outputs = {t}}); }},
      {"add-output", [&] { return AddOutputs(m, {t}); }},
      {"remove-output", [&] { return RemoveOutputs(m, {y}); }},
      {"repack", [] { return EditReport(); }},
      {"infer-shapes", [&] { return RecordShapes(m); }},
      {"simplify", [&] { return Simplify(m); }},
      {"rename", [&] { return RenameValues(m, {{t, "cut"}}); }},
      {"set-attr", [&] { return SetAttributes(m, {.op_types = {"Gemm"}}, {{"alpha", "2"}}); }},
      {"set-type", [&] { return SetTypes(m, {{y, onnx::TensorProto::FLOAT16}}); }},
      {"set-metadata", [&] { return SetMetadata(m, {{"a", "b"}}); }},
      {"remove-node", [&] { return RemoveNodes(m, {{t}}); }},
      {"insert-node", [&] { return InsertNode(m, t, {"Relu"}); }},
      {"replace-node", [&] { return ReplaceNodes(m, {{t}}, {"Abs"}); }},
      {"add-node", [&] { return AddNode(m, "added = Neg(\"" + t + "\")"); }},
      {"add-input", [&] { return AddInput(m, "added", "int8[1]"); }},
      {"remove-input", [&] { return RemoveInputs(m, {x}); }},
      {"add-tensor", [&] { return AddTensor(m, "added", "1"); }},
      {"set-input", [&] { return SetInputs(m, {{y}}, {{0, x}}); }},
      {"rewire", [&] { return Rewire(m, {{t, x}}); }},
      {"merge", [&] { return Merge(m, Load(words[1]).value(), {{y, x}}); }},
      {"convert", [&] { return ConvertToFloat16(m); }},
      {"quantize", [&] { return Quantize(m); }},
  };
  if (!edits.contains(words[0])) return Read(words[0], m, w);
  ABSL_RETURN_IF_ERROR(edits.at(words[0])().status());
  return Save(m, words[2]).status();
}

}  // namespace
}  // namespace onnxedit

int main(int argc, char** argv) {
  const absl::Status status = argc == 8 ? onnxedit::Run({argv + 1, argv + argc})
                                        : absl::InvalidArgumentError("see the top of jobs.cc");
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
