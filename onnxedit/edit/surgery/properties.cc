// Edits of attributes, element types and metadata.
#include <algorithm>

#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/edit/surgery/op_schema.h"
#include "onnxedit/info.h"
#include "onnxedit/model/attributes.h"
#include "onnxedit/shape/value_shape.h"
#include "onnxedit/surgery.h"

namespace onnxedit {
namespace {

absl::Status SetType(Transaction& edit, const Value& value, ElementType type) {
  onnx::TypeProto declared = value.declared_type() ? *value.declared_type() : onnx::TypeProto();
  const ElementType old = declared.tensor_type().elem_type();
  if (old == type) return absl::OkStatus();
  if (old == 0 || (value.is_input() && value.is_output())) {
    return Refused(Quote(value.name()),
                   old == 0 ? " is not declared as a tensor" : " is both an input and an output");
  }
  declared.mutable_tensor_type()->set_elem_type(type);
  const Graph& graph = edit.model().graph();
  const std::string inner_name =
      edit.UniqueName(absl::StrCat(value.name(), "_", ElementTypeName(old)));
  onnx::NodeProto cast;
  cast.set_op_type("Cast");
  *cast.add_attribute() = IntAttribute("to", value.is_input() ? old : type);
  cast.add_input(value.is_input() ? value.name() : inner_name);
  cast.add_output(value.is_input() ? inner_name : value.name());
  // Its readers go on getting the old type.
  const std::vector<Use> readers(value.uses().begin(), value.uses().end());
  if (!value.is_input()) ABSL_RETURN_IF_ERROR(edit.Detach(value, inner_name).status());
  ABSL_RETURN_IF_ERROR(edit.AddNode(graph, std::move(cast)).status());
  for (const Use use : readers)
    ABSL_RETURN_IF_ERROR(edit.SetInput(*use.node, use.slot, graph.Find(inner_name)));
  if (value.has_data()) {
    ABSL_ASSIGN_OR_RETURN(const Tensor fallback, edit.model().Read(value));
    ABSL_ASSIGN_OR_RETURN(const Tensor converted, fallback.Cast(type));
    ABSL_RETURN_IF_ERROR(edit.SetConstant(value, converted));
  }
  return edit.Declare(value, declared);
}

}  // namespace

absl::StatusOr<EditReport> SetAttributes(Model& model, const NodeFilter& filter,
                                         const AttributeValues& values,
                                         const std::vector<std::string>& remove) {
  if (filter.empty()) return Invalid("say which nodes, with --nodes or --op");
  if (values.empty() && remove.empty())
    return Invalid("give an attribute as KEY=VALUE, or --remove KEY");
  ABSL_ASSIGN_OR_RETURN(const auto nodes, SelectNodes(model, filter));
  Transaction edit(model);
  const auto shown = [&](const Node& node, const std::string& name) {
    return node.attribute(name) ? FormatAttribute(model, *node.attribute(name)) : "";
  };
  for (const std::string& name : remove) {
    bool any = false;
    for (const Node* node : nodes) {
      if (node->attribute(name) == nullptr) continue;
      any = true;
      edit.Report({"attribute", absl::StrCat(node->name(), " ", name), shown(*node, name), ""});
      ABSL_RETURN_IF_ERROR(edit.RemoveAttribute(*node, name));
    }
    if (!any) return NotFound("none of those nodes has an attribute ", Quote(name));
  }
  for (const Node* node : nodes) {
    for (const auto& [name, text] : values) {
      const Graph* function = model.FunctionCalledBy(*node);
      auto attribute = ParseAttribute(
          SchemaOf(model, node->graph(), node->proto()),
          function ? WithTypedAttributes(node->proto(), *function) : node->proto(), name, text);
      if (!attribute.ok()) return WithContext(node->Describe(), attribute.status());
      edit.Report({"attribute", absl::StrCat(node->name(), " ", name), shown(*node, name),
                   FormatAttribute(model, *attribute)});
      ABSL_RETURN_IF_ERROR(edit.SetAttribute(*node, *std::move(attribute)));
    }
  }
  return edit.Commit();
}

absl::StatusOr<EditReport> SetTypes(Model& model,
                                    const std::vector<std::pair<std::string, ElementType>>& types) {
  std::vector<const Value*> interface = model.graph().inputs();
  std::erase_if(interface, [&](const Value* input) { return model.IsFixed(*input); });
  std::ranges::copy(model.graph().outputs(), std::back_inserter(interface));
  Transaction edit(model);
  edit.RefreshShapes();
  for (const auto& [pattern, type] : types) {
    ABSL_ASSIGN_OR_RETURN(const auto values,
                          SelectAmong(interface, {&pattern, 1}, "input or output"));
    for (const Value* value : values) ABSL_RETURN_IF_ERROR(SetType(edit, *value, type));
  }
  edit.RefreshShapes({.same_results = true});
  return edit.Commit();
}

absl::StatusOr<EditReport> SetMetadata(Model& model, const NamePairs& entries,
                                       const std::vector<std::string>& remove) {
  using Entry = onnx::StringStringEntryProto;
  if (entries.empty() && remove.empty())
    return Invalid("give an entry as KEY=VALUE, or --remove KEY");
  Transaction edit(model);
  absl::Status status;
  edit.EditHeader([&](onnx::ModelProto& header) {
    auto& all = *header.mutable_metadata_props();
    // Returns the first entry with that key, which is left alone if `keep_first`.
    const auto clear = [&](const std::string& key, bool keep_first) {
      const auto first = std::ranges::find(all, key, &Entry::key);
      const auto from = first != all.end() && keep_first ? first + 1 : first;
      all.erase(
          std::remove_if(from, all.end(), [&](const Entry& entry) { return entry.key() == key; }),
          all.end());
      return first;
    };
    for (const std::string& key : remove) {
      const auto old = std::ranges::find(all, key, &Entry::key);
      if (old == all.end())
        return status.Update(NotFound("the model has no metadata key ", Quote(key)));
      edit.Report({"metadata", key, Quote(old->value()), ""});
      clear(key, false);
    }
    for (const auto& [key, value] : entries) {
      if (key.empty()) return status.Update(Invalid("a metadata entry needs a key"));
      const auto old = clear(key, true);
      edit.Report({"metadata", key, old == all.end() ? "" : Quote(old->value()), Quote(value)});
      Entry& entry = old == all.end() ? *all.Add() : *old;
      entry.set_key(key);
      entry.set_value(value);
    }
  });
  ABSL_RETURN_IF_ERROR(status);
  return edit.Commit();
}

}  // namespace onnxedit
