#include <algorithm>

#include "onnxedit/base/errors.h"
#include "onnxedit/edit/bypass.h"
#include "onnxedit/model/attributes.h"
#include "onnxedit/model/index.h"
#include "onnxedit/ops/parameters.h"
#include "onnxedit/shape/inference.h"
#include "onnxedit/simplify.h"

namespace onnxedit {
namespace {

bool OthersAreUnused(const Node& node, const Value* except) {
  return std::ranges::all_of(node.outputs(), [&](const Value* output) {
    return !output || output == except || output->is_unused();
  });
}

const Node* OnlyReader(const Value* value) {
  if (value == nullptr || value->uses().empty() || value->is_output()) return nullptr;
  const Node* reader = value->uses()[0].node;
  const bool alone =
      std::ranges::all_of(value->uses(), [&](const Use& use) { return use.node == reader; });
  return alone && &reader->graph() == &value->graph() ? reader : nullptr;
}

}  // namespace

const ValueShape& RuleContext::shape(const Value* value) const {
  static const ValueShape kUnknown;
  return value ? static_cast<const ValueShape&>(inference_.Now(*value)) : kUnknown;
}

std::optional<Tensor> RuleContext::Constant(const Value* value) const {
  if (!IsConstant(value)) return std::nullopt;
  absl::StatusOr<Tensor> tensor = model().Read(*value);
  return tensor.ok() ? std::optional(*std::move(tensor)) : std::nullopt;
}

std::optional<Number> RuleContext::Scalar(const Value* value) const {
  if (!IsConstant(value) || !dims(value) || Product(*dims(value)) != 1) return std::nullopt;
  const std::optional<Tensor> tensor = Constant(value);
  const bool is_real =
      tensor && BitsOf(tensor->type()) > 0 && KindOf(tensor->type()) != ElementKind::kComplex;
  return is_real ? std::optional(tensor->At(0)) : std::nullopt;
}

std::optional<Dims> RuleContext::Ints(const Node& node, std::string_view attribute,
                                      size_t slot) const {
  return ListedNumbers(node.proto(), attribute,
                       node.input(slot) ? &shape(node.input(slot)) : nullptr);
}

std::optional<Dims> RuleContext::Ints(const Node& node, std::string_view name) const {
  return Ints(node, name,
              ParameterSlot(FactsOf(node), name, opset_).value_or(node.inputs().size()));
}

const Node* RuleContext::Feeder(const Value* value,
                                std::initializer_list<std::string_view> ops) const {
  const Node* node = value ? value->producer() : nullptr;
  return node && IsOneOf(*node, ops) && node->output() == value && OnlyReader(value) &&
                 OthersAreUnused(*node, value)
             ? node
             : nullptr;
}

const Node* RuleContext::SoleReader(const Value* value,
                                    std::initializer_list<std::string_view> ops) const {
  const Node* reader = OnlyReader(value);
  return reader && IsOneOf(*reader, ops) ? reader : nullptr;
}

absl::StatusOr<const Value*> RuleContext::AddConstant(const Node& reader, std::string_view suffix,
                                                      const Tensor& tensor) {
  return edit_.AddConstant(reader.graph(),
                           edit_.UniqueName(absl::StrCat(reader.name(), "_", suffix)), tensor);
}

absl::Status RuleContext::SetConstantInput(const Node& node, int slot, const Tensor& tensor) {
  const Value* old = node.input(slot);
  if (IsConstant(old) && old->uses().size() == 1 && !old->is_output()) {
    ABSL_RETURN_IF_ERROR(edit_.SetConstant(*old, tensor));
    inference_.Update(*old);
    return absl::OkStatus();
  }
  ABSL_ASSIGN_OR_RETURN(const Value* constant,
                        AddConstant(node, absl::StrCat("input", slot), tensor));
  return Rewire(node, slot, constant).status();
}

absl::StatusOr<bool> RuleContext::Replace(const Node& node, std::string_view op,
                                          const std::vector<const Value*>& inputs,
                                          const std::vector<onnx::AttributeProto>& attributes) {
  const std::vector<const Value*> old_inputs = node.Dependencies();
  onnx::NodeProto proto = node.proto();
  proto.set_op_type(std::string(op));
  proto.clear_input();
  for (const Value* input : inputs) proto.add_input(input ? input->name() : "");
  proto.mutable_attribute()->Assign(attributes.begin(), attributes.end());
  if (op != node.op_type()) proto.mutable_output()->DeleteSubrange(1, proto.output_size() - 1);
  ABSL_RETURN_IF_ERROR(edit_.ReplaceNode(node, std::move(proto)).status());
  edit_.RemoveUnused(old_inputs);
  return true;
}

absl::StatusOr<bool> RuleContext::Rewire(const Node& node, int slot, const Value* value) {
  const Value* old = node.input(slot);
  ABSL_RETURN_IF_ERROR(edit_.SetInput(node, slot, value));
  edit_.RemoveUnused({&old, 1});
  return true;
}

absl::StatusOr<bool> RuleContext::Bypass(const Node& node, const Value& value) {
  const std::vector<const Value*> old_inputs = node.Dependencies();
  if (!OthersAreUnused(node, node.output()) || !CanBypass(edit_, node, value)) return false;
  ABSL_RETURN_IF_ERROR(onnxedit::Bypass(edit_, node, value));
  edit_.RemoveUnused(old_inputs);
  return true;
}

absl::Status RuleContext::Materialize(const Value& value, const Tensor& tensor) {
  const Graph& scope = value.graph();
  const std::string name = value.name();
  ABSL_ASSIGN_OR_RETURN(const Value* detached, edit_.Detach(value, edit_.UniqueName("folded")));
  // Not every runtime takes an initializer for an output. Past a subgraph that uses the same name,
  // one would also be defined too early.
  if (value.is_output() || edit_.index().IsShadowed(value)) {
    edit_.index().AddNode(scope, ConstantNode(name));
    ABSL_RETURN_IF_ERROR(edit_.SetConstant(value, tensor));
  } else {
    ABSL_RETURN_IF_ERROR(edit_.AddConstant(scope, name, tensor).status());
  }
  inference_.Update(value);
  edit_.RemoveUnused({&detached, 1});
  return absl::OkStatus();
}

bool RuleContext::MayGrow(int64_t bytes) {
  if (bytes > allowance_) return false;
  allowance_ -= std::max<int64_t>(bytes, 0);
  return true;
}

}  // namespace onnxedit
