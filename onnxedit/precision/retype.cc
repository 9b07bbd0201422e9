// Moves a model from one float type, the old, to another, the new:
//
//   1. Each node that can move takes the new type for its inputs and outputs.
//   2. Each value of the old type is converted if it is a constant, and gets a Cast for the readers
//      that want the type that it does not have.
//   3. Casts that are left with nothing to do go.
#include <algorithm>

#include "onnxedit/base/text.h"
#include "onnxedit/edit/bypass.h"
#include "onnxedit/edit/surgery/op_schema.h"
#include "onnxedit/model/attributes.h"
#include "onnxedit/model/constant_data.h"
#include "onnxedit/ops/op_facts.h"
#include "onnxedit/ops/parameters.h"
#include "onnxedit/precision.h"
#include "onnxedit/precision/half_plan.h"
#include "onnxedit/precision/kernels.h"
#include "onnxedit/precision/range_analysis.h"
#include "onnxedit/precision/stream.h"
#include "onnxedit/shape/known_opsets.h"

namespace onnxedit {
namespace {

using Proto = onnx::TensorProto;
using Formal = onnx::OpSchema::FormalParameter;

// A constant of up to this many elements is stored in each type that it is read in. A larger one is
// stored once, and cast as the model runs.
constexpr int64_t kMostElementsCopied = 4096;

// The last one stands for all further slots.
const Formal& FormalAt(const std::vector<Formal>& formals, size_t slot) {
  return formals[std::min(slot, formals.size() - 1)];
}

// The reads of one value, by the type that they want.
struct Readers {
  std::vector<Use> of_old;
  std::vector<Use> of_new;
  std::vector<Use> of_either;
};

// One value, in the types that it is available in so far.
struct Versions {
  const Value*& operator[](ElementType type) {
    return type == Proto::FLOAT ? in_float32 : in_float16;
  }

  const Value* in_float32 = nullptr;
  const Value* in_float16 = nullptr;
};

class Retyper {
 public:
  Retyper(Transaction& edit, ElementType from, ElementType to, HalfPlan plan, bool convert_io)
      : edit_(edit),
        model_(edit.model()),
        shapes_(InferShapes(model_)),
        old_type_(from),
        new_type_(to),
        plan_(std::move(plan)),
        convert_io_(convert_io) {}

  absl::Status Run() {
    std::vector<const Value*> values;
    std::vector<const Node*> casts;
    for (const Graph* scope : model_.scopes()) {
      if (scope->root().function()) continue;
      for (const Node* node : scope->nodes()) {
        if (CanMove(*node)) ABSL_RETURN_IF_ERROR(Move(*node));
        if (node->Is("Cast") && node->input(0) && node->output()) casts.push_back(node);
      }
      std::ranges::copy_if(ValuesOf(*scope), std::back_inserter(values),
                           [&](const Value* value) { return WasOld(value); });
    }
    for (const Value* value : values) ABSL_RETURN_IF_ERROR(Connect(*value));
    for (const Node* cast : casts) ABSL_RETURN_IF_ERROR(RemoveIfIdle(*cast));
    Report();
    return absl::OkStatus();
  }

 private:
  bool narrows() const { return new_type_ == Proto::FLOAT16; }
  bool WasOld(const Value* value) const {
    return value && shapes_[*value].element_type == old_type_;
  }
  ElementType TypeOf(const Value& value) const {
    const auto found = types_.find(&value);
    return found == types_.end() ? shapes_[value].element_type : found->second;
  }

  bool CanMove(const Node& node) const {
    const auto is_no_tensor = [&](const Value* value) {
      return value && (shapes_[*value].container || !shapes_[*value].has_type());
    };
    // These would give other bits, or other levels, for another type.
    const bool depends_on_type =
        node.Is("BitCast") || FactsOf(node).Has(kQuantization) || node.attribute("dtype");
    return node.is_standard() && node.output() && !node.output()->has_data() &&
           node.subgraphs().empty() && !depends_on_type && !plan_.kept_nodes.contains(&node) &&
           std::ranges::none_of(node.inputs(), is_no_tensor) &&
           std::ranges::none_of(node.outputs(), is_no_tensor);
  }

