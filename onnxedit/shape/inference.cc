// The pass over a graph, and what it records of each value.
#include "onnxedit/shape/inference.h"

#include <algorithm>
#include <mutex>

#include "onnxedit/model/model_state.h"
#include "onnxedit/ops/op_facts.h"
#include "onnxedit/shape/calls.h"
#include "onnxedit/shape/decoder.h"
#include "onnxedit/shape/index_range.h"
#include "onnxedit/shape/op_inference.h"
#include "onnxedit/shape/value_shape.h"

namespace onnxedit {
namespace {

const Facts& NoFacts() {
  static const Facts kNone;
  return kNone;
}

bool HasRefAttribute(const onnx::NodeProto& node) {
  return std::ranges::any_of(node.attribute(), &onnx::AttributeProto::has_ref_attr_name);
}

// The node with empty graphs in place of its subgraphs, which are checked on their own.
onnx::NodeProto WithoutSubgraphs(const onnx::NodeProto& node) {
  onnx::NodeProto copy;
  *copy.mutable_input() = node.input();
  *copy.mutable_output() = node.output();
  copy.set_op_type(node.op_type());
  copy.set_domain(node.domain());
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    onnx::AttributeProto& added = *copy.add_attribute();
    if (!attribute.has_g() && attribute.graphs().empty()) {
      added = attribute;
      continue;
    }
    added.set_name(attribute.name());
    added.set_type(attribute.type());
    (attribute.has_g() ? added.mutable_g() : added.add_graphs())->set_name("body");
  }
  return copy;
}

// Some ops' inference reads the inputs and outputs of their subgraphs.
void AddSignatures(const onnx::NodeProto& node, onnx::NodeProto& copy) {
  for (onnx::AttributeProto& stub : *copy.mutable_attribute()) {
    const auto whole =
        std::ranges::find(node.attribute(), stub.name(), &onnx::AttributeProto::name);
    if (!stub.has_g()) continue;
    *stub.mutable_g()->mutable_input() = whole->g().input();
    *stub.mutable_g()->mutable_output() = whole->g().output();
  }
}

bool SameContents(const ValueShape& a, const ValueShape& b) {
  return a.contents && b.contents && *a.contents == *b.contents;
}

bool SameContainer(const ValueShape& a, const ValueShape& b) {
  if (!a.container || !b.container) return a.container == b.container;
  return a.container->SerializeAsString() == b.container->SerializeAsString();
}

// Whether `now` only says more, or the same in other words.
bool Specialises(const ValueShape& before, const ValueShape& now) {
  if (!before.dims) return true;
  return now.dims && std::ranges::equal(*before.dims, *now.dims, [](const Dim& a, const Dim& b) {
           return !a.is_constant() || a == b;
         });
}

}  // namespace

const Facts& Frame::operator[](const Value& value) const {
  const bool is_here = &value.graph().root() == root && std::cmp_less(value.id(), values.size());
  return is_here ? values[value.id()] : NoFacts();
}

const Facts& InferenceResult::operator[](const Value& value) const {
  if (value.graph().root().is_main()) return main[value];
  const auto found = in_functions.find(&value);
  return found == in_functions.end() ? NoFacts() : found->second;
}

const ValueShape& Shapes::operator[](const Value& value) const { return (*result_)[value]; }

Dim UnnamedSymbol(const Value& input, size_t axis) {
  return Dim::Symbol(absl::StrCat("input", input.id(), "_", axis), Dim::Origin::kUnnamed);
}

