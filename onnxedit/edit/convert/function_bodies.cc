#include "onnxedit/edit/convert/function_bodies.h"

#include <algorithm>

#include "onnx/defs/schema.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/edit/bypass.h"
#include "onnxedit/edit/convert/node_conversion.h"
#include "onnxedit/model/index.h"
#include "onnxedit/ops/op_facts.h"
#include "onnxedit/shape/inference.h"
#include "onnxedit/shape/op_inference.h"

namespace onnxedit {
namespace {

// Some bodies depend on the node's attributes and types.
std::optional<onnx::FunctionProto> BodyOf(const onnx::OpSchema& schema, const Node& node,
                                          const Shapes& shapes, int opset) {
  onnx::FunctionProto body;
  try {
    if (const onnx::FunctionProto* fixed = schema.GetFunction(opset)) return *fixed;
    if (!schema.HasContextDependentFunction()) return std::nullopt;
    std::vector<onnx::TypeProto> types;
    for (const Value* input : node.inputs())
      types.push_back(input ? shapes[*input].ToProto() : onnx::TypeProto());
    const onnx::FunctionBodyBuildContextImpl context(node.proto(), types);
    if (schema.BuildContextDependentFunction(context, body, opset)) return body;
  } catch (const std::exception&) {
    return std::nullopt;  // The node then stays, and is refused by name.
  }
  return std::nullopt;
}

bool HasSubgraph(const onnx::NodeProto& node) {
  return std::ranges::any_of(node.attribute(), &onnx::AttributeProto::has_g);
}

absl::StatusOr<bool> Expand(Transaction& edit, const Node& node, const Shapes& shapes, int opset) {
  const onnx::OpSchema& schema = *onnx::OpSchemaRegistry::Schema(node.op_type(), opset);
  std::optional<onnx::FunctionProto> body = BodyOf(schema, node, shapes, opset);
  if (!body || std::ranges::any_of(body->node(), HasSubgraph)) return false;
  absl::flat_hash_map<std::string_view, const onnx::AttributeProto*> attributes;
  for (const auto& [name, declared] : schema.attributes()) {
    if (declared.default_value.has_type()) attributes[name] = &declared.default_value;
  }
  for (const onnx::AttributeProto& given : node.proto().attribute())
    attributes[given.name()] = &given;

  // The body is written for the opset that it was last changed in.
  int64_t written_for = opset;
  for (const onnx::OperatorSetIdProto& import : body->opset_import()) {
    if (import.domain().empty()) written_for = import.version();
  }
  const auto means_the_same = [&](const onnx::NodeProto& part) {
    return !HasStepBetween(part.op_type(), written_for, opset);
  };
  if (!std::ranges::all_of(body->node(), means_the_same)) return false;

  // The prefix keeps the body's names apart from x0 and y0.
  const auto local = [](const std::string& name) { return name.empty() ? name : "_" + name; };
  Replacement parts(edit, node, opset);
  for (int i = 0; i < body->input_size(); ++i)
    parts.Alias(local(body->input(i)), absl::StrCat("x", i));
  for (onnx::NodeProto& part : *body->mutable_node()) {
    BindAttributes(attributes, part);
    for (auto* names : {part.mutable_input(), part.mutable_output()})
      std::ranges::transform(*names, names->begin(), local);
    parts.AddNode(std::move(part));
  }
  for (int i = 0; i < body->output_size(); ++i)
    parts.Alias(absl::StrCat("y", i), local(body->output(i)));
  return parts.Splice().ok();
}

// Bodies cast to be general. ONNX Runtime fails on a Cast from float16 to float16.
absl::Status RemoveNoOps(Transaction& edit, int first_new_node) {
  const Shapes shapes = InferShapes(edit.model());
  for (const Node* node : edit.model().nodes()) {
    if (node->id() < first_new_node || node->is_removed() || !node->input(0) || !node->output() ||
        !IsOneOf(*node, {"Cast", "CastLike", "Identity"}))
      continue;
    const ElementType type = shapes[*node->input(0)].element_type;
    if (type != 0 && type == shapes[*node->output()].element_type &&
        CanBypass(edit, *node, *node->input(0)))
      ABSL_RETURN_IF_ERROR(Bypass(edit, *node, *node->input(0)));
  }
  edit.RefreshShapes({.same_results = true});
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<int64_t> ExpandFunctionBodies(Transaction& edit, int64_t target) {
  const Model& model = edit.model();
  const int first_new_node = edit.index().node_count();
  int64_t total = 0;
  // A body may use other such ops, whose inputs' types must be inferred first.
  for (int64_t before = -1; std::exchange(before, total) != total;) {
    const Shapes shapes = InferShapes(model);
    // ONNX's builders of bodies take a sound node on trust.
    absl::flat_hash_set<const Node*> faulty;
    for (const Fault& fault : shapes.result().faults) faulty.insert(fault.node);
    for (const Node* node : model.nodes()) {
      if (faulty.contains(node)) continue;
      const auto opset = static_cast<int>(model.opset(node->graph()).value_or(target));
      const auto exists_in = [&](int64_t version) {
        return onnx::OpSchemaRegistry::Schema(node->op_type(), static_cast<int>(version)) !=
               nullptr;
      };
      if (opset <= target || node->is_removed() || !node->is_standard() || exists_in(target) ||
          !exists_in(opset) || HasStepBetween(node->op_type(), target, opset) ||
          std::ranges::any_of(node->proto().attribute(), &onnx::AttributeProto::has_ref_attr_name))
        continue;
      ABSL_ASSIGN_OR_RETURN(const bool expanded, Expand(edit, *node, shapes, opset));
      total += expanded ? 1 : 0;
    }
    edit.RefreshShapes({.same_results = true});
  }
  if (total > 0) ABSL_RETURN_IF_ERROR(RemoveNoOps(edit, first_new_node));
  return total;
}

}  // namespace onnxedit
