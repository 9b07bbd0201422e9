// Unsqueeze(Gather(x, 2), axis) => Gather(x, [2]). Unsqueeze(ReduceMean(x), axes) =>
// ReduceMean<keepdims>(x).
#include <algorithm>

#include "onnxedit/base/errors.h"
#include "onnxedit/model/attributes.h"
#include "onnxedit/shape/op_context.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

std::optional<std::vector<size_t>> Sorted(const std::optional<Dims>& numbers, size_t rank) {
  if (!numbers || numbers->empty()) return std::nullopt;
  std::vector<size_t> axes;
  for (const int64_t number : *numbers) axes.push_back(Axis(number, rank).value_or(rank));
  std::ranges::sort(axes);
  return axes;
}

absl::StatusOr<bool> Apply(RuleContext& context, const Node& node) {
  const Node* first = node.input(0)->producer();
  if (!first || !(first->Is("Gather") || FactsOf(*first).kind == OpKind::kReduce)) return false;
  first = context.Feeder(node.input(0), {first->op_type()});
  const Shape* in = first ? context.dims(first->input(0)) : nullptr;
  if (!in || !context.dims(node.output()) || context.dims(node.output())->size() != in->size())
    return false;
  const bool gathers = first->Is("Gather");
  const auto added = Sorted(context.Ints(node, "axes"), in->size());
  const auto dropped = Sorted(
      gathers ? Dims{first->IntAttribute("axis", 0)} : context.Ints(*first, "axes"), in->size());
  if (!added || added != dropped) return false;
  std::vector<const Value*> inputs(first->inputs().begin(), first->inputs().end());
  std::vector<onnx::AttributeProto> attributes(first->proto().attribute().begin(),
                                               first->proto().attribute().end());
  std::erase_if(attributes, [](const onnx::AttributeProto& attribute) {
    return attribute.name() == "keepdims";
  });
  if (gathers) {
    const std::optional<Tensor> index = context.Constant(inputs[1]);
    if (!index || !index->dims().empty()) return false;
    ABSL_ASSIGN_OR_RETURN(inputs[1], context.AddConstant(node, "index", *index->Reshape({1})));
  }
  return context.Replace(node, first->op_type(), inputs, attributes);
}

}  // namespace

Rule KeepAxisRule() {
  return {.name = "keep-axis",
          .summary = "Merge an Unsqueeze into the Gather or Reduce that dropped that axis.",
          .ops = {"Unsqueeze"},
          .apply = Apply};
}

}  // namespace onnxedit
