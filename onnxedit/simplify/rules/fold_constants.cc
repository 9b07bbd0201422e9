// Has ONNX Runtime compute what depends on constants alone.
#include <algorithm>
#include <cmath>
#include <ranges>

#include "absl/container/flat_hash_set.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/runtime/fragment.h"
#include "onnxedit/session.h"
#include "onnxedit/simplify/purity.h"
#include "onnxedit/simplify/quantization.h"
#include "onnxedit/simplify/rules.h"
#include "onnxedit/tensor/payload.h"

namespace onnxedit {
namespace {

constexpr int64_t kFreeBytes = 128;  // About what a node takes in the file.
constexpr int64_t kBytesAtATime = 16 << 20;
constexpr int64_t kLargestScratch = 64 << 20;

class Folder {
 public:
  Folder(RuleContext& context, const Graph& graph) : context_(context), graph_(graph) {}

  absl::StatusOr<bool> Run() {
    const std::vector<const Node*> nodes = SortedNodes(graph_);
    for (const Node* node : nodes) {
      if (IsFoldable(*node)) foldable_.insert(node);
    }
    folded_ = foldable_;
    // Last first: a node that is better kept passes the question on to its inputs.
    std::vector<const Value*> results;
    for (const Node* node : std::views::reverse(nodes)) {
      if (!foldable_.contains(node)) continue;
      std::vector<const Value*> needed;
      std::ranges::copy_if(node->outputs(), std::back_inserter(needed),
                           [&](const Value* output) { return output && IsNeeded(*output); });
      if (std::ranges::all_of(needed,
                              [&](const Value* output) { return IsWorthStoring(*output); })) {
        results.insert(results.end(), needed.begin(), needed.end());
      } else {
        folded_.erase(node);
      }
    }
    if (!results.empty())
      ABSL_RETURN_IF_ERROR(
          WithContext("to go without it, pass --skip fold-constants", RuntimeVersion().status()));
    while (!results.empty()) {
      std::vector<const Value*> batch;
      for (int64_t bytes = 0; !results.empty() && bytes < kBytesAtATime; results.pop_back()) {
        bytes += BytesOf(*batch.emplace_back(results.back())).value_or(kBytesAtATime / 16);
      }
      ABSL_RETURN_IF_ERROR(Fold(batch));
    }
    return changed_;
  }

 private:
  std::optional<int64_t> BytesOf(const Value& value) const {
    const ValueShape& shape = context_.shape(&value);
    return RawSize(shape.element_type, shape.static_dims().value_or(Dims{-1}));
  }

  bool IsFoldable(const Node& node) const {
    if (node.inputs().empty() || !IsPure(context_, node) || IsQuantization(node) ||
        context_.unfolded().contains(&node))
      return false;
    int64_t read = 0;
    for (const Value* input : node.inputs()) {
      if (input && !context_.IsConstant(input) && !foldable_.contains(input->producer()))
        return false;
      if (input) read += BytesOf(*input).value_or(0);
    }
    if (!DividesSafely(node) || !TakesEmptyInputs(node)) return false;
    return std::ranges::all_of(node.outputs(), [&](const Value* output) {
      return !output || BytesOf(*output) <= kLargestScratch + (4 * read);
    });
  }

  // An integer division by 0, or of the least integer by -1, ends the process inside ONNX Runtime.
  // Computed operands are looked at in the next round, once they are folded.
  bool DividesSafely(const Node& node) const {
    if (!IsOneOf(node, {"Div", "Mod"}) || IsFloat(context_.shape(node.input(1)).element_type))
      return true;
    const auto holds = [](const Tensor& tensor, Number number) {
      return std::ranges::any_of(std::views::iota(int64_t{0}, tensor.size()),
                                 [&](int64_t i) { return tensor.At(i) == number; });
    };
    const std::optional<Tensor> divisor = context_.Constant(node.input(1));
    if (!divisor || !IsInteger(divisor->type())) return false;
    if (holds(*divisor, 0)) {
      context_.LeaveUnfolded(node, "it divides an integer by 0");
      return false;
    }
    if (!holds(*divisor, -1)) return true;
    const std::optional<Tensor> dividend = context_.Constant(node.input(0));
    if (!dividend || !IsInteger(dividend->type())) return false;
    const bool overflows = holds(*dividend, -std::ldexp(1.0L, BitsOf(dividend->type()) - 1));
    if (overflows) context_.LeaveUnfolded(node, "its quotient may overflow");
    return !overflows;
  }

  // Some of ONNX Runtime's kernels, such as TopK's and Einsum's, end the process on an empty input.
  bool TakesEmptyInputs(const Node& node) const {
    const OpFacts& op = FactsOf(node);
    if (op.is_elementwise() || op.kind == OpKind::kReduce ||
        (op.only_moves_data() && !op.Has(kSteps)))
      return true;
    for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
      const bool is_read = HoldsValues(op.role(slot)) || op.role(slot) == InputRole::kIndex;
      if (!is_read || !node.input(slot) || BytesOf(*node.input(slot)) != 0) continue;
      context_.LeaveUnfolded(node, "an input is empty");
      return false;
    }
    return true;
  }

