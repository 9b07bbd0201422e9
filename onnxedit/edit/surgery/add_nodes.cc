#include <algorithm>

#include "onnxedit/base/blob.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/edit/surgery/op_schema.h"
#include "onnxedit/info.h"
#include "onnxedit/io/text_form.h"
#include "onnxedit/model/index.h"
#include "onnxedit/shapes.h"
#include "onnxedit/surgery.h"

namespace onnxedit {
namespace {

// A node of `spec` on `first`, without its outputs.
absl::StatusOr<onnx::NodeProto> Build(Transaction& edit, const Graph& scope, const Value& first,
                                      const OpSpec& spec) {
  const Model& model = edit.model();
  onnx::NodeProto node;
  node.set_op_type(spec.op);
  ABSL_RETURN_IF_ERROR(AdmitOp(edit, scope, node, spec.domain));
  const onnx::OpSchema* schema = SchemaOf(model, scope, node);
  for (const auto& [name, text] : spec.attributes) {
    ABSL_ASSIGN_OR_RETURN(onnx::AttributeProto attribute, ParseAttribute(schema, node, name, text));
    *node.add_attribute() = std::move(attribute);
  }
  node.add_input(first.name());
  for (const auto& [name, constant] : spec.inputs) {
    const Value* input = scope.Find(name);
    if (constant) {
      const KeepInFiles streamed;
      ABSL_ASSIGN_OR_RETURN(
          const Tensor tensor,
          ResolveTensor(*constant, TypeForInput(model, schema, first, node.input_size())));
      ABSL_ASSIGN_OR_RETURN(
          input,
          edit.AddConstant(
              scope, edit.UniqueName(absl::StrCat(spec.op, "_input", node.input_size())), tensor));
    } else if (!input && !name.empty()) {
      ABSL_ASSIGN_OR_RETURN(input, FindValue(model, name));
    }
    node.add_input(input ? input->name() : "");
  }
  return node;
}

// With spare names for the outputs that the op must have, such as TopK's indices.
absl::StatusOr<const Node*> Place(Transaction& edit, const Graph& scope, onnx::NodeProto proto,
                                  const Node* replaced, bool admitted) {
  const onnx::OpSchema* schema = SchemaOf(edit.model(), scope, proto);
  while (schema && proto.output_size() < schema->min_output())
    proto.add_output(edit.UniqueName(proto.op_type() + "_output"));
  ABSL_ASSIGN_OR_RETURN(const Node* node, replaced ? edit.ReplaceNode(*replaced, std::move(proto))
                                                   : edit.AddNode(scope, std::move(proto)));
  if (admitted && schema == nullptr) edit.Excuse(*node);
  return node;
}

}  // namespace

absl::StatusOr<EditReport> InsertNode(Model& model, std::string_view after, const OpSpec& op,
                                      std::string_view scope) {
  ABSL_ASSIGN_OR_RETURN(const Value* value, FindValue(model, after, scope));
  const Graph& graph = value->graph();
  Transaction edit(model);
  ABSL_ASSIGN_OR_RETURN(onnx::NodeProto proto, Build(edit, graph, *value, op));
  std::vector<Use> readers;
  if (value->is_output()) {
    const std::string name = value->name();
    ABSL_ASSIGN_OR_RETURN(
        const Value* inner,
        edit.Detach(*value, edit.UniqueName(absl::StrCat(name, "_before_", op.op))));
    std::ranges::replace(*proto.mutable_input(), name, inner->name());
    proto.add_output(name);
  } else {
    readers.assign(value->uses().begin(), value->uses().end());
    proto.add_output(edit.UniqueName(absl::StrCat(value->name(), "_", op.op)));
  }
  ABSL_ASSIGN_OR_RETURN(const Node* node,
                        Place(edit, graph, std::move(proto), nullptr, op.domain.has_value()));
  for (const Use use : readers)
    ABSL_RETURN_IF_ERROR(edit.SetInput(*use.node, use.slot, node->output()));
  edit.Report({"node", node->name(), "", QualifiedOp(*node)});
  return edit.Commit();
}

absl::StatusOr<EditReport> ReplaceNodes(Model& model, const NodeFilter& filter, const OpSpec& op) {
  if (filter.empty()) return Invalid("say which nodes, with --nodes or --op");
  ABSL_ASSIGN_OR_RETURN(const auto nodes, SelectNodes(model, filter));
  Transaction edit(model);
  // All are built first: that may ask for types, which each edit makes stale.
  std::vector<onnx::NodeProto> protos;
  for (const Node* node : nodes) {
    if (!node->input(0)) return Refused(node->Describe(), " has no first input for the new op");
    ABSL_ASSIGN_OR_RETURN(protos.emplace_back(), Build(edit, node->graph(), *node->input(0), op));
  }
  std::vector<const Value*> old_inputs;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Node& node = *nodes[i];
    if (node.is_removed()) continue;
    onnx::NodeProto& proto = protos[i];
    if (node.proto().has_name()) proto.set_name(node.proto().name());
    *proto.mutable_output() = node.proto().output();
    for (int last = proto.output_size() - 1;
         last > 0 && (!node.output(last) || node.output(last)->is_unused()); --last) {
      proto.mutable_output()->RemoveLast();
    }
    std::ranges::copy(node.Dependencies(), std::back_inserter(old_inputs));
    ABSL_ASSIGN_OR_RETURN(const Node* added, Place(edit, node.graph(), std::move(proto), &node,
                                                   op.domain.has_value()));
    edit.Report({"node", added->name(), QualifiedOp(node), QualifiedOp(*added)});
  }
  edit.RemoveUnused(old_inputs, Rewriter::Inputs::kGo);
  return edit.Commit();
}

