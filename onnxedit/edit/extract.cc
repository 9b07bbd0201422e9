#include "onnxedit/extract.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/edit/surgery/op_schema.h"
#include "onnxedit/model/index.h"
#include "onnxedit/shapes.h"

namespace onnxedit {
namespace {

using Values = std::vector<const Value*>;
using ValueSet = absl::flat_hash_set<const Value*>;
using Role = Port::Role;

struct Boundary {
  Values inputs;
  Values outputs;
  bool inputs_are_given = true;
  absl::flat_hash_map<const Value*, onnx::TypeProto> types;
};

absl::StatusOr<Values> Resolve(const Model& model, std::vector<std::string> patterns,
                               Boundary& boundary) {
  for (std::string& pattern : patterns) {
    const size_t split = pattern.rfind('=');
    const Value* value =
        split == pattern.npos ? nullptr : model.graph().Find(pattern.substr(0, split));
    if (value == nullptr || model.graph().Find(pattern)) continue;
    ABSL_ASSIGN_OR_RETURN(boundary.types[value], ParseTensorType(pattern.substr(split + 1)));
    pattern.resize(split);
  }
  return patterns.empty() ? Values() : SelectValues(model, patterns);
}

// `sources`, and all that is computed from them.
ValueSet Downstream(const Graph& graph, const Values& sources) {
  ValueSet reached(sources.begin(), sources.end());
  for (const Node* node : SortedNodes(graph)) {
    if (std::ranges::any_of(node->Dependencies(),
                            [&](const Value* value) { return reached.contains(value); })) {
      reached.insert(node->outputs().begin(), node->outputs().end());
    }
  }
  return reached;
}

// The outputs, and all that they are computed from, back to the inputs.
ValueSet Upstream(const Boundary& boundary, absl::flat_hash_set<const Node*>& nodes) {
  ValueSet needed(boundary.inputs.begin(), boundary.inputs.end());
  for (Values pending = boundary.outputs; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    if (needed.insert(value).second && value->producer() &&
        nodes.insert(value->producer()).second) {
      std::ranges::copy(value->producer()->Dependencies(), std::back_inserter(pending));
    }
  }
  return needed;
}

absl::Status Incomplete(const Model& model, const Boundary& boundary, const Values& missing,
                        const absl::flat_hash_set<const Node*>& kept) {
  // The values at which the missing inputs flow into the part that was meant.
  const ValueSet from_missing = Downstream(model.graph(), missing);
  const ValueSet from_given = Downstream(model.graph(), boundary.inputs);
  Values crossing;
  ValueSet seen;
  for (const Node* node : model.graph().nodes()) {
    if (!kept.contains(node) || !from_given.contains(node->output())) continue;
    for (const Value* value : node->Dependencies()) {
      if (from_missing.contains(value) && !from_given.contains(value) && seen.insert(value).second)
        crossing.push_back(value);
    }
  }
  return Refused(
      "the outputs also need ", QuoteList(NamesOf(missing)), "; add ",
      missing.size() == 1 ? "it" : "them", " to --inputs",
      crossing.empty() || crossing == missing ? "" : ", or else " + QuoteList(NamesOf(crossing)));
}

// What inference says, with the file's names and numbers for what it cannot tell.
onnx::TypeProto BoundaryType(const Model& model, const Value& value, const Shapes& shapes) {
  onnx::TypeProto type = shapes[value].ToProto();
  const onnx::TypeProto* declared = value.declared_type();
  if (declared && type.tensor_type().has_shape() &&
      declared->tensor_type().shape().dim_size() == type.tensor_type().shape().dim_size()) {
    auto& dims = *type.mutable_tensor_type()->mutable_shape()->mutable_dim();
    for (int axis = 0; axis < dims.size(); ++axis) {
      const auto& written = declared->tensor_type().shape().dim(axis);
      if (!dims[axis].has_dim_value() && (written.has_dim_param() || !dims[axis].has_dim_param()))
        dims[axis] = written;
    }
  }
  // Past an unknown op, a reader's other inputs may tell the element type.
  for (const Use use : value.uses()) {
    const Node& reader = *use.node;
    const Value* other = use.slot < 2 ? reader.input(1 - use.slot) : nullptr;
    if (shapes[value].has_type() || !other || shapes[*other].element_type == 0) continue;
    const onnx::OpSchema* schema = SchemaOf(model, reader.graph(), reader.proto());
    if (schema && !schema->inputs().empty()) {
      // One formal input stands for all of a variadic list.
      const onnx::OpSchema::FormalParameter& first = schema->inputs().front();
      const bool same_type = schema->inputs().size() == 1
                                 ? first.GetIsHomogeneous()
                                 : first.GetTypeStr() == schema->inputs()[1].GetTypeStr();
      if (same_type) type.mutable_tensor_type()->set_elem_type(shapes[*other].element_type);
    }
  }
  return type;
}

absl::Status SetInputs(Transaction& edit, const Boundary& boundary, const Shapes& shapes) {
  const Graph& graph = edit.model().graph();
  for (const Value* input : boundary.inputs) {
    const auto given = boundary.types.find(input);
    if (input->is_input()) {
      if (given != boundary.types.end())
        return Invalid(Quote(input->name()), " is an input already; set-dims changes its dims");
      continue;
    }
    onnx::ValueInfoProto info;
    for (const Port* port : std::vector(input->ports().begin(), input->ports().end())) {
      if (port->role() != Role::kRecord || &port->graph() != &graph) continue;
      info = port->proto();
    }
    info.set_name(input->name());
    *info.mutable_type() =
        given == boundary.types.end() ? BoundaryType(edit.model(), *input, shapes) : given->second;
    if (!ValueShape::FromProto(info.type()).has_type()) {
      return Refused("the type of ", Quote(input->name()), " cannot be inferred; give it as ",
                     Quote(input->name() + "=float32[1,3]"));
    }
    for (const Port* port : std::vector(input->ports().begin(), input->ports().end())) {
      if (port->role() == Role::kRecord && &port->graph() == &graph) edit.index().RemovePort(*port);
    }
    if (input->producer()) {
      ABSL_RETURN_IF_ERROR(
          edit.Detach(*input, edit.UniqueName(input->name() + "_unused")).status());
    } else {
      edit.index().RemoveInitializer(*input);
    }
    ABSL_RETURN_IF_ERROR(edit.AddInput(graph, std::move(info)).status());
  }
  return absl::OkStatus();
}

// Those of `first` in that order, then the others as they are.
void OrderPorts(Transaction& edit, Role role, const Values& first) {
  absl::flat_hash_map<const Value*, size_t> positions;
  for (const Value* value : first) positions.try_emplace(value, positions.size());
  std::vector<const Port*> ports = edit.model().graph().ports(role);
  std::ranges::stable_sort(ports, {}, [&](const Port* port) {
    const auto found = positions.find(&port->listed());
    return found == positions.end() ? positions.size() : found->second;
  });
  edit.index().SetPortOrder(edit.model().graph(), role, ports);
}

absl::StatusOr<EditReport> CutOut(Model& model, const Boundary& boundary) {
  Transaction edit(model);
  edit.RefreshShapes();
  const Graph& graph = model.graph();
  const Shapes shapes = InferShapes(model);
  absl::flat_hash_set<const Node*> kept;
  const ValueSet needed = Upstream(boundary, kept);
  const ValueSet inputs(boundary.inputs.begin(), boundary.inputs.end());
  Values missing = model.required_inputs();
  std::erase_if(missing, [&](const Value* input) {
    return !needed.contains(input) || inputs.contains(input);
  });
  if (boundary.inputs_are_given && !missing.empty())
    return Incomplete(model, boundary, missing, kept);

  ABSL_RETURN_IF_ERROR(SetInputs(edit, boundary, shapes));
  const ValueSet outputs(boundary.outputs.begin(), boundary.outputs.end());
  for (const Port* port : graph.ports(Role::kOutput)) {
    if (!outputs.contains(&port->listed())) edit.index().RemovePort(*port);
  }
  const std::vector<const Node*> nodes = graph.nodes();
  for (const Node* node : nodes) {
    if (!kept.contains(node)) edit.index().RemoveNode(*node);
  }
  for (const Value* output : boundary.outputs) {
    if (!output->is_output()) ABSL_RETURN_IF_ERROR(edit.AddOutput(graph, *output));
    if (const auto given = boundary.types.find(output); given != boundary.types.end()) {
      ABSL_RETURN_IF_ERROR(edit.Declare(*output, given->second));
    }
  }
  for (const Value* value : ValuesOf(graph)) {
    if (!value->producer() && !needed.contains(value))
      ABSL_RETURN_IF_ERROR(edit.RemoveValue(*value));
    if (inputs.contains(value) && value->is_unused())
      edit.Note("the outputs do not depend on input " + Quote(value->name()));
  }
  for (const Port* port : graph.ports(Role::kRecord)) {
    if (!port->listed().is_defined()) edit.index().RemovePort(*port);
  }
  edit.RemoveUnusedFunctions(model.functions());
  OrderPorts(edit, Role::kInput, boundary.inputs);
  OrderPorts(edit, Role::kOutput, boundary.outputs);
  edit.Report(EditReport::Change::OfNodeCount(std::ssize(nodes), std::ssize(kept)));
  edit.RefreshShapes({.same_results = true});
  return edit.Commit();
}

}  // namespace

absl::StatusOr<EditReport> Extract(Model& model, const Cut& cut) {
  if (cut.inputs.empty() && cut.outputs.empty())
    return Invalid("say what to keep: --inputs, --outputs, --nodes or --op");
  Boundary boundary;
  boundary.inputs_are_given = !cut.inputs.empty();
  ABSL_ASSIGN_OR_RETURN(boundary.inputs, Resolve(model, cut.inputs, boundary));
  ABSL_ASSIGN_OR_RETURN(boundary.outputs, Resolve(model, cut.outputs, boundary));
  if (cut.outputs.empty()) {
    const ValueSet reached = Downstream(model.graph(), boundary.inputs);
    std::ranges::copy_if(model.graph().outputs(), std::back_inserter(boundary.outputs),
                         [&](const Value* output) { return reached.contains(output); });
    if (boundary.outputs.empty())
      return Refused("no output depends on those inputs; name some with --outputs");
  }
  return CutOut(model, boundary);
}

absl::StatusOr<EditReport> ExtractNodes(Model& model, const NodeFilter& filter) {
  ABSL_ASSIGN_OR_RETURN(const auto selected, SelectNodes(model, filter));
  const absl::flat_hash_set<const Node*> chosen(selected.begin(), selected.end());
  const Graph& graph = model.graph();
  const ValueSet varies = Downstream(graph, model.required_inputs());
  Boundary boundary;
  ValueSet read_outside;
  ValueSet seen;
  for (const Node* node : SortedNodes(graph)) {
    for (const Value* value : node->Dependencies()) {
      if (!chosen.contains(node)) {
        read_outside.insert(value);
      } else if (varies.contains(value) && !chosen.contains(value->producer()) &&
                 seen.insert(value).second) {
        boundary.inputs.push_back(value);
      }
    }
  }
  for (const Node* node : graph.nodes()) {
    if (!chosen.contains(node)) continue;
    const bool is_dead =
        std::ranges::all_of(node->outputs(), [](const Value* v) { return !v || v->is_unused(); });
    for (const Value* output : node->outputs()) {
      // A constant that a pattern caught along with its reader is not a result.
      if (!output || (output->has_data() && selected.size() > 1)) continue;
      if (is_dead || output->is_output() || read_outside.contains(output))
        boundary.outputs.push_back(output);
    }
  }
  if (boundary.outputs.empty())
    return Refused(
        "those nodes compute nothing in the main graph; choose the If or Loop around them");
  return CutOut(model, boundary);
}

}  // namespace onnxedit
