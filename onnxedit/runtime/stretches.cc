#include "onnxedit/runtime/stretches.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/strip.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/ops/op_facts.h"
#include "onnxedit/runtime/judge.h"
#include "onnxedit/runtime/layers.h"
#include "onnxedit/runtime/probed_model.h"
#include "onnxedit/shapes.h"

namespace onnxedit {
namespace {

constexpr uint64_t kMostBytes = 96 << 20;
constexpr uint64_t kGuessedBytes = 128 << 10;
constexpr std::string_view kOwnSuffix = "/onnxedit.own";

using Checkpoints = std::vector<const Value*>;

// Of `a`, in order. Where memory is short, the largest are left out.
Checkpoints ChooseCheckpoints(const Model& a, const NamedTensors& inputs, const Model& b) {
  const Shapes ours = ShapesOn(a, inputs);
  const Shapes theirs = InferShapes(b);
  const auto sums = [](const Value* value) {
    return FactsOf(*value->producer()).range == ValueRange::kSums;
  };
  Checkpoints all;
  for (const auto& [value, other] : SharedValues(a, b)) {
    const ElementType type = ours[*value].element_type;
    if (value->name() == other->name() && !value->is_output() && !other->is_output() &&
        !other->has_data() && IsFloat(type) && theirs[*other].element_type == type &&
        (sums(value) || sums(other)))
      all.push_back(value);
  }
  const auto size = [&](const Value* value) {
    return BytesOf(ours[*value]).value_or(kGuessedBytes);
  };
  Checkpoints by_size = all;
  std::ranges::stable_sort(by_size, {}, size);
  absl::flat_hash_set<const Value*> kept;
  for (uint64_t bytes = 0; const Value* value : by_size) {
    bytes += size(value);
    if (bytes <= kMostBytes) kept.insert(value);
  }
  std::erase_if(all, [&](const Value* value) { return !kept.contains(value); });
  return all;
}

// Each checkpoint becomes an input, and what the graph computes for it an output.
void CutAt(const NamedTensors& checkpoints, onnx::ModelProto& proto) {
  onnx::GraphProto& graph = *proto.mutable_graph();
  absl::flat_hash_set<std::string_view> names;
  for (const auto& [name, tensor] : checkpoints) {
    names.insert(name);
    onnx::ValueInfoProto& input = *graph.add_input();
    input.set_name(name);
    input.mutable_type()->mutable_tensor_type()->set_elem_type(tensor.type());
    graph.add_output()->set_name(absl::StrCat(name, kOwnSuffix));
  }
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (std::string& output : *node.mutable_output()) {
      if (names.contains(output)) output += kOwnSuffix;
    }
  }
}

absl::StatusOr<NamedTensors> RunFrom(const NamedTensors& checkpoints, ProbedModel& model,
                                     NamedTensors inputs) {
  model.Adjust([&](onnx::ModelProto& proto) { CutAt(checkpoints, proto); });
  std::ranges::copy(checkpoints, std::back_inserter(inputs));
  ABSL_ASSIGN_OR_RETURN(NamedTensors values, model.Run(std::move(inputs)));
  model.Unload();
  for (auto& [name, tensor] : values) name = std::string(absl::StripSuffix(name, kOwnSuffix));
  return values;
}

}  // namespace

bool CompareInStretches(const Model& a, const NamedTensors& a_inputs, const Model& b,
                        const NamedTensors& b_inputs, const NameMap& outputs,
                        const std::string& provider, Comparison& comparison) {
  const Checkpoints chosen = ChooseCheckpoints(a, a_inputs, b);
  if (chosen.empty()) return false;
  NameMap names;
  for (const Value* value : chosen) names.emplace_back(value->name(), value->name());
  const SessionOptions options{.provider = provider};
  ProbedModel first(a, options);
  first.Adjust([&](onnx::ModelProto& proto) {
    for (const Value* value : chosen) proto.mutable_graph()->add_output()->set_name(value->name());
  });
  const absl::StatusOr<NamedTensors> values = first.Run(a_inputs);
  first.Unload();
  if (!values.ok()) return false;
  const NamedTensors checkpoints = Renamed(*values, a, names);
  std::ranges::copy(outputs, std::back_inserter(names));
  const NamedTensors reference = Renamed(*values, a, names);

  ProbedModel second(b, options);
  const absl::StatusOr<NamedTensors> actual = RunFrom(checkpoints, second, b_inputs);
  if (!actual.ok()) return false;
  ProbedModel jittered(a, options, 0);
  const auto rerun = [&]() -> absl::StatusOr<NamedTensors> {
    ABSL_ASSIGN_OR_RETURN(const NamedTensors noisy, RunFrom(checkpoints, jittered, a_inputs));
    return Renamed(noisy, a, names);
  };
  for (OutputComparison& value :
       MeasureBeyondNoise("sample", *actual, reference, {}, reference, rerun, comparison)) {
    if (value.difference.passed() || value.difference.mismatch == Difference::kAllNan) continue;
    value.name += " (from the reference's inner values)";
    comparison.outputs.push_back(std::move(value));
    break;
  }
  return true;
}

}  // namespace onnxedit
