// Lowers each ReLU6's upper bound to 4, and leaves other Clips alone.
#include "onnxedit/onnxedit.h"
#include "run_example.h"

static absl::Status Run(std::span<char*> args) {
  ABSL_ASSIGN_OR_RETURN(onnxedit::Model model, onnxedit::Load(args[0]));
  ABSL_RETURN_IF_ERROR(
      onnxedit::SetClip(model, {.max = 4, .where_min = 0, .where_max = 6}).status());
  return onnxedit::Save(model, args[1]).status();
}

int main(int argc, char** argv) { return RunExample(argc, argv, "IN OUT", Run); }
