// Inference through subgraphs and function calls.
#include <algorithm>
#include <functional>

#include "onnxedit/select.h"
#include "onnxedit/shape/contents.h"
#include "onnxedit/shape/inference.h"
#include "onnxedit/shape/op_inference.h"
#include "onnxedit/shape/value_shape.h"

namespace onnxedit {
namespace {

constexpr size_t kDeepestCall = 100;  // As in ONNX's checker.

const Graph* SubgraphOf(const Node& node, std::string_view attribute) {
  const auto found = std::ranges::find(node.subgraphs(), attribute, &Graph::attribute_name);
  return found == node.subgraphs().end() ? nullptr : *found;
}

ValueShape Scalar(ElementType type) { return {.element_type = type, .dims = Shape()}; }

std::optional<int64_t> OnlyNumber(const ValueShape& shape) { return OnlyElement(shape).constant(); }

// Gives up what does not survive an iteration. Returns whether there was any.
bool Generalise(ValueShape& carried, const ValueShape& next) {
  if (!carried.dims) return false;
  if (!next.dims || next.dims->size() != carried.dims->size()) {
    carried.dims.reset();
    return true;
  }
  bool lost = false;
  for (size_t axis = 0; axis < carried.dims->size(); ++axis) {
    Dim& dim = (*carried.dims)[axis];
    if (!dim.is_known() || dim == (*next.dims)[axis]) continue;
    dim = Dim();
    lost = true;
  }
  return lost;
}

}  // namespace

// Inputs past the given ones are as declared.
std::vector<ValueShape> Inference::InferSubgraph(const Graph& graph,
                                                 std::span<const ValueShape> inputs,
                                                 const Step& step) {
  size_t slot = 0;
  for (const Value* input : graph.inputs()) {
    if (!model_.IsFixed(*input))
      Record(*input, slot < inputs.size() ? inputs[slot] : ValueShape(), &step);
    ++slot;
  }
  InferNodes(graph);
  std::vector<ValueShape> outputs;
  for (const Value* output : graph.outputs()) outputs.push_back(Now(*output));
  return outputs;
}

void Inference::InferOp(Step& step) {
  const Node& node = step.node;
  if (node.Is("If")) return InferIf(step);
  if (node.Is("Loop")) return InferLoop(step);
  std::vector<const Graph*> unvisited(node.subgraphs().begin(), node.subgraphs().end());
  const bool any_rule = ops_->Infer(
      node, step.op, [&](std::string_view attribute, std::span<const ValueShape> inputs) {
        const Graph* body = SubgraphOf(node, attribute);
        std::erase(unvisited, body);
        if (body == nullptr) return std::vector<ValueShape>();
        if (model_.structure().ir_version() >= 4 && body->inputs().size() != inputs.size()) {
          step.op.Fail("its body takes ", body->inputs().size(), " inputs but gets ",
                       inputs.size());
        }
        return InferSubgraph(*body, inputs, step);
      });
  step.believe_declared = !any_rule;
  for (const Graph* subgraph : unvisited) InferSubgraph(*subgraph, {}, step);
}

void Inference::InferIf(Step& step) {
  const Node& node = step.node;
  const bool as_onnx = options_.certainty == Certainty::kOnnxAlone;
  const std::optional<int64_t> condition = as_onnx ? std::nullopt : OnlyNumber(step.op.input(0));
  std::array<std::vector<ValueShape>, 2> results;  // Else, then.
  for (const bool then : {true, false}) {
    const Graph* branch = SubgraphOf(node, then ? "then_branch" : "else_branch");
    if (branch == nullptr) return;
    if (!branch->inputs().empty() && model_.structure().ir_version() >= 4) {
      step.op.Fail("a branch has inputs of its own");
    }
    const Node* outer = dead_end_;
    const bool untaken = condition && (*condition != 0) != then && !node.input(0)->has_data();
    if (untaken && outer == nullptr) dead_end_ = &node;
    const bool was_unsure =
        std::exchange(may_not_run_, may_not_run_ || condition != (then ? 1 : 0));
    results[then ? 1 : 0] = InferSubgraph(*branch, {}, step);
    may_not_run_ = was_unsure;
    dead_end_ = outer;
  }
  // Before opset 11, ONNX wants the branches to agree, and ONNX Runtime loads nothing else. That
  // is a fault only if ONNX can see the difference.
  const bool differ = !as_onnx && model_.opset(node.graph()) < 11 &&
                      !std::ranges::equal(results[0], results[1], std::not_fn(DimsConflict));
  const bool is_unseen = differ && std::ranges::count(FaultsByOnnx(), &node, &Fault::node) == 0;
  if (differ) result_->uneven_ifs.push_back(&node);
  if (differ && condition) result_->dead_ends.push_back(&node);
  if (differ && !is_unseen)
    step.op.Fail("its branches give different shapes, which needs opset 11 or later");
  ops_->Infer(node, step.op, [&](std::string_view attribute, std::span<const ValueShape>) {
    std::vector<ValueShape> outputs = results[attribute == "then_branch" ? 1 : 0];
    if (differ) std::ranges::for_each(outputs, ForgetDims);
    return outputs;
  });
  step.op.onnx_disagrees |= is_unseen;
  const size_t count = step.op.outputs.size();
  if (results[0].size() != count || results[1].size() != count) {
    return step.op.Fail("it has ", count, " outputs, and its branches ", results[1].size(), " and ",
                        results[0].size());
  }
  for (size_t slot = 0; slot < count; ++slot) {
    if (step.op.outputs[slot].container) continue;
    step.op.outputs[slot] = condition ? results[*condition != 0 ? 1 : 0][slot]
                                      : Unite(results[0][slot], results[1][slot]);
  }
}

// Takes the carried values to keep their first shapes, and infers the body again for as long as
// that turns out wrong.
void Inference::InferLoop(Step& step) {
  OpContext& op = step.op;
  const Graph* body = SubgraphOf(step.node, "body");
  if (body == nullptr || op.inputs.size() < 2) return;
  const size_t carried = op.inputs.size() - 2;
  if (body->inputs().size() < op.inputs.size() || op.outputs.size() < carried ||
      body->outputs().size() != op.outputs.size() + 1) {
    return op.Fail("its inputs and outputs do not match those of its body");
  }
  std::vector<ValueShape> inputs = {Scalar(onnx::TensorProto::INT64),
                                    Scalar(onnx::TensorProto::BOOL)};
  for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
    if (slot < 2) {
      // A runtime passes these two with the rank that the body declares.
      const onnx::TypeProto* type = body->inputs()[slot]->declared_type();
      if (type && type->tensor_type().shape().dim_size() == 1) inputs[slot].dims = Shape{1};
      continue;
    }
    ValueShape& input = inputs.emplace_back(op.input(slot));
    input.contents = nullptr;
    if (input.container) ForgetDims(input);
  }
  std::vector<ValueShape> results;
  const bool starts = (!op.has_input(0) || OnlyNumber(op.input(0)) > 0) &&
                      (!op.has_input(1) || OnlyNumber(op.input(1)) == 1);
  const bool was_unsure = std::exchange(may_not_run_, may_not_run_ || !starts);
  for (bool again = true; again;) {
    for (size_t i = 0; budget_ < 0 && i < carried; ++i) inputs[i + 2].dims.reset();
    results = InferSubgraph(*body, inputs, step);
    again = must_prove() && Generalise(inputs[1], results[0]);
    for (size_t i = 0; i < carried; ++i) again |= Generalise(inputs[i + 2], results[i + 1]);
  }
  may_not_run_ = was_unsure;
  ops_->Infer(step.node, op,
              [&](std::string_view, std::span<const ValueShape>) { return results; });

