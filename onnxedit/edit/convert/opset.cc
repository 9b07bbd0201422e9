#include <algorithm>
#include <map>

#include "onnx/defs/schema.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/convert.h"
#include "onnxedit/edit/convert/ir_version.h"
#include "onnxedit/edit/convert/node_converter.h"
#include "onnxedit/model/domains.h"
#include "onnxedit/model/model_state.h"
#include "onnxedit/shape/ops.h"

namespace onnxedit {
namespace {

bool IsStandard(const onnx::OperatorSetIdProto& import) {
  return CanonicalDomain(import.domain()).empty();
}

absl::Status Cannot(const Node& node, int64_t opset, std::string_view why) {
  return Refused(node.Describe(), " cannot be converted to opset ", opset, ": ", why);
}

bool IsUnchanged(const onnx::GraphProto& before, const onnx::GraphProto& after) {
  if (after.node_size() != 1) return false;
  const onnx::NodeProto& old = before.node(0);
  const onnx::NodeProto& now = after.node(0);
  const auto attributes = [](const onnx::NodeProto& node) {
    std::set<std::string> all;
    for (onnx::AttributeProto attribute : node.attribute()) {
      attribute.clear_doc_string();
      if (attribute.has_t())
        attribute.clear_t();  // No adapter changes one, but all are written anew.
      all.insert(attribute.SerializeAsString());
    }
    return all;
  };
  return old.op_type() == now.op_type() && std::ranges::equal(old.input(), now.input()) &&
         attributes(old) == attributes(now);
}

// Puts the converted graph in the node's place.
absl::Status Instantiate(Transaction& edit, const Node& node, const onnx::GraphProto& converted) {
  const Graph& scope = node.graph();
  const std::vector<const Value*> old_inputs = node.Dependencies();
  const onnx::NodeProto old = node.proto();
  const std::string stem = node.name();
  absl::flat_hash_map<std::string, std::string> names = {{"", ""}};
  for (int i = 0; i < old.input_size(); ++i) names[absl::StrCat("i", i)] = old.input(i);
  for (int i = 0; i < old.output_size(); ++i) names[absl::StrCat("o", i)] = old.output(i);
  const auto rename = [&](std::string& name) {
    const auto [entry, is_new] = names.try_emplace(name);
    if (is_new) entry->second = edit.UniqueName(stem);
    name = entry->second;
  };
  const auto add_constant = [&](std::string name, const onnx::TensorProto& proto) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const Tensor tensor, Tensor::FromProto(proto));
    rename(name);
    return edit.AddConstant(scope, name, tensor).status();
  };
  edit.index().RemoveNode(node);
  for (const onnx::TensorProto& tensor : converted.initializer())
    ABSL_RETURN_IF_ERROR(add_constant(tensor.name(), tensor));
  bool named = false;
  for (const onnx::NodeProto& part : converted.node()) {
    if (part.op_type() == "Constant" && part.attribute(0).has_t()) {
      ABSL_RETURN_IF_ERROR(add_constant(part.output(0), part.attribute(0).t()));
      continue;
    }
    // One node takes over the name, the doc string and the metadata.
    const bool is_heir =
        !named && (part.op_type() == old.op_type() || &part == &*converted.node().rbegin());
    named |= is_heir;
    onnx::NodeProto added = is_heir ? old : onnx::NodeProto();
    added.set_op_type(part.op_type());
    *added.mutable_input() = part.input();
    *added.mutable_output() = part.output();
    *added.mutable_attribute() = part.attribute();
    std::ranges::for_each(*added.mutable_input(), rename);
    std::ranges::for_each(*added.mutable_output(), rename);
    ABSL_RETURN_IF_ERROR(edit.AddNode(scope, std::move(added)).status());
  }
  edit.RemoveUnused(old_inputs);
  return absl::OkStatus();
}