  bool IsNeeded(const Value& value) const {
    return value.is_output() || std::ranges::any_of(value.uses(), [&](const Use& use) {
             return !folded_.contains(use.node);
           });
  }

  // The bytes of the constants that go if `value` is stored. Each counts once.
  int64_t BytesFreedBy(const Value& value, std::vector<const Value*>& freed) const {
    int64_t bytes = 0;
    absl::flat_hash_set<const Value*> seen;
    constexpr size_t kFurthest = 256;
    for (std::vector pending = {&value}; !pending.empty() && seen.size() < kFurthest;) {
      const Value* next = pending.back();
      pending.pop_back();
      if (!next || !seen.insert(next).second || (next != &value && IsNeeded(*next))) continue;
      if (!next->has_data()) {
        pending.insert(pending.end(), next->producer()->inputs().begin(),
                       next->producer()->inputs().end());
      } else if (!counted_.contains(next)) {
        bytes += BytesOf(*freed.emplace_back(next)).value_or(0);
      }
    }
    return bytes;
  }

  bool Affords(const Value& value, int64_t bytes) {
    std::vector<const Value*> freed;
    if (bytes > kFreeBytes && !context_.MayGrow(bytes - BytesFreedBy(value, freed))) return false;
    counted_.insert(freed.begin(), freed.end());
    return true;
  }

  bool IsWorthStoring(const Value& value) {
    const ValueShape& shape = context_.shape(&value);
    // Before opset 9, a Constant node holds only floats.
    if (shape.container || (context_.opset() < 9 && !IsFloat(shape.element_type) &&
                            (value.is_output() || !graph_.is_main())))
      return false;
    const std::optional<int64_t> bytes = BytesOf(value);
    return !bytes || Affords(value, *bytes);
  }

  absl::StatusOr<NamedTensors> Compute(std::span<const Node* const> nodes,
                                       std::span<const Value* const> values) const {
    onnx::ModelProto fragment =
        MakeFragment(context_.model(), nodes, values, [](const Value&) { return std::nullopt; });
    ABSL_ASSIGN_OR_RETURN(
        const Session session,
        Session::Create(context_.model(), std::move(fragment), {.single_thread = true}));
    return session.Run({});
  }

  // Finds the first of `nodes` that the runtime fails on, given that it fails on all together.
  void LeaveFirstFailure(std::span<const Node* const> nodes, absl::Status failure) {
    const auto counts = std::views::iota(size_t{1}, nodes.size());
    const auto first = std::ranges::partition_point(counts, [&](size_t count) {
      std::vector<const Value*> outputs;
      std::ranges::remove_copy(nodes[count - 1]->outputs(), std::back_inserter(outputs), nullptr);
      const absl::Status status = Compute(nodes.first(count), outputs).status();
      if (!status.ok()) failure = status;
      return status.ok();
    });
    context_.LeaveUnfolded(*nodes[first - counts.begin()], OneLine(std::string(failure.message())));
  }

  // What the runtime cannot compute, such as an op that it lacks for that type, stays as it is.
  absl::Status Fold(std::span<const Value* const> values) {
    const auto nodes = NodesBehind(values, [](const Value&) { return false; });
    const absl::StatusOr<NamedTensors> results = Compute(nodes, values);
    ABSL_RETURN_IF_ERROR(GoOn());
    if (!results.ok() || results->size() != values.size()) {
      if (values.size() == 1 && !results.ok() && !nodes.empty())
        LeaveFirstFailure(nodes, results.status());
      if (values.size() == 1) return absl::OkStatus();
      ABSL_RETURN_IF_ERROR(Fold(values.first(values.size() / 2)));
      return Fold(values.subspan(values.size() / 2));
    }
    for (size_t i = 0; i < values.size(); ++i) {
      const auto& [name, tensor] = (*results)[i];
      const Value& value = *values[i];
      if (name != value.name() || !value.producer()) continue;
      if (!BytesOf(value) &&
          !Affords(value, std::ssize(tensor.bytes()) + (8 * std::ssize(tensor.strings()))))
        continue;
      ABSL_RETURN_IF_ERROR(context_.Materialize(value, tensor));
      changed_ = true;
    }
    return absl::OkStatus();
  }

  RuleContext& context_;
  const Graph& graph_;
  absl::flat_hash_set<const Node*> foldable_;
  absl::flat_hash_set<const Node*> folded_;
  absl::flat_hash_set<const Value*> counted_;
  bool changed_ = false;
};

absl::StatusOr<bool> Sweep(RuleContext& context, const Graph& graph) {
  // Once a node is known to fail, what comes before it can be folded.
  for (bool changed = false;;) {
    const size_t failures = context.unfolded().size();
    ABSL_ASSIGN_OR_RETURN(const bool folded, Folder(context, graph).Run());
    changed |= folded;
    if (context.unfolded().size() == failures) return changed;
  }
}

}  // namespace

Rule FoldConstantsRule() {
  return {.name = "fold-constants",
          .summary = "Compute what depends on constants alone, unless that bloats the file.",
          .sweep = Sweep};
}

}  // namespace onnxedit
