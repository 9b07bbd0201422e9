#include "onnxedit/edit/repair/mixing.h"

#include <algorithm>

#include "onnxedit/shape/ops.h"

namespace onnxedit {
namespace {

// For the ops that keep the size of the axis that they work along.
bool WorksAlong(const Node& node, int64_t opset, size_t batch_axis, size_t rank) {
  const auto axis = [&](int64_t otherwise) {
    return Axis(node.IntAttribute("axis", otherwise), rank);
  };
  if (IsOneOf(node, {"Hardmax", "LogSoftmax", "Softmax"})) {
    return opset < 13 ? axis(1) <= batch_axis : axis(-1) == batch_axis;
  }
  if (IsOneOf(node, {"LayerNormalization", "RMSNormalization"})) return axis(-1) <= batch_axis;
  if (node.Is("LpNormalization")) return axis(-1) == batch_axis;
  if (IsOneOf(node, {"GRU", "LSTM", "RNN"}))
    return batch_axis != (node.IntAttribute("layout", 0) == 0 ? 1 : 0);
  return IsOneOf(node,
                 {"AveragePool", "Conv", "ConvTranspose", "InstanceNormalization", "MaxPool"}) &&
         batch_axis >= 2;
}

int64_t BatchAxes(const Growth& growth, const Value* value) {
  const std::optional<Sizes> sizes = value ? growth.SizesOf(*value) : std::nullopt;
  int64_t count = 0;
  for (size_t axis = 0; sizes && axis < sizes->rank(); ++axis) {
    count +=
        sizes->was[axis] == growth.old_batch() && sizes->now[axis] == growth.new_batch() ? 1 : 0;
  }
  return count;
}

}  // namespace

Mixing MixingOf(const Growth& growth, const Node& node, int64_t opset) {
  const auto has_batch = [&](const Value* value) { return value && growth.BatchOf(*value); };
  if (std::ranges::none_of(node.inputs(), has_batch) ||
      IsOneOf(node, {"Shape", "Size", "CastLike"}))
    return Mixing::kNone;
  if (const std::optional<BatchPlace> place =
          node.input(0) ? growth.BatchOf(*node.input(0)) : std::nullopt) {
    const size_t rank = growth.inference().Now(*node.input(0)).dims.value_or(Shape()).size();
    if (WorksAlong(node, opset, place->axis, rank)) return Mixing::kMixesSamples;
  }
  if (std::ranges::any_of(node.outputs(), has_batch)) {
    // [N, 1] + [N] gives [N, N].
    const bool crosses = BatchAxes(growth, node.output()) > 1 &&
                         std::ranges::all_of(node.inputs(), [&](const Value* input) {
                           return BatchAxes(growth, input) <= 1;
                         });
    return crosses ? Mixing::kMixesSamples : Mixing::kNone;
  }
  // The batch is gone only if the outputs have the very sizes they had.
  for (const Value* output : node.outputs()) {
    const std::optional<Sizes> sizes = output ? growth.SizesOf(*output) : std::nullopt;
    if (output && (!sizes || sizes->was != sizes->now)) return Mixing::kNone;
  }
  return IsOneOf(node, {"Gather", "GatherND", "Slice"}) ? Mixing::kDropsSamples
                                                        : Mixing::kMixesSamples;
}

}  // namespace onnxedit
