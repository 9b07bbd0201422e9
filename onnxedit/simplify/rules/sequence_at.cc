// SequenceAt(SequenceConstruct(a, b), 1) => b. SequenceAt(SplitToSequence(x, sizes), i) => Split(x,
// sizes)[i].
#include <algorithm>

#include "onnxedit/base/errors.h"
#include "onnxedit/model/attributes.h"
#include "onnxedit/ops/axes.h"
#include "onnxedit/ops/parameters.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

// One Split serves all readers, which must all pick a fixed position.
absl::StatusOr<bool> SplitInstead(RuleContext& context, const Node& split) {
  const Shape* dims = context.dims(split.input(0));
  const std::optional<size_t> axis =
      dims ? Axis(split.IntAttribute("axis", 0), dims->size()) : std::nullopt;
  const std::optional<Tensor> given = context.Constant(split.input(1));
  // With sizes given, the spec ignores `keepdims` and ONNX Runtime does not.
  if (!axis || !given || split.output()->is_output() || split.IntAttribute("keepdims", 1) == 0)
    return false;
  Dims sizes = given->ToVector<int64_t>();
  if (given->dims().empty()) {
    const int64_t whole = (*dims)[*axis].constant().value_or(0);
    const int64_t size = sizes[0];
    if (size < 1 || whole < 1 || whole / size > 1024) return false;
    sizes.assign(whole / size, size);
    if (whole % size != 0) sizes.push_back(whole % size);
  }
  std::vector<std::pair<const Node*, size_t>> picks;
  for (const Use use : split.output()->uses()) {
    const std::optional<Number> position =
        use.node->Is("SequenceAt") ? context.Scalar(use.node->input(1)) : std::nullopt;
    const std::optional<size_t> part =
        position ? Axis(static_cast<int64_t>(*position), sizes.size()) : std::nullopt;
    if (!part) return false;
    picks.emplace_back(use.node, *part);
  }
  if (picks.empty()) return false;
  ABSL_ASSIGN_OR_RETURN(onnx::NodeProto proto,
                        SpellNode(context.edit(), split.graph(), "Split", {split.input(0)},
                                  {{"split", Tensor::Vector(sizes)}}, split.name()));
  *proto.add_attribute() = IntAttribute("axis", static_cast<int64_t>(*axis));
  while (proto.output_size() < std::ssize(sizes))
    proto.add_output(context.edit().UniqueName(split.output()->name()));
  ABSL_ASSIGN_OR_RETURN(const Node* parts, context.edit().AddNode(split.graph(), std::move(proto)));
  for (const auto& [reader, part] : picks)
    ABSL_RETURN_IF_ERROR(context.Replace(*reader, "Identity", {parts->output(part)}).status());
  return true;
}

absl::StatusOr<bool> Apply(RuleContext& context, const Node& node) {
  if (node.Is("SplitToSequence")) return SplitInstead(context, node);
  const Node* maker = node.input(0)->producer();
  const std::optional<Number> position = context.Scalar(node.input(1));
  if (!maker || !maker->Is("SequenceConstruct") || !position) return false;
  const std::optional<size_t> slot = Axis(static_cast<int64_t>(*position), maker->inputs().size());
  return slot ? context.Bypass(node, *maker->input(*slot)) : false;
}

}  // namespace

Rule SequenceAtRule() {
  return {.name = "sequence-at",
          .summary = "Take fixed elements of a sequence without making the sequence.",
          .ops = {"SequenceAt", "SplitToSequence"},
          .apply = Apply};
}

}  // namespace onnxedit
