// Concat(Concat(a, b), c) => Concat(a, b, c), less the inputs that are empty.
#include <algorithm>

#include "onnxedit/shape/op_context.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

absl::StatusOr<bool> Apply(RuleContext& context, const Node& node) {
  // Past this, merging a long chain one link at a time would cost its square.
  constexpr size_t kMostInputs = 64;
  const Shape* out = context.dims(node.output());
  const auto axis_of = [&](const Node& concat) {
    return out ? Axis(concat.IntAttribute("axis", 1), out->size()) : std::nullopt;
  };
  const std::optional<size_t> axis = axis_of(node);
  if (!axis) return false;
  std::vector<const Value*> inputs;
  for (const Value* input : node.inputs()) {
    const Node* inner = context.Feeder(input, {"Concat"});
    const Shape* dims = context.dims(input);
    if (inner && axis_of(*inner) == axis &&
        inner->inputs().size() + node.inputs().size() <= kMostInputs) {
      inputs.insert(inputs.end(), inner->inputs().begin(), inner->inputs().end());
    } else if (!dims || dims->size() != out->size() || (*dims)[*axis] != 0) {
      inputs.push_back(input);
    }
  }
  if (inputs.empty() || std::ranges::equal(inputs, node.inputs())) return false;
  return context.Replace(node, "Concat", inputs,
                         {node.proto().attribute().begin(), node.proto().attribute().end()});
}

}  // namespace

Rule ConcatChainsRule() {
  return {.name = "concat-chains",
          .summary = "Merge nested Concats, and drop empty inputs.",
          .ops = {"Concat"},
          .apply = Apply};
}

}  // namespace onnxedit
