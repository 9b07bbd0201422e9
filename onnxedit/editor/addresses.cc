#include "onnxedit/editor/addresses.h"

#include <algorithm>
#include <map>

#include "onnxedit/model/model_state.h"

namespace onnxedit {
namespace {

using Nodes = std::vector<const Node*>;

std::optional<NodeFilter> AddressOf(const Model& model, const Node& node) {
  for (const std::string& scope : {std::string(), node.graph().path()}) {
    for (const std::string& key : {node.name(), node.output() ? node.output()->name() : ""}) {
      NodeFilter filter{.names = {key}, .scope = scope};
      if (!key.empty() && SplitsWhole(model, key) &&
          SelectNodes(model, filter).value_or(Nodes()) == Nodes{&node})
        return filter;
    }
  }
  return std::nullopt;
}

}  // namespace

bool SplitsWhole(const Model& model, std::string_view name) {
  const Index& index = *model.state().index;
  for (size_t at = name.find('='); at != name.npos; at = name.find('=', at + 1)) {
    if (!index.ValuesNamed(name.substr(0, at)).empty() ||
        !index.NodesNamed(name.substr(0, at)).empty())
      return false;
  }
  return true;
}

Json Targets(const Model& model, std::span<const Node* const> nodes) {
  std::map<std::string, std::vector<std::string>> by_scope;
  for (const Node* node : nodes) {
    const std::optional<NodeFilter> address = AddressOf(model, *node);
    if (!address) return Json::array();
    by_scope[address->scope].push_back(address->names[0]);
  }
  // Nodes of one graph go in one line.
  const auto is_apart = [&](const Node* node) { return &node->graph() != &nodes[0]->graph(); };
  if (by_scope.size() == 2 && std::ranges::none_of(nodes, is_apart)) {
    auto unscoped = by_scope.extract("");
    std::ranges::move(unscoped.mapped(), std::back_inserter(by_scope.begin()->second));
  }
  Json targets = Json::array();
  for (const auto& [scope, keys] : by_scope) targets.push_back({{"nodes", keys}, {"scope", scope}});
  return targets;
}

}  // namespace onnxedit
