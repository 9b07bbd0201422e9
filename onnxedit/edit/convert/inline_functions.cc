#include "onnx/inliner/inliner.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/convert.h"
#include "onnxedit/model/index.h"
#include "onnxedit/shape/inference.h"
#include "onnxedit/shape/op_inference.h"
#include "onnxedit/shape/structure.h"

namespace onnxedit {

absl::StatusOr<EditReport> InlineFunctions(Model& model) {
  Transaction edit(model);
  const std::vector<const Graph*> functions = model.functions();
  if (functions.empty()) return edit.Commit();
  edit.RefreshShapes();
  // ONNX's inliner takes a sound model on trust.
  for (const Fault& fault : CheckStructure(model)) {
    if (fault.kind != Fault::Kind::kOrder)
      return Refused("cannot inline the functions: ", fault.message);
  }
  onnx::ModelProto inlined = edit.index().Snapshot();
  // The check has shown that each op is the same in both opsets, so the inliner need not convert.
  for (onnx::FunctionProto& function : *inlined.mutable_functions()) {
    for (onnx::OperatorSetIdProto& import : *function.mutable_opset_import()) {
      import.set_version(model.opset(model.graph(), import.domain()).value_or(import.version()));
    }
  }
  try {
    onnx::inliner::InlineLocalFunctions(inlined);
  } catch (const std::exception& error) {
    return Refused("cannot inline the functions: ", Reword(error));
  }
  const bool had_faults = !CurrentInference(model)->faults.empty();
  const std::vector<const Node*> nodes = model.graph().nodes();
  edit.Report({"graph", "size", Count(std::ssize(nodes), "node"),
               Count(inlined.graph().node_size(), "node")});
  for (const Node* node : nodes) edit.index().RemoveNode(*node);
  for (onnx::NodeProto& node : *inlined.mutable_graph()->mutable_node())
    edit.index().AddNode(model.graph(), std::move(node));
  for (const Node* node : had_faults ? model.nodes() : std::vector<const Node*>())
    edit.Excuse(*node);
  edit.RemoveUnusedFunctions(functions);
  edit.EditHeader(
      [&](onnx::ModelProto& header) { *header.mutable_opset_import() = inlined.opset_import(); });
  edit.RefreshShapes({.same_results = true});
  return edit.Commit();
}

}  // namespace onnxedit
