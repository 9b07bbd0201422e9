#include "onnxedit/select.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_split.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/model/model_state.h"

namespace onnxedit {
namespace {

// Looks patterns up in a list of names. A pattern that names nothing may be a list: `a,b`.
class Matcher {
 public:
  Matcher(std::vector<std::string_view> names, std::string_view noun, bool may_miss)
      : names_(std::move(names)), noun_(noun), may_miss_(may_miss), chosen_(names_.size()) {}

  // The positions that match, in the order of the patterns, each once.
  absl::StatusOr<std::vector<size_t>> Match(std::span<const std::string> patterns) {
    if (patterns.size() > kMostScans) {
      for (size_t i = 0; i < names_.size(); ++i) by_name_[names_[i]].push_back(i);
    }
    for (const std::string& pattern : patterns) {
      if (Choose(pattern)) continue;
      const std::vector<std::string_view> parts = absl::StrSplit(pattern, ',', absl::SkipEmpty());
      if (parts.empty() && !may_miss_) return Missing(pattern);
      for (const std::string_view part : parts) {
        if (!Choose(part) && !Choose(absl::StripAsciiWhitespace(part)) && !may_miss_)
          return Missing(part);
      }
    }
    return std::move(positions_);
  }

 private:
  static constexpr size_t kMostScans = 4;

  bool Choose(std::string_view pattern) {
    bool any = false;
    const auto choose = [&](size_t i) {
      any = true;
      if (!chosen_[i]) positions_.push_back(i);
      chosen_[i] = true;
    };
    if (const auto found = by_name_.find(pattern); found != by_name_.end()) {
      std::ranges::for_each(found->second, choose);
    }
    for (size_t i = 0; by_name_.empty() && i < names_.size(); ++i) {
      if (names_[i] == pattern) choose(i);
    }
    if (any || !IsGlob(pattern)) return any;
    for (size_t i = 0; i < names_.size(); ++i) {
      if (GlobMatches(pattern, names_[i])) choose(i);
    }
    return any;
  }

  absl::Status Missing(std::string_view pattern) const {
    std::vector<std::string> names(names_.begin(), names_.end());
    std::string hint = Suggest(pattern, names);
    if (hint.empty() && !names.empty() && names.size() <= 8) {
      std::ranges::sort(names);
      names.erase(std::ranges::unique(names).begin(), names.end());
      hint = absl::StrCat(" The model has ", QuoteList(names), ".");
    }
    return NotFound("no ", noun_, IsGlob(pattern) ? " matches " : " is named ", Quote(pattern), ".",
                    hint);
  }

