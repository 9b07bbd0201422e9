// Fixes the input of an image model to 1x3x224x224.
#include "onnxedit/onnxedit.h"
#include "run_example.h"

static absl::Status Run(std::span<char*> args) {
  ABSL_ASSIGN_OR_RETURN(onnxedit::Model model, onnxedit::Load(args[0]));
  ABSL_ASSIGN_OR_RETURN(const auto report, onnxedit::SetDims(model, {{"input", {1, 3, 224, 224}}}));
  for (const auto& change : report.changes)
    std::cout << change.name << ": " << change.after << '\n';
  return onnxedit::Save(model, args[1]).status();
}

int main(int argc, char** argv) { return RunExample(argc, argv, "IN OUT", Run); }