  absl::Status Move(const Node& node) {
    const onnx::OpSchema* schema = SchemaOf(model_, node.graph(), node.proto());
    if (schema == nullptr || schema->inputs().empty()) return absl::OkStatus();
    if (IsOneOf(node, {"Cast", "ConstantOfShape"})) return SetTypeAttribute(node);
    const std::string spelling = narrows() ? "tensor(float16)" : "tensor(float)";
    // The schema's type variables, such as "T", that now stand for the new type.
    absl::flat_hash_set<std::string_view> moved;
    absl::flat_hash_set<std::string_view> of_inputs;
    for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
      const Formal& formal = FormalAt(schema->inputs(), slot);
      const InputRole role = FactsOf(node).role(slot);
      of_inputs.insert(formal.GetTypeStr());
      const bool allowed = std::ranges::any_of(
          formal.GetTypes(), [&](const std::string* type) { return *type == spelling; });
      const bool is_parameter = !IsOperand(role) && role != InputRole::kShapeOnly;
      if (!WasOld(node.input(slot)) || !allowed || (narrows() && is_parameter)) continue;
      moved.insert(formal.GetTypeStr());
      wants_new_.emplace(&node, slot);
    }
    for (size_t slot = 0; slot < node.outputs().size() && !moved.empty(); ++slot) {
      const Formal& formal = FormalAt(schema->outputs(), slot);
      // A result with a type variable of its own, as EyeLike's, has the type of the input.
      const bool follows_input =
          slot == 0 && !of_inputs.contains(formal.GetTypeStr()) && formal.GetTypes().size() > 1;
      if (WasOld(node.output(slot)) && (moved.contains(formal.GetTypeStr()) || follows_input))
        types_[node.output(slot)] = new_type_;
    }
    return absl::OkStatus();
  }

  // For the two ops whose result has the type that an attribute gives.
  absl::Status SetTypeAttribute(const Node& node) {
    if (!WasOld(node.output())) return absl::OkStatus();
    types_[node.output()] = new_type_;
    if (node.Is("Cast")) return edit_.SetAttribute(node, IntAttribute("to", new_type_));
    const onnx::AttributeProto* old = node.attribute("value");
    ABSL_ASSIGN_OR_RETURN(const Tensor fill,
                          old ? model_.Read(old->t()) : Tensor::Vector<float>({0}));
    ABSL_ASSIGN_OR_RETURN(const Tensor converted, fill.Cast(new_type_));
    onnx::AttributeProto attribute = TypedAttribute("value", onnx::AttributeProto::TENSOR);
    *attribute.mutable_t() = converted.ToProto();
    return edit_.SetAttribute(node, std::move(attribute));
  }

  Readers ReadersOf(const Value& value) const {
    Readers readers;
    for (const Use use : value.uses()) {
      const bool only_measures =
          RoleOf(use) == InputRole::kShapeOnly && FactsOf(*use.node).range == ValueRange::kCounts;
      if (use.node->Is("Cast") || only_measures) {
        readers.of_either.push_back(use);
      } else {
        (wants_new_.contains({use.node, use.slot}) ? readers.of_new : readers.of_old)
            .push_back(use);
      }
    }
    return readers;
  }

  // The type that `value` is to have as an input or output of its graph.
  ElementType InterfaceType(const Value& value) const {
    const bool converts =
        convert_io_ && value.graph().is_main() && !plan_.kept_values.contains(&value);
    return converts ? new_type_ : old_type_;
  }

