// Has ONNX Runtime compute what depends on constants alone.
#include <algorithm>
#include <ranges>

#include "absl/container/flat_hash_set.h"
#include "onnxedit/base/errors.h"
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
    if (node.inputs().empty() || !IsPure(context_, node) || IsQuantization(node)) return false;
    int64_t read = 0;
    for (const Value* input : node.inputs()) {
      if (input && !context_.IsConstant(input) && !foldable_.contains(input->producer()))
        return false;
      if (input) read += BytesOf(*input).value_or(0);
    }
    return std::ranges::all_of(node.outputs(), [&](const Value* output) {
      return !output || BytesOf(*output) <= kLargestScratch + (4 * read);
    });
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

  // What the runtime cannot compute, such as an op that it lacks for that type, stays as it is.
  absl::Status Fold(std::span<const Value* const> values) {
    const auto nodes = NodesBehind(values, [](const Value&) { return false; });
    onnx::ModelProto fragment =
        MakeFragment(context_.model(), nodes, values, [](const Value&) { return std::nullopt; });
    const absl::StatusOr<Session> session =
        Session::Create(context_.model(), std::move(fragment), {.single_thread = true});
    const absl::StatusOr<NamedTensors> results = session.ok() ? session->Run({}) : session.status();
    if (!results.ok() || results->size() != values.size()) {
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

}  // namespace

Rule FoldConstantsRule() {
  return {.name = "fold-constants",
          .summary = "Compute what depends on constants alone, unless that bloats the file.",
          .sweep = [](RuleContext& context, const Graph& graph) {
            return Folder(context, graph).Run();
          }};
}

}  // namespace onnxedit
