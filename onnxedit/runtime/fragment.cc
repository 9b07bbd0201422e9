#include "onnxedit/runtime/fragment.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "onnxedit/model/index.h"

namespace onnxedit {

std::vector<const Node*> NodesBehind(std::span<const Value* const> outputs,
                                     absl::FunctionRef<bool(const Value&)> is_given) {
  std::vector<const Node*> order;
  absl::flat_hash_set<const Node*> seen;
  // A node is on the stack twice: to be opened, and then to be listed.
  std::vector<std::pair<const Node*, bool>> stack;
  const auto push = [&](const Value* value) {
    if (value->producer() && !is_given(*value)) stack.emplace_back(value->producer(), false);
  };
  std::for_each(outputs.rbegin(), outputs.rend(), push);
  while (!stack.empty()) {
    const auto [node, opened] = stack.back();
    stack.pop_back();
    if (opened) {
      order.push_back(node);
    } else if (seen.insert(node).second) {
      stack.emplace_back(node, true);
      std::ranges::for_each(node->Dependencies(), push);
    }
  }
  return order;
}

onnx::ModelProto MakeFragment(
    const Model& model, std::span<const Node* const> nodes, std::span<const Value* const> outputs,
    absl::FunctionRef<std::optional<onnx::TypeProto>(const Value&)> input_type) {
  const onnx::ModelProto& whole = model.structure();
  const onnx::FunctionProto* function =
      nodes.empty() ? nullptr : nodes[0]->graph().root().function();
  onnx::ModelProto proto;
  // From IR 4 on, initializers need not be inputs.
  proto.set_ir_version(std::max<int64_t>(whole.ir_version(), 4));
  *proto.mutable_opset_import() = function ? function->opset_import() : whole.opset_import();
  if (proto.opset_import().empty()) proto.add_opset_import()->set_version(1);
  onnx::GraphProto& graph = *proto.mutable_graph();
  graph.set_name("fragment");

  absl::flat_hash_set<const Value*> present;
  const auto provide = [&](const Value* value) {
    if (!present.insert(value).second) return;
    if (std::optional<onnx::TypeProto> type = input_type(*value)) {
      onnx::ValueInfoProto& input = *graph.add_input();
      input.set_name(value->name());
      *input.mutable_type() = *std::move(type);
    }
    if (value->initializer()) *graph.add_initializer() = *value->initializer();
    if (value->sparse_initializer()) *graph.add_sparse_initializer() = *value->sparse_initializer();
  };
  bool calls = false;
  for (const Node* node : nodes) present.insert(node->outputs().begin(), node->outputs().end());
  for (const Node* node : nodes) {
    std::ranges::for_each(node->Dependencies(), provide);
    *graph.add_node() = Index::Snapshot(*node);
    calls |= model.FunctionCalledBy(*node) || !node->subgraphs().empty();
  }
  for (const Value* output : outputs) {
    provide(output);
    graph.add_output()->set_name(output->name());
  }
  if (calls) *proto.mutable_functions() = whole.functions();
  return proto;
}

}  // namespace onnxedit
