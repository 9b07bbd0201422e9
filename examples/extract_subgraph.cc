// Cuts out the part of a model between two values.
#include "onnxedit/onnxedit.h"
#include "run_example.h"

static absl::Status Run(std::span<char*> args) {
  ABSL_ASSIGN_OR_RETURN(onnxedit::Model model, onnxedit::Load(args[0]));
  ABSL_RETURN_IF_ERROR(
      onnxedit::Extract(model, {.inputs = {args[1]}, .outputs = {args[2]}}).status());
  return onnxedit::Save(model, args[3]).status();
}

int main(int argc, char** argv) { return RunExample(argc, argv, "IN FROM TO OUT", Run); }
