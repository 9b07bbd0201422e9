#include "onnxedit/edit/repair/mixing.h"

#include <algorithm>

#include "onnxedit/shape/op_context.h"
#include "onnxedit/shape/ops.h"

namespace onnxedit {
namespace {

// An ints attribute or input; nothing if it is absent or not known.
std::optional<Dims> ListOf(const Growth& growth, const Node& node, std::string_view name,
                           size_t slot) {
  const Value* input = node.input(slot);
  return ListedNumbers(node.proto(), name, input ? &growth.inference().Now(*input) : nullptr);
}

// Whether a Pad or Slice shifts or reverses the elements along an axis.
bool Moves(const Growth& growth, const Node& node, size_t axis, size_t rank) {
  const bool pads = node.Is("Pad");
  const Dims amounts = ListOf(growth, node, pads ? "pads" : "steps", pads ? 1 : 4).value_or(Dims());
  const std::optional<Dims> axes =
      pads && !node.input(3) ? std::nullopt : ListOf(growth, node, "axes", 3);
  for (size_t i = 0; i < amounts.size() / (pads ? 2 : 1); ++i) {
    const std::optional<size_t> at = axes && i < axes->size() ? Axis((*axes)[i], rank) : i;
    if (at == axis && amounts[i] != (pads ? 0 : 1)) return true;
  }
  return false;
}

// For the ops that keep the size of the axis that they work along.
bool WorksAlong(const Growth& growth, const Node& node, int64_t opset, size_t batch_axis) {
  const size_t rank = growth.inference().Now(*node.input(0)).dims.value_or(Shape()).size();
  const auto axis = [&](int64_t otherwise) {
    return Axis(node.IntAttribute("axis", otherwise), rank);
  };
  const auto among = [&](const Dims& axes) {
    return std::ranges::any_of(axes, [&](int64_t one) { return Axis(one, rank) == batch_axis; });
  };
  if (IsOneOf(node, {"Hardmax", "LogSoftmax", "Softmax"})) {
    return opset < 13 ? axis(1) <= batch_axis : axis(-1) == batch_axis;
  }
  if (IsOneOf(node, {"LayerNormalization", "RMSNormalization"})) return axis(-1) <= batch_axis;
  if (IsOneOf(node, {"LpNormalization", "TopK"})) return axis(-1) == batch_axis;
  if (IsOneOf(node, {"CumProd", "CumSum"}))
    return among(ListOf(growth, node, "axis", 1).value_or(Dims()));
  if (node.Is("MeanVarianceNormalization"))
    return among(ListOf(growth, node, "axes", 1).value_or(Dims{0, 2, 3}));
  if (node.Is("Trilu")) return among({-2, -1});
  if (IsOneOf(node, {"Pad", "Slice"})) return Moves(growth, node, batch_axis, rank);
  // Indices that do not know of the batch reach the first sample alone.
  if (IsOneOf(node, {"ScatterElements", "ScatterND"}) && node.input(1) &&
      !growth.BatchOf(*node.input(1))) {
    const std::optional<Sizes> indices = growth.SizesOf(*node.input(1));
    return indices && !indices->AnyGrew() && indices->rank() > 0 &&
           (!node.Is("ScatterND") || indices->now.back().IsAtLeast(batch_axis + 1));
  }
  if (IsOneOf(node, {"GRU", "LSTM", "RNN"}))
    return batch_axis != (node.IntAttribute("layout", 0) == 0 ? 1 : 0);
  return IsOneOf(node,
                 {"AveragePool", "Conv", "ConvTranspose", "InstanceNormalization", "MaxPool"}) &&
         batch_axis >= 2;
}

// How many axes have grown just as the batch has.
int64_t BatchAxes(const Growth& growth, const Value* value) {
  const std::optional<Sizes> sizes = value ? growth.SizesOf(*value) : std::nullopt;
  int64_t count = 0;
  for (size_t axis = 0; sizes && axis < sizes->rank(); ++axis) {
    count += sizes->now[axis] * growth.old_batch() == sizes->was[axis] * growth.new_batch() &&
                     sizes->Grew(axis)
                 ? 1
                 : 0;
  }
  return count;
}

// Whether rows of different samples meet: [N, 1] + [N], or [N * S] + [S * N].
bool Crosses(const Growth& growth, const Node& node) {
  std::vector<BatchPlace> places;
  for (const Value* input : node.inputs()) {
    if (const auto place = input ? growth.BatchOf(*input) : std::nullopt) places.push_back(*place);
  }
  if (places.size() < 2) return false;
  const bool lines_up = IsOneOf(node, kBroadcastingOps) || IsOneOf(node, {"Concat", "MatMul"});
  if (lines_up &&
      std::ranges::count(places, places[0].outer, &BatchPlace::outer) != std::ssize(places))
    return true;
  return BatchAxes(growth, node.output()) > 1 &&
         std::ranges::all_of(node.inputs(),
                             [&](const Value* input) { return BatchAxes(growth, input) <= 1; });
}

// A count of all elements that is used as a number, and not as a size.
bool CountsSamples(const Node& size) {
  return std::ranges::any_of(size.output()->uses(), [](const Use use) {
    return use.node->Is("Cast") &&
           IsFloat(static_cast<ElementType>(use.node->IntAttribute("to", 0)));
  });
}

}  // namespace

Mixing MixingOf(const Growth& growth, const Node& node, int64_t opset) {
  const auto has_batch = [&](const Value* value) { return value && growth.BatchOf(*value); };
  const auto mixes_if = [](bool mixes) { return mixes ? Mixing::kMixesSamples : Mixing::kNone; };
  if (std::ranges::none_of(node.inputs(), has_batch) || IsOneOf(node, {"Shape", "CastLike"}))
    return Mixing::kNone;
  if (node.Is("Size")) return mixes_if(CountsSamples(node));
  if (has_batch(node.input(0)) &&
      WorksAlong(growth, node, opset, growth.BatchOf(*node.input(0))->axis))
    return Mixing::kMixesSamples;
  if (std::ranges::any_of(node.outputs(), has_batch)) return mixes_if(Crosses(growth, node));
  // The batch is gone if the outputs have the very sizes they had, or if its axis was cut or added
  // to.
  for (const Value* output : node.outputs()) {
    const std::optional<Sizes> sizes = output ? growth.SizesOf(*output) : std::nullopt;
    if (output && (!sizes || sizes->was != sizes->now)) {
      return mixes_if(sizes && sizes->AnyGrew() &&
                      IsOneOf(node, {"Concat", "MatMul", "Pad", "Slice", "Split", "Tile"}));
    }
  }
  return IsOneOf(node, {"Gather", "GatherND", "Slice"}) ? Mixing::kDropsSamples
                                                        : Mixing::kMixesSamples;
}

}  // namespace onnxedit
