#include "onnxedit/base/errors.h"
#include "onnxedit/commands/command.h"
#include "onnxedit/merge.h"
#include "onnxedit/precision.h"

namespace onnxedit {
namespace {

absl::StatusOr<EditReport> ConvertCommand(Model& model, const Arguments& arguments) {
  ConvertOptions options{.inline_functions = arguments.Has("--inline-functions"),
                         .float16 = arguments.Has("--float16"),
                         .float32 = arguments.Has("--float32"),
                         .convert_io = arguments.Has("--convert-io")};
  ABSL_ASSIGN_OR_RETURN(options.opset, arguments.Whole("--opset", 1));
  ABSL_ASSIGN_OR_RETURN(options.ir_version, arguments.Whole("--ir-version", 1));
  return Convert(model, options);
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
                      .summary = "Store MatMul, Gemm and Gather weights in 8 bits.",
                      .edit = [](Model& model, const Arguments&) { return Quantize(model); },
                      .keeps = Expectation::kQuantized});
}

}  // namespace onnxedit