absl::StatusOr<EditReport> AddNode(Model& model, std::string_view text, std::string_view scope,
                                   const std::optional<std::string>& domain) {
  absl::StatusOr<onnx::NodeProto> proto = ParseNodeText(text);
  if (!proto.ok()) {
    return Invalid("cannot read the node ", Quote(text), ": ", proto.status().message(),
                   "; write it like y = Add(a, \"/a/name:0\")");
  }
  const Graph* graph = &model.graph();
  if (!scope.empty()) {
    ABSL_ASSIGN_OR_RETURN(const auto scopes, SelectScopes(model, scope));
    if (scopes.size() > 1)
      return Refused(Quote(scope), " means ", scopes.size(), " scopes; give the whole path");
    graph = scopes[0];
  }
  Transaction edit(model);
  ABSL_RETURN_IF_ERROR(AdmitOp(edit, *graph, *proto, domain));
  for (const std::string& name : proto->input()) {
    if (!name.empty() && !graph->Find(name)) ABSL_RETURN_IF_ERROR(FindValue(model, name).status());
  }
  // The text has no schema to say that `alpha = 1` is a float.
  const onnx::OpSchema* schema = SchemaOf(model, *graph, *proto);
  for (onnx::AttributeProto& attribute : *proto->mutable_attribute()) {
    const bool is_whole = attribute.type() == onnx::AttributeProto::INT ||
                          attribute.type() == onnx::AttributeProto::INTS;
    if (!schema || !is_whole || attribute.ints_size() > 16) continue;
    ABSL_ASSIGN_OR_RETURN(attribute, ParseAttribute(schema, *proto, attribute.name(),
                                                    FormatAttribute(model, attribute)));
  }
  if (!proto->name().empty() && !edit.index().NodesNamed(proto->name()).empty())
    return Refused("another node has the name ", Quote(proto->name()));
  ABSL_ASSIGN_OR_RETURN(const Node* node,
                        Place(edit, *graph, *std::move(proto), nullptr, domain.has_value()));
  edit.Report({"node", node->name(), "", QualifiedOp(*node)});
  return edit.Commit();
}

absl::StatusOr<EditReport> AddInput(Model& model, std::string_view name, std::string_view type) {
  onnx::ValueInfoProto input;
  input.set_name(std::string(name));
  ABSL_ASSIGN_OR_RETURN(*input.mutable_type(), ParseTensorType(type));
  Transaction edit(model);
  ABSL_RETURN_IF_ERROR(edit.AddInput(model.graph(), std::move(input)).status());
  return edit.Commit();
}

}  // namespace onnxedit
