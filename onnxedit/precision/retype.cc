#include <algorithm>

#include "onnxedit/base/text.h"
#include "onnxedit/edit/bypass.h"
#include "onnxedit/edit/surgery/op_schema.h"
#include "onnxedit/model/attributes.h"
#include "onnxedit/model/constant_data.h"
#include "onnxedit/precision.h"
#include "onnxedit/precision/half_plan.h"
#include "onnxedit/precision/kernels.h"
#include "onnxedit/precision/stream.h"
#include "onnxedit/shape/ops.h"

namespace onnxedit {
namespace {

using Proto = onnx::TensorProto;

// Moves a graph from one float type to another, with Casts around what cannot move.
class Retyper {
 public:
  Retyper(Transaction& edit, ElementType from, ElementType to, HalfPlan plan, bool convert_io)
      : edit_(edit),
        model_(edit.model()),
        shapes_(InferShapes(model_)),
        from_(from),
        to_(to),
        plan_(std::move(plan)),
        convert_io_(convert_io) {}

  absl::Status Run() {
    std::vector<const Value*> values;
    for (const Graph* scope : model_.scopes()) {
      if (scope->root().function()) continue;
      for (const Node* node : scope->nodes()) ABSL_RETURN_IF_ERROR(Decide(*node));
      std::ranges::copy_if(ValuesOf(*scope), std::back_inserter(values),
                           [&](const Value* value) { return IsOld(value); });
    }
    for (const Value* value : values) ABSL_RETURN_IF_ERROR(Connect(*value));
    for (const Node* cast : casts_) {
      if (cast->input(0) == nullptr || cast->output() == nullptr) continue;
      // One that now casts to the type that it gets.
      const auto source = types_.find(cast->input(0));
      const ElementType type =
          source == types_.end() ? shapes_[*cast->input(0)].element_type : source->second;
      if (type == cast->IntAttribute("to", 0) && !cast->output()->is_output() &&
          CanBypass(edit_, *cast, *cast->input(0))) {
        ABSL_RETURN_IF_ERROR(Bypass(edit_, *cast, *cast->input(0)));
      }
    }
    if (constants_ > 0)
      edit_.Report(
          {"weights", Count(constants_, "tensor"), ElementTypeName(from_), ElementTypeName(to_)});
    if (added_casts_ > 0) edit_.Report({"op", "Cast", "", Count(added_casts_, "node")});
    const auto kept = std::ranges::count_if(plan_.out_of_range,
                                            [](const Value* value) { return !value->has_data(); });
    if (kept > 0 && !plan_.culprits.empty()) {
      edit_.Note(absl::StrCat("float16 cannot hold ", QuoteList(plan_.culprits, 3),
                              ", so float32 is kept for ", Count(kept, "computed value")));
    }
    if (!model_.functions().empty())
      edit_.Note("the model's functions are not converted; --inline-functions lets them be");
    return absl::OkStatus();
  }

 private:
  bool IsOld(const Value* value) const { return value && shapes_[*value].element_type == from_; }

  // Ops whose result has the type that an attribute names.
  absl::StatusOr<bool> Retarget(const Node& node) {
    if (node.Is("ConstantOfShape")) {
      const onnx::AttributeProto* old = node.attribute("value");
      ABSL_ASSIGN_OR_RETURN(const Tensor value,
                            old ? model_.Read(old->t()) : Tensor::Vector<float>({0}));
      ABSL_ASSIGN_OR_RETURN(const Tensor converted, value.Cast(to_));
      onnx::AttributeProto attribute = TypedAttribute("value", onnx::AttributeProto::TENSOR);
      *attribute.mutable_t() = converted.ToProto();
      ABSL_RETURN_IF_ERROR(edit_.SetAttribute(node, std::move(attribute)));
      return true;
    }
    if (!node.Is("Cast")) return false;
    ABSL_RETURN_IF_ERROR(edit_.SetAttribute(node, IntAttribute("to", to_)));
    return true;
  }