  // Gives each reader, and the graph's outputs, the value in the type that they want.
  absl::Status Connect(const Value& value) {
    const Readers readers = ReadersOf(value);
    Versions versions;
    if (model_.IsFixed(value)) {
      ABSL_ASSIGN_OR_RETURN(versions[new_type_], ConvertConstant(value, readers));
    } else if (value.is_input() && InterfaceType(value) == new_type_) {
      ABSL_RETURN_IF_ERROR(ConvertInput(value));
    }
    const ElementType own_type = TypeOf(value);
    versions[own_type] = &value;
    if (value.is_output() && own_type != InterfaceType(value))
      ABSL_RETURN_IF_ERROR(CastOutput(value, versions));
    const auto serve = [&](const std::vector<Use>& uses, ElementType type) -> absl::Status {
      if (!uses.empty() && versions[type] == nullptr) {
        ABSL_ASSIGN_OR_RETURN(versions[type],
                              AddCast(*versions[own_type], type, NameFor(value, type)));
      }
      if (versions[type] == &value) return absl::OkStatus();
      for (const Use use : uses)
        ABSL_RETURN_IF_ERROR(edit_.SetInput(*use.node, use.slot, versions[type]));
      return absl::OkStatus();
    };
    ABSL_RETURN_IF_ERROR(serve(readers.of_old, old_type_));
    ABSL_RETURN_IF_ERROR(serve(readers.of_new, new_type_));
    return serve(readers.of_either, own_type);
  }

  // The name stays with the output:  y = f(x)  =>  y_float16 = f(x); y = Cast(y_float16)
  absl::Status CastOutput(const Value& output, Versions& versions) {
    const ElementType own_type = TypeOf(output);
    const ElementType wanted = InterfaceType(output);
    ABSL_ASSIGN_OR_RETURN(const Value* source, edit_.Detach(output, NameFor(output, own_type)));
    versions[own_type] = source;
    types_[source] = own_type;
    if (wanted == Proto::FLOAT16 && plan_.may_overflow.contains(&output)) {
      saturated_.push_back(output.name());
      ABSL_ASSIGN_OR_RETURN(source, Saturate(*source));
    }
    ABSL_ASSIGN_OR_RETURN(versions[wanted], AddCast(*source, wanted, output.name()));
    return absl::OkStatus();
  }

  // Gives the constant in the new type: itself, a copy, or null if it is not converted.
  absl::StatusOr<const Value*> ConvertConstant(const Value& constant, const Readers& readers) {
    if (constant.sparse_initializer() || plan_.kept_values.contains(&constant)) return nullptr;
    const bool is_large = ElementCount(model_.HeaderOf(constant).dims) > kMostElementsCopied;
    const bool is_old_output = constant.is_output() && InterfaceType(constant) == old_type_;
    // Large weights shrink even where they are computed with in float32. A small constant that a
    // Cast reads stays as it is, since that Cast may be to a wider type.
    const bool needs_old = is_old_output || (!(is_large && narrows()) && !readers.of_old.empty()) ||
                           (!is_large && narrows() && !readers.of_either.empty());
    if (needs_old && readers.of_new.empty()) return nullptr;
    ABSL_ASSIGN_OR_RETURN(const Proto data, ConvertedData(constant));
    if (needs_old && !is_large)
      return edit_.AddStored(constant.graph(), NameFor(constant, new_type_), data);
    ABSL_RETURN_IF_ERROR(edit_.SetStored(constant, data));
    types_[&constant] = new_type_;
    return &constant;
  }

  absl::Status ConvertInput(const Value& input) {
    types_[&input] = new_type_;
    onnx::TypeProto type = *input.declared_type();
    type.mutable_tensor_type()->set_elem_type(new_type_);
    if (input.has_data()) {
      ABSL_ASSIGN_OR_RETURN(const Proto data, ConvertedData(input));
      ABSL_RETURN_IF_ERROR(edit_.SetStored(input, data));
    }
    return edit_.Declare(input, type);
  }

