// The edits of dims, bounds, outputs and storage.
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/clip.h"
#include "onnxedit/commands/command.h"
#include "onnxedit/dims.h"
#include "onnxedit/extract.h"

namespace onnxedit {
namespace {

absl::StatusOr<EditReport> SetDimsCommand(Model& model, const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const NamedDims dims, arguments.DimsFor("NAME=DIMS", model));
  ABSL_ASSIGN_OR_RETURN(const SetDimsOptions options, arguments.DimsOptions());
  return SetDims(model, dims, options);
}

absl::StatusOr<EditReport> SetClipCommand(Model& model, const Arguments& arguments) {
  ClipOptions options{.nodes = arguments.Nodes(), .all = arguments.Has("--all")};
  ABSL_ASSIGN_OR_RETURN(options.min, arguments.Real("--min"));
  ABSL_ASSIGN_OR_RETURN(options.max, arguments.Real("--max"));
  ABSL_ASSIGN_OR_RETURN(options.where_min, arguments.Real("--where-min"));
  ABSL_ASSIGN_OR_RETURN(options.where_max, arguments.Real("--where-max"));
  return SetClip(model, options);
}

absl::StatusOr<EditReport> ExtractCommand(Model& model, const Arguments& arguments) {
  const Cut cut{arguments.List("--inputs"), arguments.List("--outputs")};
  if (arguments.Nodes().empty()) return Extract(model, cut);
  if (!cut.inputs.empty() || !cut.outputs.empty())
    return Invalid("choose either values (--inputs, --outputs) or nodes (--nodes, --op)");
  return ExtractNodes(model, arguments.Nodes());
}

absl::Status ConfigureRepack(const Arguments& arguments, SaveOptions& options) {
  if (arguments.Has("--external") && arguments.Has("--embed"))
    return Invalid("choose either --external or --embed");
  if (arguments.Has("--external")) options.weights = SaveOptions::Weights::kExternal;
  if (arguments.Has("--embed")) options.weights = SaveOptions::Weights::kEmbedded;
  options.compact = !options.share_weights;
  return absl::OkStatus();
}

}  // namespace

void AddEditCommands(std::vector<Command>& commands) {
  constexpr auto kEdit = Command::Group::kEdit;
  commands.push_back(
      {.name = "set-dims",
       .group = kEdit,
       .summary = "Set the dims of inputs; outputs and inner shapes follow.",
       .parameters = {Many("NAME=DIMS", "",
                           "An input or output. Each dim is a number, a symbol, -1 (a fresh "
                           "symbol) or _ (keep)."),
                      BatchOption(), SymbolOption(),
                      Flag("--keep-targets", "Take sizes inside the graph as meant; repair none.")},
       .example = "input=1,3,224,224",
       .edit = SetDimsCommand,
       .keeps = Expectation::kSameResults});
  commands.push_back(
      {.name = "set-clip",
       .group = kEdit,
       .summary = "Set the bounds of Clip nodes, such as ReLU6's.",
       .parameters = {One("--min", "X", "The new lower bound."),
                      One("--max", "Y", "The new upper bound."),
                      Many("--nodes", "PATTERN", "Only these Clips."), ScopeOption(),
                      One("--where-min", "X", "Only Clips whose lower bound is X now."),
                      One("--where-max", "Y", "Only Clips whose upper bound is Y now."),
                      Flag("--all", "All Clips, even if their bounds differ or are computed.")},
       .example = "--min 0 --max 4",
       .edit = SetClipCommand});
  commands.push_back(
      {.name = "extract",
       .group = kEdit,
       .summary = "Cut out the sub-model between values, or of nodes.",
       .parameters = {Many("--inputs", "VALUE",
                           "Default: the model's own that it needs. VALUE=float32[1,3] gives a "
                           "type that cannot be inferred."),
                      Many("--outputs", "VALUE",
                           "Default: the model's own that depend on the inputs."),
                      NodesOption(), OpOption(), ScopeOption()},
       .example = "--outputs features",
       .edit = ExtractCommand,
       .keeps = Expectation::kSameValues});
  commands.push_back({.name = "add-output",
                      .group = kEdit,
                      .summary = "Make inner values outputs too.",
                      .parameters = {Required(Many("PATTERN", "", "Values of the main graph."))},
                      .example = "features",
                      .edit =
                          [](Model& model, const Arguments& arguments) {
                            return AddOutputs(model, arguments.List("PATTERN"));
                          },
                      .keeps = Expectation::kSameResults});
  commands.push_back({.name = "remove-output",
                      .group = kEdit,
                      .summary = "Drop outputs, with what only they needed.",
                      .parameters = {Required(Many("PATTERN", "", "Outputs."))},
                      .example = "pooled",
                      .edit =
                          [](Model& model, const Arguments& arguments) {
                            return RemoveOutputs(model, arguments.List("PATTERN"));
                          },
                      .keeps = Expectation::kSameResults});
  commands.push_back(
      {.name = "repack",
       .group = kEdit,
       .summary = "Save again, with weights inside or in a data file.",
       .parameters = {Flag("--external", "Put tensors of 1 KiB or more in OUT.data, page-aligned."),
                      Flag("--embed", "Put all tensors inside; the model must be under 2 GiB.")},
       .example = "--external",
       .edit = [](Model&, const Arguments&) { return absl::StatusOr<EditReport>(EditReport()); },
       .infers = false,
       .keeps = Expectation::kSameResults,
       .configure_save = ConfigureRepack});
  commands.push_back({.name = "infer-shapes",
                      .group = kEdit,
                      .summary = "Record the type and shape of every value.",
                      .edit = [](Model& model, const Arguments&) { return RecordShapes(model); },
                      .keeps = Expectation::kSameResults});
}

}  // namespace onnxedit
