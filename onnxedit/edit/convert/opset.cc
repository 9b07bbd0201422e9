#include <algorithm>
#include <map>
#include <set>

#include "onnx/defs/schema.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/convert.h"
#include "onnxedit/edit/convert/function_bodies.h"
#include "onnxedit/edit/convert/ir_version.h"
#include "onnxedit/edit/convert/node_conversion.h"
#include "onnxedit/model/domains.h"
#include "onnxedit/model/model_state.h"
#include "onnxedit/shape/known_opsets.h"

namespace onnxedit {
namespace {

// The nodes that cannot be converted, by op and reason.
using Blockers = std::map<std::pair<std::string, std::string>, std::vector<std::string>>;

bool IsStandard(const onnx::OperatorSetIdProto& import) {
  return CanonicalDomain(import.domain()).empty();
}

absl::StatusOr<Blockers> ConvertNodes(Transaction& edit, int64_t opset) {
  const Model& model = edit.model();
  ABSL_ASSIGN_OR_RETURN(int64_t rewritten, ExpandFunctionBodies(edit, opset));
  const Shapes shapes = InferShapes(model);
  Blockers blockers;
  std::set<std::string_view> notes;
  for (const Node* node : model.nodes()) {
    if (node->is_removed()) continue;
    NodeConversion conversion(edit, shapes, *node, model.opset(node->graph()).value_or(opset),
                              opset);
    const absl::StatusOr<bool> changed = conversion.Convert();
    if (!changed.ok()) {
      blockers[{node->op_type(), std::string(changed.status().message())}].push_back(node->name());
    }
    rewritten += changed.value_or(false) ? 1 : 0;
    if (!conversion.note.empty()) notes.insert(conversion.note);
  }
  if (rewritten > 0) edit.Note(absl::StrCat("rewrote ", Count(rewritten, "node")));
  for (const std::string_view note : notes) edit.Note(std::string(note));
  return blockers;
}

absl::Status Refusal(Model& model, const Blockers& blockers, int64_t opset) {
  std::string text = absl::StrCat("the model cannot be converted to opset ", opset, ":");
  for (const auto& [cause, nodes] : blockers) {
    absl::StrAppend(&text, "\n  ", Escape(cause.first), nodes.size() == 1 ? " node " : " nodes ",
                    QuoteList(nodes, nodes.size()), ": ", cause.second);
  }
  if (opset < model.opset()) {
    const auto works = [&](int64_t higher) {
      Transaction trial(model);
      const absl::StatusOr<Blockers> left = ConvertNodes(trial, higher);
      return left.ok() && left->empty();
    };
    int64_t lowest = opset + 1;
    while (lowest < model.opset() && !works(lowest)) ++lowest;
    absl::StrAppend(&text, "\nThe lowest opset that would work is ", lowest);
  }
  return Refused(text);
}

void SetImports(Transaction& edit, int64_t opset) {
  edit.EditHeader([&](onnx::ModelProto& header) {
    if (std::ranges::none_of(header.opset_import(), IsStandard))
      header.add_opset_import()->set_domain("");
    for (onnx::OperatorSetIdProto& import : *header.mutable_opset_import()) {
      if (IsStandard(import)) import.set_version(opset);
    }
  });
  for (const Graph* function : edit.model().functions()) {
    for (const onnx::OperatorSetIdProto& import : function->function()->opset_import()) {
      onnx::OperatorSetIdProto changed = import;
      if (IsStandard(import)) changed.set_version(opset);
      edit.model().state().journal.Assign(Mutable(import), std::move(changed));
    }
  }
}

}  // namespace

absl::StatusOr<EditReport> ConvertOpset(Model& model, int64_t opset) {
  const int64_t newest = NewestOpset();
  if (opset < 1 || opset > newest)
    return Invalid("there is no opset ", opset, "; this build knows 1 to ", newest);
  ABSL_RETURN_IF_ERROR(CheckOpsetIsKnown(model));
  Transaction edit(model);
  edit.RefreshShapes();
  const int64_t old = model.opset();
  const int64_t ir_version = model.structure().ir_version();
  if (old != opset) edit.Report({"model", "opset", absl::StrCat(old), absl::StrCat(opset)});
  if (opset > old) SetIrVersion(edit, std::max(ir_version, IrVersionFor(opset)));
  Blockers blockers;
  {
    Transaction nodes(model);
    ABSL_ASSIGN_OR_RETURN(blockers, ConvertNodes(nodes, opset));
    if (blockers.empty()) ABSL_RETURN_IF_ERROR(nodes.Commit().status());
  }
  if (!blockers.empty()) return Refusal(model, blockers, opset);
  SetImports(edit, opset);
  edit.RefreshShapes({.same_results = true});
  if (opset < old) {
    // Not below 4, where weights would have to be listed as inputs.
    const int64_t lowest = std::max({int64_t{4}, IrVersionFor(opset), LowestIrVersion(model)});
    SetIrVersion(edit, std::min(ir_version, lowest));
    edit.RefreshShapes({.same_results = true});
  }
  return edit.Commit();
}

}  // namespace onnxedit