Inference::Inference(const Model& model, Options options)
    : model_(model),
      options_(std::move(options)),
      result_(std::make_shared<InferenceResult>()),
      ops_(std::make_unique<OpInference>(model)),
      budget_((CheckCallsExpand(model).ok() ? 500'000 : 1000) +
              (int64_t{8} * model.state().index->node_count())) {
  result_->main.root = &model.graph();
  call_.frame = &result_->main;
  call_.baseline = options_.baseline ? &options_.baseline->main : nullptr;
}

Inference::~Inference() = default;

void Inference::Run() {
  InferMainInputs();
  InferNodes(model_.graph());
  // A function that nothing calls can still have faults.
  for (const Graph* function : model_.functions()) {
    if (called_.contains(function)) continue;
    Frame frame{.root = function};
    Call outer = std::exchange(call_, {.frame = &frame});
    call_stack_ = {function};
    InferNodes(*function);
    call_ = std::move(outer);
  }
  call_stack_.clear();
  // Runtimes load no model that fails ONNX's inference, even if the real sizes would fit.
  if (result_->onnx_disagrees && options_.certainty == Certainty::kUsual) {
    for (Fault fault : FaultsByOnnx()) {
      fault.message += "; those are the sizes as ONNX infers them";
      if (reported_.emplace(fault.node, fault.kind).second)
        result_->faults.push_back(std::move(fault));
    }
  }
  result_->revision = model_.revision();
}

Facts& Inference::Slot(const Value& value) {
  std::deque<Facts>& values = call_.frame->values;
  while (std::cmp_greater_equal(value.id(), values.size())) values.emplace_back();
  return values[value.id()];
}

const Facts& Inference::Before(const Value& value) const {
  return call_.baseline ? (*call_.baseline)[value] : NoFacts();
}

const Facts& Inference::Now(const Value& value) {
  if (!IsCurrent(value.graph())) return (*result_)[value];
  Facts& facts = Slot(value);
  if (facts.inferred) return facts;
  facts.inferred = true;  // Ends a cycle.
  const bool is_new = value.producer() && value.producer()->revision() > started_at_;
  if (is_new) {
    Infer(*value.producer());
  } else if (value.has_data()) {
    InferConstant(value);
  } else {
    facts.after_fault = true;
  }
  return facts;
}

void Inference::InferMainInputs() {
  const Value* misdeclared = MisdeclaredMask(model_);
  for (const Value* input : model_.graph().inputs()) {
    if (model_.IsFixed(*input)) continue;
    ValueShape shape;
    if (input->declared_type()) shape = ValueShape::FromProto(*input->declared_type());
    if (input == misdeclared && shape.dims) shape.dims->back() = Dim();
    // Runtimes do not check the dims of the tensors in a sequence.
    if (shape.container && must_prove()) ForgetDims(shape);
    if (const auto given = options_.input_shapes.find(input); given != options_.input_shapes.end())
      shape.dims = given->second;
    if (options_.input_dims && options_.input_dims->contains(input)) {
      const Dims& dims = options_.input_dims->at(input);
      shape.dims.emplace(dims.begin(), dims.end());
    }
    for (size_t axis = 0; shape.dims && axis < shape.dims->size(); ++axis) {
      Dim& dim = (*shape.dims)[axis];
      if (dim.symbol()) input_symbols_.insert(*dim.symbol());
      if (!dim.is_known()) dim = UnnamedSymbol(*input, axis);
    }
    Record(*input, std::move(shape), nullptr);
  }
}

void Inference::InferConstant(const Value& value) {
  const TensorHeader header = model_.HeaderOf(value);
  ValueShape shape;
  const std::optional<int64_t> size = ElementCount(header.dims);
  if (size && TracksContents(header.type, *size)) {
    if (const absl::StatusOr<Tensor> tensor = model_.Read(value); tensor.ok())
      shape = ShapeOfTensor(*tensor);
  }
  shape.element_type = header.type;
  if (size && !shape.dims) shape.dims.emplace(header.dims.begin(), header.dims.end());
  Record(value, std::move(shape), nullptr);
}

void Inference::InferNodes(const Graph& graph) {
  for (const Value* initializer : graph.initializers()) {
    if (model_.IsFixed(*initializer)) InferConstant(*initializer);
  }
  for (const Node* node : SortedNodes(graph)) {
    if (options_.before_node && !node->is_removed()) options_.before_node(*node);
    if (!node->is_removed()) Infer(*node);
  }
}

bool Inference::IsDisturbed(const Node& node) {
  if (options_.baseline == nullptr || options_.same_results) return false;
  if (node.revision() > options_.baseline->revision) return true;
  const bool reads_floats =
      node.Is("Cast") ||
      std::ranges::count(FactsOf(node).inputs, InputRole::kScale, &OpInput::role) > 0;
  const auto disturbs = [&](const Value* value) {
    if (value == nullptr) return false;
    const Facts& facts = Now(*value);
    return facts.disturbed ||
           (facts.contents_disturbed && (reads_floats || !IsFloat(facts.element_type)));
  };
  return node.subgraphs().empty() ? std::ranges::any_of(node.inputs(), disturbs)
                                  : std::ranges::any_of(node.Dependencies(), disturbs);
}

void Inference::Infer(const Node& node) {
  --budget_;
  if (node.output() && node.output()->has_data() && ops_->IsPlainConstant(node)) {
    return InferConstant(*node.output());
  }
  Step step{.node = node, .disturbed = IsDisturbed(node)};
  OpContext& op = step.op;
  for (const Value* input : node.inputs()) {
    const Facts* facts = input ? &Now(*input) : nullptr;
    op.inputs.push_back(facts && !facts->omitted ? facts : nullptr);
    step.after_fault |= facts && facts->after_fault;
  }
  op.outputs.resize(node.outputs().size());
  op.node = &node.proto();
  op.certainty = options_.certainty;
  op.batch_symbols = options_.batch_symbols;
  onnx::NodeProto copy;
  const bool refers = node.graph().root().function() && HasRefAttribute(node.proto());
  if (refers || !node.subgraphs().empty()) {
    copy = WithoutSubgraphs(node.proto());
    op.node = &copy;
  }
  const OpInference::Verdict verdict = ops_->Verify(node, *op.node);
  if (!verdict.fault.empty()) Report(node, verdict.kind, verdict.fault);
  bool can_infer = verdict.can_infer;
  if (refers) {
    BindAttributes(call_.attributes, copy);
    can_infer &= call_.has_caller && ops_->Verify(node, copy).can_infer;
  }
  const Graph* function = model_.FunctionCalledBy(node);
  if (can_infer) {
    if (!node.subgraphs().empty()) AddSignatures(node.proto(), copy);
    InferOp(step);
    if (op.fault.empty()) CheckIndices(model_, node, *this, op);
  } else if (function) {
    InferCall(step, *function);
  } else {
    step.believe_declared = true;
    step.after_fault |= verdict.kind == Fault::Kind::kSchema && !verdict.fault.empty();
    for (const Graph* subgraph : node.subgraphs()) InferSubgraph(*subgraph, {}, step);
  }
  if (!op.fault.empty()) {
    const size_t before = result_->faults.size();
    Report(node, Fault::Kind::kShape, DescribeFault(node, op), op.fails_when_run);
    if (op.is_hazard && result_->faults.size() > before)
      result_->hazards.push_back(result_->faults.back());
    step.after_fault = true;
    // A runtime may take the node all the same, and make something else of it.
    if (must_prove()) std::ranges::for_each(op.outputs, ForgetDims);
  }
  result_->onnx_disagrees |= op.onnx_disagrees;
  result_->ties.insert(result_->ties.end(), op.ties.begin(), op.ties.end());
  for (const OpContext::Pin& pin : op.pins) {
    if (dead_end_ == nullptr) result_->pins.push_back({pin, &node});
  }
  for (size_t slot = 0; slot < op.outputs.size(); ++slot) {
    if (node.output(slot)) Record(*node.output(slot), std::move(op.outputs[slot]), &step);
  }
  if (options_.after_node) options_.after_node(node, *op.node);
}

// `step` is the node that makes the value, or that passes it into a subgraph.
void Inference::Record(const Value& value, ValueShape shape, const Step* step) {
  Facts& facts = Slot(value);
  facts = {std::move(shape)};
  facts.inferred = true;
  if (step) {
    Complete(value, facts, step->believe_declared, step->disturbed);
    facts.after_fault = step->after_fault;
  }
  if (!facts.dims) {
    const bool same_shape =
        step && FactsOf(step->node).kind == OpKind::kPointwise && step->op.has_input(0);
    facts.shape_token = same_shape ? Now(*step->node.input(0)).shape_token : value.id();
  }
  if (options_.baseline) Compare(value, facts, step);
}

void Inference::Complete(const Value& value, Facts& facts, bool believe_declared, bool disturbed) {
  if (const onnx::TypeProto* type =
          !facts.dims || !facts.has_type() ? value.declared_type() : nullptr) {
    ValueShape declared = ValueShape::FromProto(*type);
    if (must_prove()) ForgetDims(declared);
    if (!facts.has_type() && declared.container && !disturbed) facts.container = declared.container;
    if (!facts.has_type()) facts.element_type = declared.element_type;
    if (!facts.dims && !facts.container && declared.dims) {
      facts.dims = *declared.dims;
      facts.believed = true;
      for (Dim& dim : *facts.dims) {
        const bool holds = dim.symbol() ? input_symbols_.contains(*dim.symbol()) : !disturbed;
        if (!believe_declared || !holds) dim = Dim();
      }
    }
  }
  for (size_t axis = 0; facts.dims && axis < facts.dims->size(); ++axis) {
    Dim& dim = (*facts.dims)[axis];
    if (dim.is_known()) continue;
    // A disturbed size is a new one, and must not equal the baseline's.
    dim = Dim::Symbol(absl::StrCat("v", call_.frame->key, value.id(), "_", axis,
                                   disturbed ? absl::StrCat("_", started_at_) : ""),
                      Dim::Origin::kOpaque);
  }
}

void Inference::Compare(const Value& value, Facts& facts, const Step* step) const {
  const Facts& before = Before(value);
  facts.changed = facts.element_type != before.element_type || facts.dims != before.dims ||
                  !SameContainer(facts, before);
  if (options_.same_results || (step && !step->disturbed)) return;
  if (step == nullptr) {
    facts.disturbed = !Specialises(before, facts);
    facts.contents_disturbed = before.contents && !SameContents(facts, before);
    return;
  }
  const bool passes_shape = facts.shape_token != value.id() &&
                            facts.shape_token == before.shape_token && step->node.input(0) &&
                            !(*call_.frame)[*step->node.input(0)].disturbed;
  facts.disturbed = facts.dims ? facts.dims != before.dims : !passes_shape;
  const bool may_hold_sizes =
      facts.contents || (IsInteger(facts.element_type) && facts.dims && facts.dims->size() <= 1);
  facts.contents_disturbed = may_hold_sizes && !SameContents(facts, before);
}

const std::vector<Fault>& Inference::FaultsByOnnx() {
  if (!by_onnx_ || by_onnx_->revision != model_.revision()) by_onnx_ = InferAsOnnxDoes(model_);
  return by_onnx_->faults;
}

void Inference::Report(const Node& node, Fault::Kind kind, std::string_view message,
                       bool only_if_run) {
  if (!reported_.emplace(&node, kind).second) return;
  Fault fault{kind, absl::StrCat(node.Describe(), ": ", message), &node};
  if (dead_end_ && kind == Fault::Kind::kShape) {
    fault.is_warning = true;
    fault.message += "; that branch is never taken with these shapes";
    result_->dead_ends.push_back(dead_end_);
  } else if (only_if_run && may_not_run_) {
    fault.is_warning = true;
    fault.message += "; that fails if its subgraph is run";
  }
  result_->faults.push_back(std::move(fault));
}

void Keep(const Model& model, std::shared_ptr<const InferenceResult> result) {
  ModelState& state = model.state();
  const std::scoped_lock lock(state.shapes_mutex);
  state.shapes = std::move(result);
  state.shapes_revision = model.revision();
}

std::shared_ptr<const InferenceResult> InferAndKeep(const Model& model,
                                                    Inference::Options options) {
  Inference inference(model, std::move(options));
  inference.Run();
  std::shared_ptr<const InferenceResult> result = std::move(inference).Finish();
  Keep(model, result);
  return result;
}

std::shared_ptr<const InferenceResult> InferAsOnnxDoes(const Model& model) {
  Inference inference(model, {.certainty = Certainty::kOnnxAlone});
  inference.Run();
  return std::move(inference).Finish();
}

std::shared_ptr<const InferenceResult> CurrentInference(const Model& model) {
  ModelState& state = model.state();
  {
    const std::scoped_lock lock(state.shapes_mutex);
    if (state.shapes && state.shapes_revision == model.revision()) return state.shapes;
  }
  return InferAndKeep(model, state.inference ? *state.inference : Inference::Options());
}

Shapes InferShapes(const Model& model) { return Shapes(CurrentInference(model)); }

}  // namespace onnxedit