  const Value* goes_on = body->outputs()[0];
  const Node* copies =
      goes_on->producer() && goes_on->producer()->Is("Identity") ? goes_on->producer() : nullptr;
  const bool never_stops =
      (!op.has_input(1) || OnlyNumber(op.input(1)) == 1) &&
      (OnlyNumber(results[0]) == 1 || (copies ? copies->input(0) : goes_on) == body->inputs()[1]);
  const Elements* limit = op.contents(0);
  const Dim trips =
      never_stops && limit && limit->size() == 1 ? Max(limit->front().value, 0) : Dim();
  for (size_t slot = 0; slot < op.outputs.size(); ++slot) {
    // With no turn taken, a runtime makes up the dims of what the turns would have stacked.
    if (op.outputs[slot].container || (slot >= carried && !starts && must_prove())) {
      ForgetDims(op.outputs[slot]);
      continue;
    }
    std::optional<Shape>& dims = op.outputs[slot].dims;
    dims = slot < carried ? inputs[slot + 2].dims : results[slot + 1].dims;
    if (slot >= carried && dims) dims->insert(dims->begin(), trips);
  }
}

void Inference::InferCall(Step& step, const Graph& function) {
  if (budget_ < 0 || call_stack_.size() > kDeepestCall ||
      std::ranges::count(call_stack_, &function) > 0) {
    step.believe_declared = true;
    return;
  }
  const int id = step.node.id();
  auto frame = std::make_unique<Frame>();
  frame->root = &function;
  frame->key = absl::StrCat(call_.frame->key, id, "_");
  Call call{.frame = frame.get(), .has_caller = call_.has_caller || call_stack_.empty()};
  if (call_.baseline && call_.baseline->calls.contains(id))
    call.baseline = call_.baseline->calls.at(id).get();
  for (const auto* list : {&function.function()->attribute_proto(), &step.op.node->attribute()}) {
    for (const onnx::AttributeProto& attribute : *list)
      call.attributes[attribute.name()] = &attribute;
  }
  call_.frame->calls[id] = std::move(frame);
  called_.insert(&function);
  call_stack_.push_back(&function);
  Call outer = std::exchange(call_, std::move(call));

  const std::vector<const Value*> inputs = function.inputs();
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    // All of a node's inputs are Facts.
    Facts& facts = Slot(*inputs[slot]);
    if (step.op.has_input(slot)) facts = static_cast<const Facts&>(*step.op.inputs[slot]);
    facts.inferred = true;
    facts.omitted = !step.op.has_input(slot);
  }
  InferNodes(function);
  const std::vector<const Value*> outputs = function.outputs();
  for (size_t slot = 0; slot < std::min(outputs.size(), step.op.outputs.size()); ++slot) {
    step.op.outputs[slot] = Now(*outputs[slot]);
    step.after_fault |= Now(*outputs[slot]).after_fault;
  }
  UniteCalls(function);
  call_ = std::move(outer);
  call_stack_.pop_back();
  step.believe_declared = true;
}

void Inference::UniteCalls(const Graph& scope) {
  for (const Value* value : ValuesOf(scope)) {
    const Facts& facts = (*call_.frame)[*value];
    const auto [entry, is_first] = result_->in_functions.try_emplace(value, facts);
    if (is_first) continue;
    Facts& all = entry->second;
    static_cast<ValueShape&>(all) = Unite(all, facts);
    all.changed |= facts.changed;
    all.disturbed |= facts.disturbed;
  }
  for (const Node* node : scope.nodes()) {
    for (const Graph* subgraph : node->subgraphs()) UniteCalls(*subgraph);
  }
}

}  // namespace onnxedit
