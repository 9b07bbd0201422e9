#include "onnxedit/runtime/layers.h"

#include <algorithm>

#include "onnxedit/base/errors.h"
#include "onnxedit/inspect/match.h"
#include "onnxedit/rewriter.h"
#include "onnxedit/runtime/fragment.h"
#include "onnxedit/session.h"
#include "onnxedit/shape/inference.h"
#include "onnxedit/tensor/payload.h"

namespace onnxedit {
namespace {

constexpr uint64_t kWindowBytes = 48 << 20;
constexpr uint64_t kGuessedBytes = 8 << 20;

// Runs a graph a stretch at a time, and keeps only the values that later nodes will read.
class Stepper {
 public:
  Stepper(const Model& model, const NamedTensors& inputs, std::string provider)
      : model_(model), provider_(std::move(provider)), shapes_(ShapesOn(model, inputs)) {
    for (const auto& [name, tensor] : inputs) {
      if (const Value* input = model.graph().Find(name)) {
        known_[input] = tensor;
      } else {
        parts_.emplace_back(name, tensor);
      }
    }
    for (const Node* node : model.graph().nodes()) {
      for (const Value* value : node->Dependencies()) ++waiting_readers_[value];
    }
  }

  bool IsTensor(const Value& value) const { return shapes_[value].container == nullptr; }
  uint64_t SizeOf(const Value& value) const {
    return BytesOf(shapes_[value]).value_or(kGuessedBytes);
  }

  // A value that has been dropped, or is a sequence and was never kept, is computed again.
  absl::StatusOr<NamedTensors> Compute(const std::vector<const Value*>& wanted) {
    const auto is_known = [&](const Value& value) { return known_.contains(&value); };
    const std::vector<const Node*> nodes = NodesBehind(wanted, is_known);
    for (const Node* node : nodes) {
      if (!ran_.insert(node).second) continue;
      for (const Value* value : node->Dependencies()) --waiting_readers_[value];
    }
    std::vector<const Value*> outputs = wanted;
    const absl::flat_hash_set<const Value*> listed(wanted.begin(), wanted.end());
    for (const Node* node : nodes) {
      std::ranges::copy_if(node->outputs(), std::back_inserter(outputs), [&](const Value* output) {
        return output && waiting_readers_[output] > 0 && IsTensor(*output) && !output->has_data() &&
               !listed.contains(output);
      });
    }
    NamedTensors feed = parts_;
    onnx::ModelProto fragment = MakeFragment(
        model_, nodes, outputs, [&](const Value& value) -> std::optional<onnx::TypeProto> {
          if (value.is_input() && !IsTensor(value)) {
            if (is_known(value)) feed.emplace_back(value.name(), known_[&value]);
            return *value.declared_type();
          }
          if (!is_known(value)) return std::nullopt;
          const Tensor& tensor = feed.emplace_back(value.name(), known_[&value]).second;
          return MakeTensorType(tensor.type(), tensor.dims());
        });
    ABSL_ASSIGN_OR_RETURN(const Session session,
                          Session::Create(model_, std::move(fragment), {.provider = provider_}));
    ABSL_ASSIGN_OR_RETURN(NamedTensors results, session.Run(feed));
    for (const auto& [name, tensor] : results) {
      if (const Value* value = model_.graph().Find(name)) known_[value] = tensor;
    }
    absl::erase_if(known_, [&](const auto& entry) {
      return !entry.first->is_input() && waiting_readers_[entry.first] <= 0;
    });
    return results;
  }

