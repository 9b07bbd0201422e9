#include "onnxedit/base/errors.h"
#include "onnxedit/commands/command.h"
#include "onnxedit/convert.h"
#include "onnxedit/merge.h"
#include "onnxedit/precision.h"

namespace onnxedit {
namespace {

absl::StatusOr<EditReport> ConvertCommand(Model& model, const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const auto opset, arguments.Whole("--opset", 1));
  ABSL_ASSIGN_OR_RETURN(const auto ir_version, arguments.Whole("--ir-version", 1));
  const bool half = arguments.Has("--float16");
  const bool single = arguments.Has("--float32");
  const bool inlines = arguments.Has("--inline-functions");
  const PrecisionOptions precision{.convert_io = arguments.Has("--convert-io")};
  if (half && single) return Invalid("choose either --float16 or --float32");
  if (precision.convert_io && !half && !single)
    return Invalid("--convert-io goes with --float16 or --float32");
  if (!opset && !ir_version && !half && !single && !inlines) {
    return Invalid(
        "say what to convert: --opset, --ir-version, --float16, --float32 or --inline-functions");
  }
  Transaction edit(model);
  if (inlines) ABSL_RETURN_IF_ERROR(InlineFunctions(model).status());
  if (opset) ABSL_RETURN_IF_ERROR(ConvertOpset(model, *opset).status());
  if (half) ABSL_RETURN_IF_ERROR(ConvertToFloat16(model, precision).status());
  if (single) ABSL_RETURN_IF_ERROR(ConvertToFloat32(model, precision).status());
  if (ir_version) ABSL_RETURN_IF_ERROR(ConvertIrVersion(model, *ir_version).status());
  return edit.Commit();
}

Expectation WhatConvertKeeps(const Arguments& arguments) {
  return arguments.Has("--float16") || arguments.Has("--float32") ? Expectation::kHalfPrecision
                                                                  : Expectation::kSameResults;
}

absl::StatusOr<EditReport> MergeCommand(Model& model, const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const NamePairs connections,
                        arguments.Pairs("--connect", [&](std::string_view left) {
                          return model.graph().Find(left) != nullptr;
                        }));
  ABSL_ASSIGN_OR_RETURN(const Model second, Load(arguments.Text("SECOND")));
  return Merge(model, second, connections);
}

}  // namespace

void AddConvertCommands(std::vector<Command>& commands) {
  constexpr auto kEdit = Command::Group::kEdit;
  commands.push_back({.name = "merge",
                      .group = kEdit,
                      .summary = "Make one model that feeds a second from the first.",
                      .parameters = {Required(One("SECOND", "", "The model to feed.")),
                                     Many("--connect", "OUT=IN",
                                          "Default: those of the same name, or the only ones.")},
                      .example = "postprocess.onnx",
                      .edit = MergeCommand});
  commands.push_back(
      {.name = "convert",
       .group = kEdit,
       .summary = "Change the opset, IR version or float type; inline functions.",
       .parameters = {One("--opset", "N", "Of the standard domain."),
                      One("--ir-version", "N", "For a runtime that refuses a newer one."),
                      Flag("--float16", "From float32."), Flag("--float32", "From float16."),
                      Flag("--convert-io", "Give inputs and outputs the new float type too."),
                      Flag("--inline-functions",
                           "Replace calls of the model's functions by their bodies.")},
       .example = "--opset 20 --float16",
       .edit = ConvertCommand,
       .keeps_given = WhatConvertKeeps});
  commands.push_back({.name = "quantize",
                      .group = kEdit,
                      .summary = "Store MatMul, Gemm and Gather weights as int8.",
                      .edit = [](Model& model, const Arguments&) { return Quantize(model); },
                      .keeps = Expectation::kQuantized});
}

}  // namespace onnxedit
