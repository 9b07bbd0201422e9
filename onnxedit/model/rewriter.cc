#include "onnxedit/rewriter.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/model/attributes.h"
#include "onnxedit/model/model_state.h"
#include "onnxedit/tensor/payload.h"

namespace onnxedit {
namespace {

using Role = Port::Role;

absl::Status CheckLive(const Node& node) {
  return node.is_removed() ? Refused(node.Describe(), " has been removed") : absl::OkStatus();
}

absl::Status CheckLive(const Value& value) {
  return value.is_defined() ? absl::OkStatus() : Refused(Quote(value.name()), " is not defined");
}

absl::Status CheckVisible(const Value& value, const Graph& scope) {
  if (scope.Find(value.name()) == &value) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(CheckLive(value));
  return Refused(Quote(value.name()), " of ", Quote(value.graph().path()), " is not visible in ",
                 Quote(scope.path()));
}

absl::Status CheckUnused(const Value& value) {
  if (value.is_unused()) return absl::OkStatus();
  if (value.uses().empty()) return Refused(Quote(value.name()), " is still a graph output");
  return Refused(Quote(value.name()), " is still read by ", value.uses()[0].node->Describe());
}

bool HoldsGraph(const onnx::AttributeProto& attribute) {
  return attribute.has_g() || !attribute.graphs().empty();
}

onnx::ValueInfoProto MakeInfo(std::string_view name, const onnx::TypeProto* type) {
  onnx::ValueInfoProto info;
  info.set_name(std::string(name));
  if (type) *info.mutable_type() = *type;
  return info;
}

bool IsFeedable(const Model& model, const Value& value) {
  return value.is_input() && !model.IsFixed(value);
}

}  // namespace

onnx::TypeProto MakeTensorType(ElementType type, std::span<const int64_t> dims) {
  onnx::TypeProto proto;
  proto.mutable_tensor_type()->set_elem_type(type);
  onnx::TensorShapeProto& shape = *proto.mutable_tensor_type()->mutable_shape();
  for (const int64_t dim : dims) shape.add_dim()->set_dim_value(dim);
  return proto;
}

Index& Rewriter::index() const { return *model_.state().index; }

std::string Rewriter::UniqueName(std::string_view stem) { return index().UniqueName(stem); }

absl::Status Rewriter::CheckNewName(const Graph& graph, std::string_view name) const {
  if (name.empty()) return Invalid("a value needs a name");
  const Value* other = index().Clash(graph, name);
  if (other == nullptr) return absl::OkStatus();
  return absl::AlreadyExistsError(absl::StrCat("the name ", Quote(name), " is taken in ",
                                               Quote(other->graph().path()), "; choose another"));
}

absl::Status Rewriter::CheckNewNode(const Graph& graph, const onnx::NodeProto& node,
                                    const Node* replaced) const {
  for (const std::string& name : node.input()) {
    if (!name.empty() && !index().IsVisible(graph, name)) {
      return NotFound("there is no value ", Quote(name), " for the new ", Escape(node.op_type()),
                      " node to read");
    }
  }
  absl::flat_hash_set<std::string_view> outputs;
  for (const std::string& name : node.output()) {
    if (name.empty()) continue;
    if (!outputs.insert(name).second) return Invalid("output ", Quote(name), " is given twice");
    const Value* old = graph.Find(name);
    if (!replaced || !old || old->producer() != replaced) {
      ABSL_RETURN_IF_ERROR(CheckNewName(graph, name));
    }
  }
  absl::Status status;
  ForEachTensor(node, [&](const onnx::TensorProto& tensor) {
    if (tensor.data_location() == onnx::TensorProto::EXTERNAL &&
        model_.state().weights.Find(tensor) == nullptr) {
      status = Invalid("a new node cannot refer to external data; give the tensor its values");
    }
  });
  return status;
}

const Node& Rewriter::Insert(const Graph& graph, onnx::NodeProto node) {
  ForEachTensor(node, [&](onnx::TensorProto& tensor) { model_.state().weights.Adopt(tensor); });
  return index().AddNode(graph, std::move(node));
}

absl::StatusOr<const Node*> Rewriter::AddNode(const Graph& graph, onnx::NodeProto node) {
  ABSL_RETURN_IF_ERROR(CheckNewNode(graph, node, nullptr));
  return &Insert(graph, std::move(node));
}

absl::StatusOr<const Value*> Rewriter::AddOp(const Graph& graph, std::string_view op_type,
                                             std::span<const Value* const> inputs,
                                             std::string_view stem,
                                             std::span<const onnx::AttributeProto> attributes) {
  onnx::NodeProto proto;
  proto.set_op_type(std::string(op_type));
  for (const Value* input : inputs) proto.add_input(input ? input->name() : "");
  proto.add_output(UniqueName(stem));
  proto.mutable_attribute()->Add(attributes.begin(), attributes.end());
  ABSL_ASSIGN_OR_RETURN(const Node* node, AddNode(graph, std::move(proto)));
  return node->output();
}

absl::Status Rewriter::RemoveNode(const Node& node) {
  ABSL_RETURN_IF_ERROR(CheckLive(node));
  for (const Value* output : node.outputs()) {
    if (output && !output->is_unused()) {
      return WithContext("cannot remove " + node.Describe(), CheckUnused(*output));
    }
  }
  index().RemoveNode(node);
  return absl::OkStatus();
}

absl::StatusOr<const Node*> Rewriter::ReplaceNode(const Node& node, onnx::NodeProto replacement) {
  ABSL_RETURN_IF_ERROR(CheckLive(node));
  ABSL_RETURN_IF_ERROR(CheckNewNode(node.graph(), replacement, &node));
  for (const Value* output : node.outputs()) {
    if (output && !output->is_unused() &&
        std::ranges::count(replacement.output(), output->name()) == 0) {
      return WithContext("cannot replace " + node.Describe(), CheckUnused(*output));
    }
  }
  index().RemoveNode(node);
  return &Insert(node.graph(), std::move(replacement));
}

absl::Status Rewriter::SetInput(const Node& node, int slot, const Value* value) {
  constexpr int kFurthestNewSlot = 64;
  ABSL_RETURN_IF_ERROR(CheckLive(node));
  if (slot < 0 || slot > std::ssize(node.inputs()) + kFurthestNewSlot) {
    return Invalid(node.Describe(), " can have no input ", slot);
  }
  if (value) ABSL_RETURN_IF_ERROR(CheckVisible(*value, node.graph()));
  index().SetInput(node, slot, value);
  return absl::OkStatus();
}

absl::Status Rewriter::SetAttribute(const Node& node, onnx::AttributeProto attribute) {
  ABSL_RETURN_IF_ERROR(CheckLive(node));
  const onnx::AttributeProto* old = node.attribute(attribute.name());
  if (HoldsGraph(attribute) || (old && HoldsGraph(*old))) {
    return Invalid("attribute ", Quote(attribute.name()),
                   " holds a graph; edit that graph instead");
  }
  if (attribute.has_t()) model_.state().weights.Adopt(*attribute.mutable_t());
  index().EditNode(node, [&](onnx::NodeProto& proto) {
    auto& all = *proto.mutable_attribute();
    const auto found = std::ranges::find(all, attribute.name(), &onnx::AttributeProto::name);
    (found == all.end() ? *all.Add() : *found) = std::move(attribute);
  });
  return absl::OkStatus();
}

absl::Status Rewriter::RemoveAttribute(const Node& node, std::string_view name) {
  ABSL_RETURN_IF_ERROR(CheckLive(node));
  const onnx::AttributeProto* old = node.attribute(name);
  if (old == nullptr) return NotFound(node.Describe(), " has no attribute ", Quote(name));
  if (HoldsGraph(*old)) return Invalid("attribute ", Quote(name), " holds a graph");
  index().EditNode(node, [&](onnx::NodeProto& proto) {
    auto& all = *proto.mutable_attribute();
    all.erase(std::ranges::find(all, name, &onnx::AttributeProto::name));
  });
  return absl::OkStatus();
}

absl::Status Rewriter::RenameNode(const Node& node, std::string_view name) {
  ABSL_RETURN_IF_ERROR(CheckLive(node));
  index().EditNode(node, [&](onnx::NodeProto& proto) { proto.set_name(std::string(name)); });
  return absl::OkStatus();
}

absl::Status Rewriter::ReplaceUses(const Value& from, const Value& to) {
  const std::vector<Use> uses(from.uses().begin(), from.uses().end());
  for (const Use use : uses) ABSL_RETURN_IF_ERROR(CheckVisible(to, use.node->graph()));
  for (const Use use : uses) index().SetInput(*use.node, use.slot, &to);
  return absl::OkStatus();
}

absl::Status Rewriter::Rename(const Value& value, std::string_view name) {
  ABSL_RETURN_IF_ERROR(CheckLive(value));
  if (name == value.name()) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(CheckNewName(value.graph(), name));
  index().Rename(value, std::string(name));
  return absl::OkStatus();
}

absl::StatusOr<const Value*> Rewriter::Detach(const Value& value, std::string_view new_name) {
  ABSL_RETURN_IF_ERROR(CheckLive(value));
  ABSL_RETURN_IF_ERROR(CheckNewName(value.graph(), new_name));
  // A branch may use the name that its If then defines. The name is about to get another producer,
  // so the inner value, whose name means nothing outside, makes way.
  if (const Graph* outer = value.graph().parent(); outer && outer->Find(value.name()))
    index().Rename(value, UniqueName(value.name()));
  while (const Value* inner = index().Inside(value.graph(), value.name()))
    index().Rename(*inner, UniqueName(value.name()));
  if (const Node* node = value.producer()) {
    const auto slot = std::ranges::find(node->outputs(), &value) - node->outputs().begin();
    index().SetOutput(*node, static_cast<int>(slot), std::string(new_name));
    return node->output(slot);
  }
  if (IsFeedable(model_, value) || value.initializer() == nullptr) {
    return Refused(Quote(value.name()), " is an input or a sparse tensor, which keeps its name");
  }
  onnx::TensorProto tensor = *value.initializer();
  tensor.set_name(std::string(new_name));
  RemoveDefinition(value);
  return &AddInitializer(value.graph(), std::move(tensor));
}

const Value& Rewriter::AddInitializer(const Graph& graph, onnx::TensorProto tensor) {
  const onnx::TypeProto type = MakeTensorType(tensor.data_type(), DimsOf(tensor));
  const Value& value = index().AddInitializer(graph, std::move(tensor));
  // Before IR 4, every initializer is listed as an input too.
  if (model_.structure().ir_version() < 4) {
    index().AddPort(graph, Role::kInput, MakeInfo(value.name(), &type));
  }
  return value;
}

absl::StatusOr<const Value*> Rewriter::AddConstant(const Graph& graph, std::string_view name,
                                                   const Tensor& tensor) {
  onnx::TensorProto proto;
  ABSL_RETURN_IF_ERROR(model_.state().weights.Put(tensor, proto));
  return AddStored(graph, name, std::move(proto));
}

absl::StatusOr<const Value*> Rewriter::AddStored(const Graph& graph, std::string_view name,
                                                 onnx::TensorProto proto) {
  ABSL_RETURN_IF_ERROR(CheckNewName(graph, name));
  // A subgraph's inputs go by position, so before IR 4 it has no room for initializers.
  if (graph.is_main() || (!graph.root().function() && model_.structure().ir_version() >= 4)) {
    proto.set_name(std::string(name));
    return &AddInitializer(graph, std::move(proto));
  }
  return index().AddNode(graph, ConstantNode(name, std::move(proto))).output();
}

absl::Status Rewriter::SetConstant(const Value& constant, const Tensor& tensor) {
  onnx::TensorProto proto;
  ABSL_RETURN_IF_ERROR(model_.state().weights.Put(tensor, proto));
  return SetStored(constant, proto);
}

absl::Status Rewriter::SetStored(const Value& constant, const onnx::TensorProto& tensor) {
  if (!constant.has_data()) return Invalid(Quote(constant.name()), " is not a constant");
  const onnx::TensorProto* old = StoredTensor(constant);
  onnx::TensorProto proto = old ? *old : onnx::TensorProto();
  ClearPayload(proto);
  proto.clear_dims();
  proto.MergeFrom(tensor);
  if (const Node* node = constant.producer()) {
    index().EditNode(*node, [&](onnx::NodeProto& edited) {
      onnx::AttributeProto& attribute = *edited.mutable_attribute(0);
      if (old == nullptr) attribute.Clear();
      attribute.set_name("value");
      attribute.set_type(onnx::AttributeProto::TENSOR);
      *attribute.mutable_t() = std::move(proto);
    });
    return absl::OkStatus();
  }
  const TensorHeader before = model_.HeaderOf(constant);
  if (old) {
    index().SetInitializer(constant, std::move(proto));
  } else {
    proto.set_name(constant.name());
    index().RemoveInitializer(constant);
    index().AddInitializer(constant.graph(), std::move(proto));
  }
  if (!constant.is_input() ||
      (before.type == tensor.data_type() && before.dims == DimsOf(tensor))) {
    return absl::OkStatus();
  }
  // The input that it is the default of follows, but keeps the dims that it leaves open.
  onnx::TypeProto type = MakeTensorType(tensor.data_type(), DimsOf(tensor));
  auto& dims = *type.mutable_tensor_type()->mutable_shape()->mutable_dim();
  if (const onnx::TypeProto* declared = constant.declared_type();
      declared && declared->tensor_type().shape().dim_size() == dims.size()) {
    for (int axis = 0; axis < dims.size(); ++axis) {
      const auto& dim = declared->tensor_type().shape().dim(axis);
      if (!dim.has_dim_value()) dims[axis] = dim;
    }
  }
  return Declare(constant, type);
}

void Rewriter::RemoveDefinition(const Value& value) {
  if (value.producer()) return index().RemoveNode(*value.producer());
  if (value.has_data()) index().RemoveInitializer(value);
  for (const Port* port : std::vector(value.ports().begin(), value.ports().end())) {
    if (port->role() == Role::kInput) index().RemovePort(*port);
  }
}

absl::Status Rewriter::RemoveValue(const Value& value) {
  ABSL_RETURN_IF_ERROR(CheckLive(value));
  ABSL_RETURN_IF_ERROR(CheckUnused(value));
  if (value.producer()) return RemoveNode(*value.producer());
  RemoveDefinition(value);
  return absl::OkStatus();
}

void Rewriter::RemoveUnused(std::span<const Value* const> values, Inputs inputs) {
  const auto is_spare = [](const Value* value) { return value == nullptr || value->is_unused(); };
  for (std::vector pending(values.begin(), values.end()); !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    if (!value || !value->is_defined() || !value->is_unused()) continue;
    if (IsFeedable(model_, *value) && (inputs == Inputs::kStay || !value->graph().is_main()))
      continue;
    if (const Node* node = value->producer()) {
      if (!std::ranges::all_of(node->outputs(), is_spare)) continue;
      const std::vector<const Value*> needed = node->Dependencies();
      pending.insert(pending.end(), needed.begin(), needed.end());
    }
    RemoveDefinition(*value);
  }
}

void Rewriter::RemoveUnusedFunctions(std::span<const Graph* const> functions) {
  if (functions.empty()) return;
  const std::vector<const Graph*> in_use = model_.CalledFunctions();
  const absl::flat_hash_set<const Graph*> called(in_use.begin(), in_use.end());
  for (const Graph* function : functions) {
    if (!called.contains(function)) index().RemoveFunction(*function);
  }
}

absl::StatusOr<const Value*> Rewriter::AddInput(const Graph& graph, onnx::ValueInfoProto input) {
  ABSL_RETURN_IF_ERROR(CheckNewName(graph, input.name()));
  return &index().AddPort(graph, Role::kInput, std::move(input)).listed();
}

absl::Status Rewriter::AddOutput(const Graph& graph, const Value& value) {
  ABSL_RETURN_IF_ERROR(CheckVisible(value, graph));
  onnx::ValueInfoProto info = MakeInfo(value.name(), value.declared_type());
  for (const Port* port : std::vector(value.ports().begin(), value.ports().end())) {
    if (&port->graph() != &graph || port->role() == Role::kInput) continue;
    if (port->role() == Role::kOutput) return Refused(Quote(value.name()), " is an output already");
    if (graph.function()) continue;
    info = port->proto();  // With its doc string and metadata.
    index().RemovePort(*port);
  }
  index().AddPort(graph, Role::kOutput, std::move(info));
  return absl::OkStatus();
}

absl::Status Rewriter::RemoveOutput(const Graph& graph, const Value& value) {
  std::vector<const Port*> ports;
  std::ranges::copy_if(value.ports(), std::back_inserter(ports), [&](const Port* port) {
    return port->role() == Role::kOutput && &port->graph() == &graph;
  });
  if (ports.empty()) return NotFound(Quote(value.name()), " is not an output");
  for (const Port* port : ports) index().RemovePort(*port);
  return absl::OkStatus();
}

absl::Status Rewriter::Declare(const Value& value, const onnx::TypeProto& type) {
  ABSL_RETURN_IF_ERROR(CheckLive(value));
  bool declared = false;
  for (const Port* port : value.ports()) {
    if (port->graph().function() && port->role() != Role::kRecord) continue;
    index().SetPortType(*port, type);
    declared = true;
  }
  if (!declared) index().AddPort(value.graph(), Role::kRecord, MakeInfo(value.name(), &type));
  return absl::OkStatus();
}

void Rewriter::EditHeader(absl::FunctionRef<void(onnx::ModelProto&)> edit) {
  onnx::ModelProto& proto = index().proto();
  // Swaps the header alone: the index points into the rest.
  const auto swap_header = [&proto](onnx::ModelProto& other) {
    proto.Swap(&other);
    proto.set_allocated_graph(other.release_graph());
    proto.mutable_functions()->Swap(other.mutable_functions());
    proto.mutable_training_info()->Swap(other.mutable_training_info());
  };
  onnx::ModelProto old;
  swap_header(old);
  onnx::ModelProto header = old;
  edit(header);
  header.clear_functions();
  header.clear_training_info();
  swap_header(header);
  model_.state().journal.Record(
      [swap_header, old = std::move(old)]() mutable { swap_header(old); });
}

}  // namespace onnxedit