 private:
  const Model& model_;
  std::string provider_;
  Shapes shapes_;
  NamedTensors parts_;  // Of the inputs that are sequences.
  absl::flat_hash_map<const Value*, Tensor> known_;
  absl::flat_hash_map<const Value*, int64_t> waiting_readers_;
  absl::flat_hash_set<const Node*> ran_;
};

}  // namespace

Shapes ShapesOn(const Model& model, const NamedTensors& inputs) {
  absl::flat_hash_map<const Value*, Dims> dims;
  for (const auto& [name, tensor] : inputs) {
    if (const Value* input = model.graph().Find(name)) dims[input] = tensor.dims();
  }
  Inference inference(model, {.input_dims = &dims});
  inference.Run();
  return Shapes(std::move(inference).Finish());
}

std::optional<uint64_t> BytesOf(const ValueShape& shape) {
  return RawSize(shape.element_type, shape.static_dims().value_or(Dims{-1}));
}

// By name, since a fusion keeps the name of the value that it still computes; by structure where
// the names were changed, or are an exporter's running numbers.
std::vector<std::pair<const Value*, const Value*>> SharedValues(const Model& a, const Model& b) {
  const Matching matching = Match(a, b);
  std::vector<std::pair<const Value*, const Value*>> pairs;
  absl::flat_hash_set<const Value*> taken;
  for (const Node* node : SortedNodes(a.graph())) {
    for (const Value* value : node->outputs()) {
      if (value == nullptr || value->has_data()) continue;
      const Value* other = b.graph().Find(value->name());
      const Value* twin = matching.Of(*value);
      if (twin && (matching.is_exact || other || !a.graph().Find(twin->name()))) other = twin;
      if (other && other->producer() && taken.insert(other).second)
        pairs.emplace_back(value, other);
    }
  }
  return pairs;
}

absl::Status CompareLayers(const Model& a, const NamedTensors& a_inputs, const Model& b,
                           const NamedTensors& b_inputs, const CompareOptions& options,
                           Comparison& comparison) {
  Stepper first(a, a_inputs, options.provider);
  Stepper second(b, b_inputs, options.provider);
  const bool outputs_differ = std::ranges::any_of(
      comparison.outputs,
      [](const OutputComparison& output) { return !output.difference.passed(); });
  auto pairs = SharedValues(a, b);
  std::erase_if(pairs, [&](const auto& pair) {
    return !first.IsTensor(*pair.first) || !second.IsTensor(*pair.second);
  });
  for (size_t next = 0; next < pairs.size();) {
    std::vector<const Value*> ours;
    std::vector<const Value*> theirs;
    for (uint64_t bytes = 0; next < pairs.size() && bytes < kWindowBytes; ++next) {
      bytes += first.SizeOf(*ours.emplace_back(pairs[next].first));
      theirs.push_back(pairs[next].second);
    }
    ABSL_ASSIGN_OR_RETURN(const NamedTensors references, first.Compute(ours));
    ABSL_ASSIGN_OR_RETURN(const NamedTensors actuals, second.Compute(theirs));
    for (size_t i = 0; i < ours.size(); ++i) {
      const Tensor* reference = references.Find(ours[i]->name());
      const Tensor* actual = actuals.Find(theirs[i]->name());
      if (!reference || !actual) continue;
      ++comparison.inner_values;
      if (*actual == *reference) continue;
      const auto diverges = [&](const Tolerance& tolerance) {
        Difference difference = Measure(*actual, *reference, tolerance);
        if (difference.passed()) return false;
        const Node& node = *theirs[i]->producer();
        comparison.divergence = {node.name(), node.op_type(), theirs[i]->name(),
                                 std::move(difference)};
        return true;
      };
      // The rounding noise of inner values is not measured, so each is first judged as a whole.
      Tolerance whole = options.tolerance;
      if (whole.is_default())
        whole.rtol =
            std::max(DefaultTolerance(actual->type()), DefaultTolerance(reference->type()));
      if (diverges(whole)) return absl::OkStatus();
      if (outputs_differ && !comparison.divergence) diverges(options.tolerance);
    }
    ABSL_RETURN_IF_ERROR(GoOn(options.progress, next, pairs.size()));
  }
  return absl::OkStatus();
}

}  // namespace onnxedit