// Whether the node has to go through the converter.
absl::StatusOr<bool> NeedsConverting(Transaction& edit, const Node& node, int64_t from,
                                     int64_t to) {
  const auto schema = [&](int64_t opset) {
    return onnx::OpSchemaRegistry::Schema(node.op_type(), static_cast<int>(opset));
  };
  // A plugin in the default domain has no versions.
  if (!node.is_standard() || schema(from) == nullptr || schema(from) == schema(to)) return false;
  if (schema(to) == nullptr) return Cannot(node, to, "that opset has no such op");
  if (node.Is("Scan") && std::min(from, to) < 9)
    return Cannot(node, to, "its body would have to change");
  // Their versions differ only in the types that they take, which the commit checks.
  if (!node.subgraphs().empty()) return false;
  if (!node.Is("Constant")) return true;
  if (to < 12 && node.output() && node.output()->has_data() && !StoredTensor(*node.output())) {
    ABSL_ASSIGN_OR_RETURN(const Tensor tensor, edit.model().Read(*node.output()));
    ABSL_RETURN_IF_ERROR(edit.SetConstant(*node.output(), tensor));
  }
  return false;
}

// The nodes that have one opset now, by kind.
struct Batch {
  absl::flat_hash_map<std::string, size_t> positions;
  std::vector<onnx::GraphProto> kinds;
  std::vector<std::vector<const Node*>> nodes;
};

absl::Status Convert(Transaction& edit, const Batch& batch, int64_t from, int64_t to,
                     int64_t& rewritten) {
  const auto results = ConvertIsolated(batch.kinds, from, to);
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i].ok()) return Cannot(*batch.nodes[i][0], to, results[i].status().message());
    const bool unchanged = IsUnchanged(batch.kinds[i], *results[i]);
    for (const Node* node : batch.nodes[i]) {
      if (unchanged || node->is_removed()) continue;
      if (std::ranges::any_of(node->proto().attribute(),
                              &onnx::AttributeProto::has_ref_attr_name)) {
        return Cannot(*node, to,
                      "it takes an attribute from its function's caller; use --inline-functions");
      }
      ABSL_RETURN_IF_ERROR(Instantiate(edit, *node, *results[i]));
      ++rewritten;
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<EditReport> ConvertOpset(Model& model, int64_t opset) {
  const int64_t newest =
      onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map().at("").second;
  if (opset < 1 || opset > newest)
    return Invalid("there is no opset ", opset, "; this build knows 1 to ", newest);
  Transaction edit(model);
  edit.RefreshShapes();
  const Shapes shapes = InferShapes(model);
  std::map<int64_t, Batch> batches;
  for (const Node* node : model.nodes()) {
    const int64_t from = model.opset(node->graph()).value_or(opset);
    ABSL_ASSIGN_OR_RETURN(const bool needed, NeedsConverting(edit, *node, from, opset));
    if (!needed) continue;
    onnx::GraphProto kind = Isolate(model, shapes, *node);
    Batch& batch = batches[from];
    const auto [position, is_new] =
        batch.positions.try_emplace(kind.SerializeAsString(), batch.kinds.size());
    if (is_new) {
      batch.kinds.push_back(std::move(kind));
      batch.nodes.emplace_back();
    }
    batch.nodes[position->second].push_back(node);
  }
  if (model.opset() != opset)
    edit.Report({"model", "opset", absl::StrCat(model.opset()), absl::StrCat(opset)});
  if (opset > model.opset())
    SetIrVersion(edit, std::max(model.structure().ir_version(), IrVersionFor(opset)));
  int64_t rewritten = 0;
  for (const auto& [from, batch] : batches)
    ABSL_RETURN_IF_ERROR(Convert(edit, batch, from, opset, rewritten));
  if (rewritten > 0) edit.Note(absl::StrCat("rewrote ", Count(rewritten, "node")));

  edit.EditHeader([&](onnx::ModelProto& header) {
    if (std::ranges::none_of(header.opset_import(), IsStandard))
      header.add_opset_import()->set_domain("");
    for (onnx::OperatorSetIdProto& import : *header.mutable_opset_import()) {
      if (IsStandard(import)) import.set_version(opset);
    }
  });
  for (const Graph* function : model.functions()) {
    for (const onnx::OperatorSetIdProto& import : function->function()->opset_import()) {
      onnx::OperatorSetIdProto raised = import;
      if (IsStandard(import)) raised.set_version(opset);
      model.state().journal.Assign(Mutable(import), std::move(raised));
    }
  }
  edit.RefreshShapes({.same_results = true});
  return edit.Commit();
}

}  // namespace onnxedit
