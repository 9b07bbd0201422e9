// Finding parts of a model by name.
//
// A pattern is an exact name if one exists, else a glob in which `*` matches any run of
// characters and `?` one. A pattern that matches nothing is an error that suggests near names.
#ifndef ONNXEDIT_SELECT_H_
#define ONNXEDIT_SELECT_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "onnxedit/graph.h"
#include "onnxedit/model.h"

namespace onnxedit {

// Nodes of any scope that match one of `names`, and have one of `op_types`. An empty list does
// not restrict. A node also goes by the exact name of its first output, if no node has that name.
struct NodeFilter {
  std::vector<std::string> names = {};
  std::vector<std::string> op_types = {};

  // In place of `names`.
  std::vector<const Node*> handles = {};
  // As SelectScopes takes it. Empty for all.
  std::string scope = {};
  // For a search: names and ops that match nothing are no error, and the result may be empty.
  bool may_miss = false;

  bool empty() const { return names.empty() && op_types.empty() && handles.empty(); }
};
absl::StatusOr<std::vector<const Node*>> SelectNodes(const Model& model, const NodeFilter& filter);

// The inputs, initializers and node outputs of one scope.
std::vector<const Value*> ValuesOf(const Graph& graph);

// The main graph's values, in the order of the patterns, each once.
absl::StatusOr<std::vector<const Value*>> SelectValues(const Model& model,
                                                       std::span<const std::string> patterns);
// One value of any scope; the main graph's, if several have the name and no `scope` is given.
absl::StatusOr<const Value*> FindValue(const Model& model, std::string_view name,
                                       std::string_view scope = "");
// Among `candidates`, which errors call `noun`.
absl::StatusOr<std::vector<const Value*>> SelectAmong(std::span<const Value* const> candidates,
                                                      std::span<const std::string> patterns,
                                                      std::string_view noun);

// By path, by the attribute's name or by the graph's name.
absl::StatusOr<std::vector<const Graph*>> SelectScopes(const Model& model, std::string_view scope);
// Keeps the values of those scopes, or all if `scope` is empty.
absl::StatusOr<std::vector<const Value*>> KeepScope(const Model& model,
                                                    std::vector<const Value*> values,
                                                    std::string_view scope);

std::vector<std::string> NamesOf(std::span<const Value* const> values);

}  // namespace onnxedit

#endif  // ONNXEDIT_SELECT_H_
