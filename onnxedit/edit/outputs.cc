#include <algorithm>

#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/extract.h"

namespace onnxedit {

absl::StatusOr<EditReport> AddOutputs(Model& model, const std::vector<std::string>& patterns) {
  ABSL_ASSIGN_OR_RETURN(const auto values, SelectValues(model, patterns));
  const bool any_glob = std::ranges::any_of(patterns, IsGlob);
  const bool any_computed =
      std::ranges::any_of(values, [](const Value* v) { return v->producer() && !v->has_data(); });
  Transaction edit(model);
  for (const Value* value : values) {
    // A glob is after what the model computes, not the weights and inputs that it also matches.
    const bool is_source = value->has_data() || value->is_input();
    if (any_glob && any_computed && is_source && std::ranges::count(patterns, value->name()) == 0)
      continue;
    if (value->is_output()) {
      edit.Note(Quote(value->name()) + " is an output already");
    } else {
      ABSL_RETURN_IF_ERROR(edit.AddOutput(model.graph(), *value));
    }
  }
  return edit.Commit();
}

absl::StatusOr<EditReport> RemoveOutputs(Model& model, const std::vector<std::string>& patterns) {
  const Graph& graph = model.graph();
  ABSL_ASSIGN_OR_RETURN(std::vector<const Value*> outputs,
                        SelectAmong(graph.outputs(), patterns, "output"));
  const std::vector<const Graph*> called = model.CalledFunctions();
  const int64_t before = std::ssize(graph.nodes());

  Transaction edit(model);
  for (const Value* output : outputs) {
    if (output->is_output()) ABSL_RETURN_IF_ERROR(edit.RemoveOutput(graph, *output));
  }
  if (graph.outputs().empty())
    return Refused("that would leave no output; use add-output first, or extract");
  edit.RemoveUnused(outputs, Rewriter::Inputs::kGo);
  edit.RemoveUnusedFunctions(called);
  const int64_t after = std::ssize(graph.nodes());
  if (after != before) edit.Report(EditReport::Change::OfNodeCount(before, after));
  return edit.Commit();
}

}  // namespace onnxedit