  // The elements are converted when they are read or saved.
  absl::StatusOr<Proto> ConvertedData(const Value& constant) {
    ++converted_constants_;
    ABSL_ASSIGN_OR_RETURN(const Blob old, BytesOf(model_, constant));
    const auto narrow = [](uint64_t, auto in, uint16_t* out) { NarrowToHalf(in, out); };
    const auto widen = [](uint64_t, auto in, float* out) { WidenFromHalf(in, out); };
    const Blob bytes = narrows() ? Converted<float, uint16_t>(old, narrow)
                                 : Converted<uint16_t, float>(old, widen);
    return Store(model_, new_type_, model_.HeaderOf(constant).dims, bytes);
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
    constexpr auto kLimit = static_cast<float>(kLargestHalf);
    ABSL_ASSIGN_OR_RETURN(
        onnx::NodeProto clip,
        SpellNode(edit_, value.graph(), "Clip", {&value},
                  {{"min", Tensor::Scalar(-kLimit)}, {"max", Tensor::Scalar(kLimit)}}, "float16"));
    clip.add_output(edit_.UniqueName(value.name()));
    ABSL_ASSIGN_OR_RETURN(const Node* node, edit_.AddNode(value.graph(), std::move(clip)));
    return node->output();
  }

  absl::Status RemoveIfIdle(const Node& cast) {
    const Value& input = *cast.input(0);
    if (TypeOf(input) != cast.IntAttribute("to", 0) || cast.output()->is_output() ||
        !CanBypass(edit_, cast, input))
      return absl::OkStatus();
    return Bypass(edit_, cast, input);
  }

  std::string NameFor(const Value& value, ElementType type) {
    return edit_.UniqueName(absl::StrCat(value.name(), "_", ElementTypeName(type)));
  }

  void Report() {
    if (converted_constants_ > 0) {
      edit_.Report({"weights", Count(converted_constants_, "tensor"), ElementTypeName(old_type_),
                    ElementTypeName(new_type_)});
    }
    if (added_casts_ > 0) edit_.Report({"op", "Cast", "", Count(added_casts_, "node")});
    if (!plan_.constants_out_of_range.empty())
      edit_.Note("float16 cannot hold " + QuoteList(plan_.constants_out_of_range, 3));
    const auto kept = std::ranges::count_if(plan_.kept_nodes, [&](const Node* node) {
      return !node->is_removed() && !node->graph().root().function() && WasOld(node->output()) &&
             !node->output()->has_data();
    });
    if (kept > 0)
      edit_.Note(absl::StrCat("float32 is kept for ", Count(kept, "node"),
                              ", where float16 is not known to be safe"));
    if (convert_io_) ReportInterface();
    if (!model_.functions().empty())
      edit_.Note("the model's functions are not converted; --inline-functions lets them be");
  }

  void ReportInterface() {
    std::vector<std::string> kept;
    for (const Port::Role role : {Port::Role::kInput, Port::Role::kOutput}) {
      for (const Port* port : model_.interface(role)) {
        if (plan_.kept_values.contains(&port->listed()) && WasOld(&port->listed()))
          kept.push_back(port->listed().name());
      }
    }
    if (!kept.empty())
      edit_.Note("inputs and outputs that must not be rounded stay float32: " + QuoteList(kept, 3));
    if (!saturated_.empty())
      edit_.Note("outputs that may not fit float16 are cut off at 65504: " +
                 QuoteList(saturated_, 3));
  }

  Transaction& edit_;
  const Model& model_;
  const Shapes shapes_;  // From before the edit.
  const ElementType old_type_;
  const ElementType new_type_;
  const HalfPlan plan_;  // Empty when widening.
  const bool convert_io_;
  absl::flat_hash_map<const Value*, ElementType> types_;        // Where `shapes_` no longer holds.
  absl::flat_hash_set<std::pair<const Node*, int>> wants_new_;  // Nodes and their input slots.
  std::vector<std::string> saturated_;
  int64_t converted_constants_ = 0;
  int64_t added_casts_ = 0;
};

absl::StatusOr<EditReport> Retype(Model& model, ElementType from, ElementType to,
                                  const PrecisionOptions& options) {
  if (model.opset() < 6)
    return Refused("opset ", model.opset(), " has no Cast as we know it; pass --opset too");
  ABSL_RETURN_IF_ERROR(CheckOpsetIsKnown(model));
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
