#include "onnxedit/edit/convert/replacement.h"

#include <algorithm>

#include "onnx/defs/parser.h"
#include "onnx/defs/schema.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/model/index.h"
#include "onnxedit/ops/parameters.h"

namespace onnxedit {

Replacement::Replacement(Rewriter& edit, const Node& node, int64_t opset)
    : edit_(edit), node_(node), opset_(opset), maybe_unused_(node.Dependencies()) {
  for (int slot = 0; slot < node.proto().input_size(); ++slot)
    names_[absl::StrCat("x", slot)] = node.proto().input(slot);
}

void Replacement::Alias(const std::string& name, const std::string& other) {
  const std::string real = names_[other];
  names_[name] = real;
}

void Replacement::Constant(const std::string& name, const absl::StatusOr<Tensor>& tensor) {
  names_[name] = edit_.UniqueName(absl::StrCat(node_.name(), "_", name));
  const absl::StatusOr<const Value*> constant =
      tensor.ok() ? edit_.AddConstant(node_.graph(), names_[name], *tensor) : tensor.status();
  constant.ok() ? maybe_unused_.push_back(*constant) : status_.Update(constant.status());
}

void Replacement::Scalar(const std::string& name, ElementType type, Number value) {
  Constant(name, type == 0 ? Refused("the type of its input is unknown")
                           : Tensor::FromNumbers(type, {}, {&value, 1}));
}

void Replacement::AddText(const std::string& text) {
  google::protobuf::RepeatedPtrField<onnx::NodeProto> nodes;
  const std::string list = absl::StrCat("{", text, "}");
  if (const auto parsed = onnx::OnnxParser::Parse(nodes, list.c_str()); !parsed.IsOK())
    status_.Update(absl::InternalError(parsed.ErrorMessage()));
  for (onnx::NodeProto& node : nodes) AddNode(std::move(node));
}

void Replacement::AddNode(onnx::NodeProto node) {
  if (!onnx::OpSchemaRegistry::Schema(node.op_type(), static_cast<int>(opset_)))
    status_.Update(
        Refused("it takes ", node.op_type(), " to spell it out, which that opset lacks"));
  for (std::string& input : *node.mutable_input()) input = names_[input];
  status_.Update(MoveAttributesToInputs(edit_, node_.graph(), node, opset_, node_.name()));
  for (std::string& output : *node.mutable_output()) {
    if (output.empty()) continue;
    const std::string real = edit_.UniqueName(absl::StrCat(node_.name(), "_", output));
    output = names_[output] = real;
  }
  nodes_.push_back(std::move(node));
}

absl::Status Replacement::Splice() {
  ABSL_RETURN_IF_ERROR(status_);
  absl::flat_hash_map<std::string, std::string> outputs;
  for (int slot = 0; slot < node_.proto().output_size(); ++slot) {
    const std::string& name = node_.proto().output(slot);
    if (!name.empty()) outputs[names_[absl::StrCat("y", slot)]] = name;
  }
  if (outputs.contains("")) return Refused("one of its outputs cannot be spelled out");
  // One node takes over the name, the doc string and the metadata.
  auto heir = std::ranges::find(nodes_, node_.op_type(), &onnx::NodeProto::op_type);
  if (heir == nodes_.end()) --heir;
  onnx::NodeProto inherited = node_.proto();
  inherited.clear_input();
  inherited.clear_output();
  inherited.clear_attribute();
  inherited.MergeFrom(*heir);
  *heir = std::move(inherited);

  const Graph& scope = node_.graph();
  edit_.index().RemoveNode(node_);
  for (onnx::NodeProto& node : nodes_) {
    for (auto* list : {node.mutable_input(), node.mutable_output()}) {
      for (std::string& name : *list) name = outputs.contains(name) ? outputs[name] : name;
    }
    const bool is_inner = std::ranges::none_of(node.output(), [&](const std::string& name) {
      return std::ranges::count(node_.proto().output(), name) > 0;
    });
    ABSL_ASSIGN_OR_RETURN(const Node* added, edit_.AddNode(scope, std::move(node)));
    if (is_inner && added->output()) maybe_unused_.push_back(added->output());
  }
  edit_.RemoveUnused(maybe_unused_);
  return absl::OkStatus();
}

}  // namespace onnxedit
