#include <algorithm>

#include "onnx/inliner/inliner.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/convert.h"
#include "onnxedit/model/index.h"
#include "onnxedit/shape/calls.h"
#include "onnxedit/shape/inference.h"
#include "onnxedit/shape/op_inference.h"
#include "onnxedit/shape/structure.h"

namespace onnxedit {
namespace {

// ONNX's inliner ignores default attributes, so each call gets its own.
absl::Status PassDefaults(Transaction& edit) {
  for (const Node* call : edit.model().nodes()) {
    const Graph* function = edit.model().FunctionCalledBy(*call);
    if (function == nullptr) continue;
    for (const onnx::AttributeProto& fallback : function->function()->attribute_proto()) {
      const onnx::AttributeProto* given = call->attribute(fallback.name());
      const onnx::FunctionProto* caller = call->graph().root().function();
      if (given == nullptr) {
        ABSL_RETURN_IF_ERROR(edit.SetAttribute(*call, fallback));
      } else if (caller && std::ranges::count(caller->attribute(), given->ref_attr_name()) > 0) {
        return Refused("cannot inline the functions: ", call->Describe(), " passes on ",
                       Quote(fallback.name()), ", which has a default in one function only");
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<EditReport> InlineFunctions(Model& model) {
  Transaction edit(model);
  const std::vector<const Graph*> functions = model.functions();
  if (functions.empty()) return edit.Commit();
  ABSL_RETURN_IF_ERROR(WithContext("cannot inline the functions", CheckCallsExpand(model)));
  edit.RefreshShapes();
  // ONNX's inliner takes a sound model on trust.
  for (const Fault& fault : CheckStructure(model)) {
    if (fault.kind != Fault::Kind::kOrder)
      return Refused("cannot inline the functions: ", fault.message);
  }
  ABSL_RETURN_IF_ERROR(PassDefaults(edit));
  onnx::ModelProto inlined = edit.index().Snapshot();
  // The check has shown that each op is the same in both opsets, so the inliner need not convert.
  for (onnx::FunctionProto& function : *inlined.mutable_functions()) {
    for (onnx::OperatorSetIdProto& import : *function.mutable_opset_import()) {
      import.set_version(model.opset(model.graph(), import.domain()).value_or(import.version()));
      if (!model.opset(model.graph(), import.domain()) &&
          std::ranges::count(inlined.opset_import(), import.domain(),
                             &onnx::OperatorSetIdProto::domain) == 0)
        *inlined.add_opset_import() = import;
    }
  }
  try {
    onnx::inliner::InlineLocalFunctions(inlined);
  } catch (const std::exception& error) {
    return Refused("cannot inline the functions: ", Reword(error));
  }
  // The faults that the model came with move to the new nodes. Those of earlier edits must not.
  const bool has_only_old_faults = !CurrentInference(model)->faults.empty() && edit.Check().ok();
  const std::vector<const Node*> nodes = model.graph().nodes();
  edit.Report(EditReport::Change::OfNodeCount(std::ssize(nodes), inlined.graph().node_size()));
  for (const Node* node : nodes) edit.index().RemoveNode(*node);
  for (onnx::NodeProto& node : *inlined.mutable_graph()->mutable_node())
    edit.index().AddNode(model.graph(), std::move(node));
  edit.RemoveUnusedFunctions(functions);
  edit.EditHeader(
      [&](onnx::ModelProto& header) { *header.mutable_opset_import() = inlined.opset_import(); });
  edit.RefreshShapes({.same_results = true});
  const std::shared_ptr<const InferenceResult> now = CurrentInference(model);
  for (const Fault& fault : now->faults) {
    if (has_only_old_faults) edit.Excuse(*fault.node);
  }
  return edit.Commit();
}

}  // namespace onnxedit