  std::vector<std::string_view> names_;
  std::string_view noun_;
  bool may_miss_;
  absl::flat_hash_map<std::string_view, std::vector<size_t>> by_name_;
  std::vector<bool> chosen_;
  std::vector<size_t> positions_;
};

template <typename T, typename NameOf>
absl::StatusOr<std::vector<const T*>> Select(std::span<const T* const> candidates,
                                             std::span<const std::string> patterns,
                                             std::string_view noun, NameOf name_of,
                                             bool may_miss = false) {
  std::vector<std::string_view> names;
  names.reserve(candidates.size());
  for (const T* candidate : candidates) names.emplace_back(std::invoke(name_of, candidate));
  ABSL_ASSIGN_OR_RETURN(const auto positions,
                        Matcher(std::move(names), noun, may_miss).Match(patterns));
  std::vector<const T*> selected;
  selected.reserve(positions.size());
  for (const size_t position : positions) selected.push_back(candidates[position]);
  return selected;
}

absl::StatusOr<std::vector<const Node*>> SelectByHandle(const NodeFilter& filter) {
  if (!filter.names.empty()) return Invalid("give either names of nodes or the nodes themselves");
  std::vector<const Node*> nodes;
  absl::flat_hash_set<const Node*> seen;
  for (const Node* node : filter.handles) {
    if (node->is_removed()) return Refused(node->Describe(), " was removed");
    if (!filter.op_types.empty() && std::ranges::count(filter.op_types, node->op_type()) == 0)
      continue;
    if (seen.insert(node).second) nodes.push_back(node);
  }
  if (nodes.empty() && !filter.may_miss)
    return NotFound("none of those nodes is a ", QuoteList(filter.op_types));
  return nodes;
}

absl::StatusOr<std::vector<const Node*>> SelectByName(const Model& model,
                                                      const NodeFilter& filter) {
  // One exact name, as in most lines of a script, needs no pass over the graph.
  if (filter.names.size() == 1 && filter.op_types.empty()) {
    std::vector<const Node*> named = model.state().index->NodesNamed(filter.names[0]);
    if (!named.empty()) return named;
    for (const Value* value : model.state().index->ValuesNamed(filter.names[0])) {
      if (value->producer() && value->producer()->output() == value)
        named.push_back(value->producer());
    }
    if (!named.empty()) return named;
  }
  const std::vector<const Node*> all = model.nodes();
  std::vector<const Node*> nodes = all;
  const auto narrow = [&](std::span<const std::string> patterns, std::string_view noun,
                          auto name_of) -> absl::Status {
    if (patterns.empty()) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(const auto matches,
                          Select<Node>(all, patterns, noun, name_of, filter.may_miss));
    const absl::flat_hash_set<const Node*> kept(matches.begin(), matches.end());
    std::erase_if(nodes, [&](const Node* node) { return !kept.contains(node); });
    return absl::OkStatus();
  };
  // Nodes that share a name can be told apart by their outputs.
  absl::flat_hash_set<std::string_view> outputs;
  for (const std::string& name : filter.names) {
    if (model.state().index->NodesNamed(name).empty()) outputs.insert(name);
  }
  ABSL_RETURN_IF_ERROR(narrow(filter.names, "node", [&](const Node* node) -> std::string_view {
    const Value* output = node->output();
    return output && outputs.contains(output->name()) ? output->name() : node->name();
  }));
  ABSL_RETURN_IF_ERROR(narrow(filter.op_types, "op in the model", &Node::op_type));
  if (nodes.empty() && !filter.empty() && !filter.may_miss) {
    return NotFound("none of the nodes ", QuoteList(filter.names), " is a ",
                    QuoteList(filter.op_types));
  }
  return nodes;
}

}  // namespace

absl::StatusOr<std::vector<const Node*>> SelectNodes(const Model& model, const NodeFilter& filter) {
  ABSL_ASSIGN_OR_RETURN(std::vector<const Node*> nodes, filter.handles.empty()
                                                            ? SelectByName(model, filter)
                                                            : SelectByHandle(filter));
  if (filter.scope.empty()) return nodes;
  ABSL_ASSIGN_OR_RETURN(const auto scopes, SelectScopes(model, filter.scope));
  const absl::flat_hash_set<const Graph*> chosen(scopes.begin(), scopes.end());
  std::erase_if(nodes, [&](const Node* node) { return !chosen.contains(&node->graph()); });
  if (nodes.empty() && !filter.may_miss)
    return NotFound("none of those nodes is in ", Quote(filter.scope));
  return nodes;
}

std::vector<const Value*> ValuesOf(const Graph& graph) {
  std::vector<const Value*> values = graph.inputs();
  for (const Value* initializer : graph.initializers()) {
    if (!initializer->is_input()) values.push_back(initializer);
  }
  for (const Node* node : graph.nodes()) {
    std::ranges::copy_if(node->outputs(), std::back_inserter(values), std::identity());
  }
  return values;
}

absl::StatusOr<std::vector<const Value*>> SelectValues(const Model& model,
                                                       std::span<const std::string> patterns) {
  if (patterns.size() == 1) {
    if (const Value* exact = model.graph().Find(patterns[0])) return std::vector{exact};
  }
  auto values = SelectAmong(ValuesOf(model.graph()), patterns, "value");
  if (values.ok()) return values;
  // Two usual mix-ups deserve their own words.
  for (const std::string& pattern : patterns) {
    if (model.graph().Find(pattern)) continue;
    for (const Graph* scope : model.scopes()) {
      if (scope->Find(pattern)) {
        return Refused(Quote(pattern), " exists only inside ", Quote(scope->path()),
                       "; name a value of the main graph");
      }
    }
    for (const Node* node : model.graph().nodes()) {
      if (node->name() == pattern && node->output()) {
        return NotFound(Quote(pattern), " is a node, not a value; its output is ",
                        Quote(node->output()->name()));
      }
    }
  }
  return values;
}

absl::StatusOr<const Value*> FindValue(const Model& model, std::string_view name,
                                       std::string_view scope) {
  ABSL_ASSIGN_OR_RETURN(std::vector<const Value*> values,
                        KeepScope(model, model.state().index->ValuesNamed(name), scope));
  if (!values.empty() && values[0]->graph().is_main()) return values[0];
  if (values.empty()) {
    std::vector<const Value*> all;
    for (const Graph* graph : model.scopes())
      std::ranges::copy(ValuesOf(*graph), std::back_inserter(all));
    ABSL_ASSIGN_OR_RETURN(all, KeepScope(model, std::move(all), scope));
    const std::array pattern = {std::string(name)};
    const auto found = SelectAmong(all, pattern, "value");
    ABSL_ASSIGN_OR_RETURN(values,
                          found.ok() || !scope.empty() ? found : SelectValues(model, pattern));
  }
  if (values.size() == 1) return values[0];
  std::vector<std::string> places;
  for (const Value* value : values)
    places.push_back(value->name() == name ? value->graph().path() : value->name());
  return Refused(Quote(name), " means several values (", QuoteList(places),
                 "); pick one by its name and --scope");
}

absl::StatusOr<std::vector<const Value*>> SelectAmong(std::span<const Value* const> candidates,
                                                      std::span<const std::string> patterns,
                                                      std::string_view noun) {
  return Select(candidates, patterns, noun, &Value::name);
}

absl::StatusOr<std::vector<const Graph*>> SelectScopes(const Model& model, std::string_view scope) {
  const std::vector<const Graph*> scopes = model.scopes();
  std::vector<std::string> paths;
  std::vector<const Graph*> exact;
  std::vector<const Graph*> loose;
  for (const Graph* graph : scopes) {
    const std::string& path = paths.emplace_back(graph->path());
    const std::string& name = graph->proto() ? graph->proto()->name() : graph->function()->name();
    if (path == scope) exact.push_back(graph);
    if (GlobMatches(scope, path) || graph->attribute_name() == scope || name == scope) {
      loose.push_back(graph);
    }
  }
  const auto& chosen = exact.empty() ? loose : exact;
  if (chosen.empty()) {
    return NotFound("there is no scope ", Quote(scope), "; the model has ", QuoteList(paths));
  }
  return chosen;
}

absl::StatusOr<std::vector<const Value*>> KeepScope(const Model& model,
                                                    std::vector<const Value*> values,
                                                    std::string_view scope) {
  if (scope.empty()) return values;
  ABSL_ASSIGN_OR_RETURN(const auto scopes, SelectScopes(model, scope));
  const absl::flat_hash_set<const Graph*> chosen(scopes.begin(), scopes.end());
  std::erase_if(values, [&](const Value* value) { return !chosen.contains(&value->graph()); });
  return values;
}

std::vector<std::string> NamesOf(std::span<const Value* const> values) {
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const Value* value : values) names.push_back(value->name());
  return names;
}

}  // namespace onnxedit