  // Notes which inputs of the node want the new type, and which outputs will have it.
  absl::Status Decide(const Node& node) {
    const onnx::OpSchema* schema = SchemaOf(model_, node.graph(), node.proto());
    if (!schema || !node.output() || node.output()->has_data()) return absl::OkStatus();
    if (node.Is("Cast")) casts_.push_back(&node);
    const auto is_container = [&](const Value* value) {
      return value && (shapes_[*value].container || !shapes_[*value].has_type());
    };
    if (!node.is_standard() || plan_.kept.contains(&node) || !node.subgraphs().empty() ||
        node.attribute("dtype") || std::ranges::any_of(node.inputs(), is_container) ||
        std::ranges::any_of(node.outputs(), is_container) ||
        IsOneOf(node, {"BitCast", "DequantizeLinear", "QLinearMatMul", "QuantizeLinear"})) {
      return absl::OkStatus();
    }
    if (IsOld(node.output())) {
      ABSL_ASSIGN_OR_RETURN(const bool retargeted, Retarget(node));
      if (retargeted) types_[node.output()] = to_;
    }
    const auto formal = [](const auto& list, size_t slot) -> auto& {
      return list[std::min(slot, list.size() - 1)];
    };
    const std::string wanted = to_ == Proto::FLOAT ? "tensor(float)" : "tensor(float16)";
    absl::flat_hash_set<std::string> moved;
    for (size_t slot = 0; slot < node.inputs().size() && !schema->inputs().empty(); ++slot) {
      const auto& parameter = formal(schema->inputs(), slot);
      // ONNX Runtime reads a Resize's region as float32, whatever the schema allows.
      if (!IsOld(node.input(slot)) || (node.Is("Resize") && slot > 0 && to_ != Proto::FLOAT))
        continue;
      if (std::ranges::none_of(parameter.GetTypes(),
                               [&](const std::string* type) { return *type == wanted; }))
        continue;
      moved.insert(parameter.GetTypeStr());
      wants_new_.emplace(&node, slot);
    }
    for (size_t slot = 0; slot < node.outputs().size(); ++slot) {
      const bool follows = moved.contains(formal(schema->outputs(), slot).GetTypeStr()) ||
                           (!moved.empty() && node.op_type().ends_with("Like")) ||
                           (!moved.empty() && IsOneOf(node, {"Bernoulli", "RMSNormalization"}));
      if (IsOld(node.output(slot)) && follows) types_[node.output(slot)] = to_;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<onnx::TensorProto> ConvertedData(const Value& constant) {
    ++constants_;
    ABSL_ASSIGN_OR_RETURN(const Blob old, BytesOf(model_, constant));
    const Blob bytes = to_ == Proto::FLOAT
                           ? Converted<uint16_t, float>(
                                 old, [](uint64_t, auto in, float* out) { WidenFromHalf(in, out); })
                           : Converted<float, uint16_t>(old, [](uint64_t, auto in, uint16_t* out) {
                               NarrowToHalf(in, out);
                             });
    return Store(model_, to_, model_.HeaderOf(constant).dims, bytes);
  }

  absl::StatusOr<const Value*> AddCast(const Value& value, ElementType type,
                                       const std::string& name) {
    ++added_casts_;
    onnx::NodeProto cast;
    cast.set_op_type("Cast");
    cast.add_input(value.name());
    cast.add_output(name);
    *cast.add_attribute() = IntAttribute("to", type);
    ABSL_ASSIGN_OR_RETURN(const Node* node, edit_.AddNode(value.graph(), std::move(cast)));
    types_[node->output()] = type;
    return node->output();
  }

  // An output that must be float16 though its values may not fit gets the nearest that do.
  absl::StatusOr<const Value*> Saturate(const Value& value) {
    const Value* result = &value;
    for (const auto& [op, bound] : {std::pair("Max", -65504.0F), std::pair("Min", 65504.0F)}) {
      ABSL_ASSIGN_OR_RETURN(const Value* limit,
                            edit_.AddConstant(value.graph(), edit_.UniqueName("float16_limit"),
                                              Tensor::Scalar(bound)));
      ABSL_ASSIGN_OR_RETURN(
          result, edit_.AddOp(value.graph(), op, std::array{result, limit}, value.name()));
    }
    return result;
  }

  // Gives each reader the value in the type that it wants.
  absl::Status Connect(const Value& value) {
    std::array<std::vector<Use>, 2> readers;  // Of the old type, and of the new.
    std::vector<Use> indifferent;
    for (const Use use : value.uses()) {
      (IsOneOf(*use.node, {"Cast", "Shape", "Size"})
           ? indifferent
           : readers[wants_new_.contains({use.node, use.slot}) ? 1 : 0])
          .push_back(use);
    }
    const bool is_public = value.graph().is_main() && convert_io_;
    bool is_new = types_.contains(&value);
    const Value* other = nullptr;  // The same in the other type.
    if (model_.IsFixed(value) && !value.sparse_initializer() &&
        !plan_.out_of_range.contains(&value)) {
      // Both kinds of reader get their own copy of a small one, or of one that may hold integers.
      const bool is_copied =
          ElementCount(model_.HeaderOf(value).dims) <= 4096 ||
          std::ranges::any_of(indifferent, [](const Use use) { return use.node->Is("Cast"); });
      const bool old_is_needed =
          !readers[0].empty() || !indifferent.empty() || (value.is_output() && !is_public);
      if (!readers[1].empty() || !old_is_needed) {
        ABSL_ASSIGN_OR_RETURN(const onnx::TensorProto data, ConvertedData(value));
        is_new = !old_is_needed || !is_copied;
        if (is_new) ABSL_RETURN_IF_ERROR(edit_.SetStored(value, data));
        if (!is_new) {
          ABSL_ASSIGN_OR_RETURN(other, edit_.AddStored(value.graph(), NameFor(value, to_), data));
        }
      }
    } else if (value.is_input() && is_public && !plan_.out_of_range.contains(&value)) {
      is_new = true;
      onnx::TypeProto type = *value.declared_type();
      type.mutable_tensor_type()->set_elem_type(to_);
      if (value.has_data()) {
        ABSL_ASSIGN_OR_RETURN(const onnx::TensorProto data, ConvertedData(value));
        ABSL_RETURN_IF_ERROR(edit_.SetStored(value, data));
      }
      ABSL_RETURN_IF_ERROR(edit_.Declare(value, type));
    }
    const ElementType own_type = is_new ? to_ : from_;
    const ElementType other_type = is_new ? from_ : to_;
    const Value* own = &value;
    types_[own] = own_type;
    if (value.is_output() && is_new != is_public && (!value.is_input() || model_.IsFixed(value))) {
      // The name stays with the output.
      ABSL_ASSIGN_OR_RETURN(own, edit_.Detach(value, NameFor(value, own_type)));
      types_[own] = own_type;
      ABSL_ASSIGN_OR_RETURN(const Value* source,
                            plan_.out_of_range.contains(&value) ? Saturate(*own) : own);
      ABSL_ASSIGN_OR_RETURN(other, AddCast(*source, other_type, value.name()));
    }
    const std::vector<Use>& strangers = readers[is_new ? 0 : 1];
    if (!other && !strangers.empty()) {
      ABSL_ASSIGN_OR_RETURN(other, AddCast(value, other_type, NameFor(value, other_type)));
    }
    std::ranges::copy(readers[is_new ? 1 : 0], std::back_inserter(indifferent));
    for (const auto& [uses, source] :
         {std::pair(&strangers, other), std::pair(&std::as_const(indifferent), own)}) {
      for (const Use use : *uses) {
        if (source != &value) ABSL_RETURN_IF_ERROR(edit_.SetInput(*use.node, use.slot, source));
      }
    }
    return absl::OkStatus();
  }

  std::string NameFor(const Value& value, ElementType type) {
    return edit_.UniqueName(absl::StrCat(value.name(), "_", ElementTypeName(type)));
  }

  Transaction& edit_;
  const Model& model_;
  const Shapes shapes_;
  const ElementType from_;
  const ElementType to_;
  const HalfPlan plan_;
  const bool convert_io_;
  absl::flat_hash_map<const Value*, ElementType>
      types_;  // Where it is known to be, or to become, one of the two.
  absl::flat_hash_set<std::pair<const Node*, int>> wants_new_;
  std::vector<const Node*> casts_;
  int64_t constants_ = 0;
  int64_t added_casts_ = 0;
};

absl::StatusOr<EditReport> Retype(Model& model, ElementType from, ElementType to,
                                  const PrecisionOptions& options) {
  if (model.opset() < 6)
    return Refused("opset ", model.opset(), " has no Cast as we know it; pass --opset too");
  Transaction edit(model);
  edit.RefreshShapes();
  ABSL_ASSIGN_OR_RETURN(HalfPlan plan,
                        to == Proto::FLOAT16 ? PlanHalf(model, InferShapes(model)) : HalfPlan());
  ABSL_RETURN_IF_ERROR(Retyper(edit, from, to, std::move(plan), options.convert_io).Run());
  edit.RefreshShapes({.same_results = true});
  return edit.Commit();
}

}  // namespace

absl::StatusOr<EditReport> ConvertToFloat16(Model& model, const PrecisionOptions& options) {
  return Retype(model, Proto::FLOAT, Proto::FLOAT16, options);
}

absl::StatusOr<EditReport> ConvertToFloat32(Model& model, const PrecisionOptions& options) {
  return Retype(model, Proto::FLOAT16, Proto::FLOAT, options);
}

}  // namespace onnxedit
