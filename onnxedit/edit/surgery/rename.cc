#include <map>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/model/model_state.h"
#include "onnxedit/shape/value_shape.h"
#include "onnxedit/surgery.h"

namespace onnxedit {
namespace {

absl::Status CheckNewName(const std::string& old, const std::string& name) {
  return name.empty() ? Invalid("the new name of ", Quote(old), " is missing") : absl::OkStatus();
}

// Spells out pairs such as `past.*=cache.*`, whose second star stands for what the first matched.
absl::StatusOr<NamePairs> ExpandStars(const Model& model, const NamePairs& names) {
  NamePairs expanded;
  for (const auto& [old, name] : names) {
    if (std::ranges::count(old, '*') != 1 || std::ranges::count(name, '*') != 1 ||
        old.find_first_of("?,") != old.npos || !model.state().index->ValuesNamed(old).empty()) {
      expanded.emplace_back(old, name);
      continue;
    }
    ABSL_ASSIGN_OR_RETURN(const auto values, SelectValues(model, {&old, 1}));
    for (const Value* value : values) {
      const std::string matched =
          value->name().substr(old.find('*'), value->name().size() + 1 - old.size());
      expanded.emplace_back(value->name(), std::string(name).replace(name.find('*'), 1, matched));
    }
  }
  return expanded;
}

}  // namespace

absl::StatusOr<EditReport> RenameValues(Model& model, const NamePairs& names,
                                        std::string_view scope) {
  ABSL_ASSIGN_OR_RETURN(const NamePairs pairs, scope.empty() ? ExpandStars(model, names) : names);
  Transaction edit(model);
  std::vector<const Value*> values;
  absl::flat_hash_set<const Value*> seen;
  for (const auto& [old, name] : pairs) {
    ABSL_RETURN_IF_ERROR(CheckNewName(old, name));
    ABSL_ASSIGN_OR_RETURN(values.emplace_back(), FindValue(model, old, scope));
    if (!seen.insert(values.back()).second) return Invalid(Quote(old), " is given two new names");
    edit.Report({"value", values.back()->name(), values.back()->name(), name});
  }
  for (const Value* value : values.size() > 1 ? values : std::vector<const Value*>()) {
    ABSL_RETURN_IF_ERROR(edit.Rename(*value, edit.UniqueName("renamed")));
  }
  for (size_t i = 0; i < values.size(); ++i) {
    ABSL_RETURN_IF_ERROR(WithContext("cannot rename " + Quote(pairs[i].first),
                                     edit.Rename(*values[i], pairs[i].second)));
  }
  return edit.Commit();
}

absl::StatusOr<EditReport> RenameNodes(Model& model, const NamePairs& names,
                                       std::string_view scope) {
  Transaction edit(model);
  std::vector<const Node*> nodes;
  for (const auto& [old, name] : names) {
    ABSL_RETURN_IF_ERROR(CheckNewName(old, name));
    ABSL_ASSIGN_OR_RETURN(const auto found,
                          SelectNodes(model, {.names = {old}, .scope = std::string(scope)}));
    if (found.size() > 1)
      return Refused(Quote(old), " means ", found.size(), " nodes, which cannot share one name");
    edit.Report({"node", nodes.emplace_back(found[0])->name(), found[0]->name(), name});
  }
  for (size_t i = 0; i < nodes.size(); ++i)
    ABSL_RETURN_IF_ERROR(edit.RenameNode(*nodes[i], names[i].second));
  for (const auto& [old, name] : names) {
    const std::vector<const Node*> namesakes = edit.index().NodesNamed(name);
    if (namesakes.size() != 1)
      return Refused("cannot rename ", Quote(old), ": another node has the name ", Quote(name));
  }
  return edit.Commit();
}

absl::StatusOr<EditReport> RenameSymbols(Model& model, const NamePairs& names) {
  using Dimension = onnx::TensorShapeProto::Dimension;
  Transaction edit(model);
  edit.RefreshShapes();
  const std::map<std::string, std::string> renamed(names.begin(), names.end());
  std::set<std::string> symbols;
  const auto rename = [&](Dimension& dim) {
    if (!dim.has_dim_param()) return;
    symbols.insert(dim.dim_param());
    bool mentions = false;
    const auto new_symbol = [&](std::string_view name) {
      const auto found = renamed.find(std::string(name));
      mentions |= found != renamed.end();
      return Dim::Symbol(found == renamed.end() ? name : found->second);
    };
    // Also within a formula, such as "past + sequence".
    const Dim result = renamed.contains(dim.dim_param())
                           ? new_symbol(dim.dim_param())
                           : ParseDimFormula(dim.dim_param(), new_symbol);
    if (mentions && result.is_known()) dim.set_dim_param(result.ToString());
  };
  for (const Graph* scope : model.scopes()) {
    for (const Port::Role role : {Port::Role::kInput, Port::Role::kOutput, Port::Role::kRecord}) {
      for (const Port* port :
           scope->root().is_main() ? scope->ports(role) : std::vector<const Port*>()) {
        onnx::TypeProto type = port->proto().type();
        ForEachDim(type, rename);
        if (port->proto().has_type()) edit.index().SetPortType(*port, std::move(type));
      }
    }
  }
  std::set<std::string> taken;
  for (const auto& [old, name] : names) {
    ABSL_RETURN_IF_ERROR(CheckNewName(old, name));
    const std::vector<std::string> all(symbols.begin(), symbols.end());
    if (!symbols.contains(old))
      return NotFound("the model has no symbol ", Quote(old), ".", Suggest(old, all));
    if (name.find_first_not_of("-0123456789") == name.npos)
      return Invalid(Quote(name), " is a number; set-dims --symbol fixes a symbol");
    if ((symbols.contains(name) && !renamed.contains(name)) || !taken.insert(name).second) {
      return Refused("there is a symbol ", Quote(name),
                     " already; to say that two sizes are equal, use set-dims");
    }
    edit.Report({"symbol", old, old, name});
  }
  edit.RefreshShapes({.same_results = true});
  return edit.Commit();
}

}  // namespace onnxedit
