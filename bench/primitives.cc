// Prints the seconds that 10,000 primitive edits take on a model that is a chain, commit included.
#include <array>
#include <chrono>
#include <iostream>

#include "onnxedit/onnxedit.h"

static absl::Status Time(const char* path) {
  ABSL_ASSIGN_OR_RETURN(onnxedit::Model model, onnxedit::Load(path));
  const std::vector<const onnxedit::Node*> nodes = model.graph().nodes();
  const auto start = std::chrono::steady_clock::now();
  onnxedit::Transaction edit(model);
  for (size_t i = 1; i <= 2000; ++i) {
    const onnxedit::Node& node = *nodes[i * (nodes.size() - 3) / 2000];
    const onnxedit::Node& before = *node.input(0)->producer();
    ABSL_ASSIGN_OR_RETURN(const auto* added,
                          edit.AddOp(model.graph(), "Abs", std::array{before.input(0)}, "abs"));
    ABSL_RETURN_IF_ERROR(edit.SetInput(node, 0, added));
    ABSL_RETURN_IF_ERROR(edit.RemoveNode(before));
    ABSL_RETURN_IF_ERROR(edit.Rename(*node.output(), edit.UniqueName("renamed")));
    ABSL_RETURN_IF_ERROR(edit.RenameNode(node, edit.UniqueName("node")));
  }
  ABSL_RETURN_IF_ERROR(edit.Commit().status());
  std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()
            << '\n';
  return absl::OkStatus();
}

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 2 ? Time(argv[1]) : absl::InvalidArgumentError("usage: primitives MODEL");
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
