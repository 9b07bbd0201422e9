#include "onnxedit/shape/calls.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"

namespace onnxedit {
namespace {

constexpr int64_t kMostNodes = 5'000'000;
constexpr int kDeepestCall = 100;  // As in ONNX's checker.

struct Expansion {
  int64_t nodes = 0;  // Stops counting just past the limit.
  int depth = 0;
  int open_calls = 0;  // Only a recursion leaves any.
  std::vector<const Graph*> callers;
};

// Peels off the functions that call nothing that is left.
absl::flat_hash_map<const Graph*, Expansion> Expand(const Model& model) {
  absl::flat_hash_map<const Graph*, Expansion> all;
  std::vector<const Graph*> leaves = model.functions();
  for (const Graph* function : leaves) all[function];
  for (const Node* node : leaves.empty() ? std::vector<const Node*>() : model.nodes()) {
    const Graph* root = &node->graph().root();
    ++all[root].nodes;
    if (const Graph* callee = model.FunctionCalledBy(*node)) {
      ++all[root].open_calls;
      all[callee].callers.push_back(root);
    }
  }
  std::erase_if(leaves, [&](const Graph* function) { return all.at(function).open_calls > 0; });
  for (size_t i = 0; i < leaves.size(); ++i) {
    const Expansion& leaf = all.at(leaves[i]);
    for (const Graph* graph : leaf.callers) {
      Expansion& caller = all.at(graph);
      caller.nodes = std::min(caller.nodes + leaf.nodes, kMostNodes + 1);
      caller.depth = std::max(caller.depth, leaf.depth + 1);
      if (--caller.open_calls == 0) leaves.push_back(graph);
    }
  }
  return all;
}

}  // namespace

std::vector<const Graph*> RecursiveFunctions(const Model& model) {
  const auto all = Expand(model);
  std::vector<const Graph*> functions = model.functions();
  std::erase_if(functions, [&](const Graph* function) { return all.at(function).open_calls == 0; });
  return functions;
}

absl::Status CheckCallsExpand(const Model& model) {
  const auto all = Expand(model);
  for (const Graph* function : model.functions()) {
    if (all.at(function).open_calls > 0)
      return Refused("function ", Quote(function->path()), " is recursive, or calls one that is");
  }
  const auto main = all.find(&model.graph());
  if (main == all.end()) return absl::OkStatus();
  if (main->second.depth > kDeepestCall)
    return Refused("functions call each other deeper than the limit of ", kDeepestCall);
  if (main->second.nodes > kMostNodes)
    return Refused("the calls of functions come to more nodes than the limit of 5 million");
  return absl::OkStatus();
}

}  // namespace onnxedit
