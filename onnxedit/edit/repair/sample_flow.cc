// How samples pass through plain ops. The table of ops says which axes each works across.
#include "onnxedit/edit/repair/sample_flow.h"

#include <algorithm>
#include <numeric>

#include "onnxedit/shape/axis_map.h"
#include "onnxedit/shape/contents.h"

namespace onnxedit {
namespace {

using Kind = Samples::Kind;

constexpr std::string_view kPicks = "picks samples by their position, so the others would be lost";
constexpr std::string_view kCounts = "computes with the size of the batch, which has changed";
constexpr std::string_view kLost =
    "has a result whose shape cannot be inferred, so the samples cannot be followed through it";

// An opaque symbol gets a new name whenever its node's inputs change.
Dim WithoutOpaqueNames(const Dim& dim) {
  return dim.Substitute([](const Dim& symbol) {
    return symbol.is_opaque() ? Dim::Symbol("any", Dim::Origin::kOpaque) : symbol;
  });
}

bool IsSame(const Dim& a, const Dim& b) { return WithoutOpaqueNames(a) == WithoutOpaqueNames(b); }

int64_t ProductBefore(const Dims& dims, size_t axis) {
  return std::accumulate(dims.begin(), dims.begin() + axis, int64_t{1}, std::multiplies());
}

std::optional<size_t> Find(const AxisMap::Labels& labels, int label) {
  const auto found = std::ranges::find(labels, label);
  return found == labels.end() ? std::nullopt : std::optional<size_t>(found - labels.begin());
}

}  // namespace

void SampleFlow::StartAt(const Value& input, size_t axis) {
  Set(&input, {.kind = Kind::kPerSample, .place = {axis}});
}

Samples SampleFlow::operator[](const Value* value) const {
  const auto found = samples_.find(value);
  return found == samples_.end() ? Samples() : found->second;
}

std::optional<BatchPlace> SampleFlow::PlaceOf(const Value& value) const {
  const Samples samples = (*this)[&value];
  return samples.kind == Kind::kPerSample ? std::optional(samples.place) : std::nullopt;
}

void SampleFlow::Set(const Value* value, const Samples& samples) {
  if (value) samples_.insert_or_assign(value, samples);
}

// The axis that has grown as the batch has, if all the others are as they were.
std::optional<size_t> SampleFlow::AxisOfBatch(const Value& value) const {
  const std::optional<Sizes> sizes = growth_.SizesOf(value);
  std::optional<size_t> found;
  for (size_t axis = 0; sizes && axis < sizes->rank(); ++axis) {
    if (IsSame(sizes->was[axis], sizes->now[axis])) continue;
    if (found ||
        !IsSame(sizes->was[axis] * growth_.new_batch(), sizes->now[axis] * growth_.old_batch()))
      return std::nullopt;
    found = axis;
  }
  return found;
}

bool SampleFlow::HasSameContents(const Value& value) const {
  const auto& before = growth_.inference().Before(value).contents;
  const auto& now = growth_.inference().Now(value).contents;
  return before && now && std::ranges::equal(*before, *now, [&](const auto& a, const auto& b) {
           return a.denominator == b.denominator && IsSame(growth_.Was(a.value), b.value);
         });
}

void SampleFlow::Leave(const Node& node, const onnx::NodeProto& proto) {
  if (!node.subgraphs().empty() || model_.FunctionCalledBy(node)) return LeaveControlFlow(node);
  const OpFacts& op = FactsOf(proto);
  std::optional<Samples> mixed;
  bool reads_samples = false;
  for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
    const Samples input = (*this)[node.input(slot)];
    // The dims of a mixed value are sound, unless they depend on its elements.
    const bool is_read = op.role(slot) != InputRole::kShapeOnly ||
                         (input.kind == Kind::kMixed && growth_.IsOpaque(*node.input(slot)));
    if (is_read && input.kind == Kind::kMixed && !mixed) mixed = input;
    reads_samples |= is_read && input.kind == Kind::kPerSample;
  }
  if (!mixed && reads_samples && !op.is_known())
    mixed = MixedBy(node, "is an op that onnxedit does not know, so it may work across the batch");
  AxisMap map;
  if (!mixed && reads_samples) {
    map = MapAxes(model_, node, proto, [&](const Value& value) -> const ValueShape& {
      return growth_.inference().Now(value);
    });
  }
  for (size_t slot = 0; slot < node.outputs().size(); ++slot) {
    const Value* output = node.output(slot);
    if (output == nullptr) continue;
    if (mixed || !reads_samples) {
      Set(output, mixed ? *mixed : FromSizes(node, *output));
      continue;
    }
    const Samples result =
        op.kind == OpKind::kReshape ? ThroughReshape(node) : ThroughAxes(node, map, slot);
    Set(output, result.kind == Kind::kMixed ? result : WithStride(node, map, result));
  }
}

// For a node that reads no sample's elements.
Samples SampleFlow::FromSizes(const Node& node, const Value& output) const {
  const OpFacts& op = FactsOf(node);
  bool from_values = false;
  bool from_sizes = false;
  for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
    if ((*this)[node.input(slot)].kind != Kind::kShared)
      (HoldsValues(op.role(slot)) ? from_values : from_sizes) = true;
  }
  if (const std::optional<size_t> axis = AxisOfBatch(output); axis && !from_values) {
    if (op.Has(kRepeats)) return {.kind = Kind::kPerSample, .place = {*axis}};
    const auto number = [&](size_t slot) {
      return node.input(slot) ? OnlyElement(growth_.inference().Now(*node.input(slot))) : Dim();
    };
    if (node.Is("Range") && number(0) == 0 && number(1) == growth_.new_batch() && number(2) == 1)
      return {.kind = Kind::kPerSample, .stride = 1};
  }
  const Shape was = growth_.OldDims(output).value_or(Shape());
  if (op.Has(kRandom) && op.kind == OpKind::kCompute && !was.empty() &&
      was[0] == growth_.old_batch())
    return MixedBy(node, "draws numbers for the old batch only, which all samples would share");
  if ((!from_values && !from_sizes) || HasSameContents(output)) return {};
  // A fill or a reshape of shared values is shared too, if its dims are as they were.
  const std::optional<Sizes> sizes = growth_.SizesOf(output);
  const bool is_same = (op.Has(kRepeats) || op.kind == OpKind::kReshape || node.Is("CastLike")) &&
                       !from_values && sizes && std::ranges::equal(sizes->was, sizes->now, IsSame);
  return {.kind = is_same ? Kind::kShared : Kind::kBatchSize};
}

// Elements keep their order, so the batch must lie after as many of them as it did.
Samples SampleFlow::ThroughReshape(const Node& node) const {
  const std::optional<BatchPlace> place = node.input(0) ? PlaceOf(*node.input(0)) : std::nullopt;
  if (!place || !node.output() || (node.input(1) && PlaceOf(*node.input(1))))
    return MixedBy(node, kWorksAcross);
  const std::optional<Dims> from = growth_.OldSample(*node.input(0));
  const std::optional<Dims> to = growth_.OldSample(*node.output());
  const std::optional<size_t> axis = AxisOfBatch(*node.output());
  if (!from || !to || !axis || place->axis >= from->size() ||
      ElementCount(*from).value_or(0) == 0 || ElementCount(*to).value_or(0) == 0) {
    return MixedBy(node, node.Is("Squeeze") ? "drops the axis of the batch" : kLost);
  }
  const int64_t start = ProductBefore(*from, place->axis) * place->outer;
  const int64_t outer = start / ProductBefore(*to, *axis);
  if (outer * ProductBefore(*to, *axis) != start || (*to)[*axis] % outer != 0 ||
      (*to)[*axis] / outer % growth_.old_batch() != 0)
    return MixedBy(node, "would deal the elements of different samples into one row");
  return {.kind = Kind::kPerSample, .place = {*axis, outer}};
}

// Whether the node indexes the batch axis with indices that each stay within their own sample.
bool SampleFlow::PicksOwnSample(const Node& node, const AxisMap& map) const {
  const Samples data = (*this)[node.input(0)];
  const Samples indices = (*this)[node.input(1)];
  if (data.kind != Kind::kPerSample || data.stride || data.place.outer != 1 || !indices.stride)
    return false;
  const std::optional<Sizes> sizes = growth_.SizesOf(*node.input(0));
  if (!sizes || sizes->was[data.place.axis] != *indices.stride * growth_.old_batch()) return false;
  if (node.Is("Gather"))
    return !indices.in_first_column && map.inputs[0][data.place.axis] == AxisMap::kAcross;
  const std::optional<Shape>& dims = growth_.inference().Now(*node.input(1)).dims;
  return IsOneOf(node, {"GatherND", "ScatterND"}) && !node.attribute("batch_dims") &&
         data.place.axis == 0 && dims && !dims->empty() &&
         (indices.in_first_column || dims->back() == 1);
}

Samples SampleFlow::ThroughAxes(const Node& node, const AxisMap& map, size_t output) const {
  const OpFacts& op = FactsOf(node);
  const bool picks_own = PicksOwnSample(node, map);
  if (picks_own && node.Is("ScatterND")) {
    const bool lines_up = node.input(2) && !(*this)[node.input(2)].stride &&
                          PlaceOf(*node.input(2)) == PlaceOf(*node.input(1));
    return lines_up ? (*this)[node.input(0)] : MixedBy(node, kWorksAcross);
  }
  // All samples must arrive on one label, in one order.
  std::optional<std::pair<int, int64_t>> label_and_outer;
  bool has_batch_size = false;
  for (size_t slot = picks_own ? 1 : 0; slot < node.inputs().size(); ++slot) {
    const Samples input = (*this)[node.input(slot)];
    if (op.role(slot) == InputRole::kShapeOnly) continue;
    // Pads can shift the elements and leave the dims as they were.
    if (input.kind == Kind::kBatchSize && (op.role(slot) != InputRole::kSize || node.Is("Pad")))
      return MixedBy(node, kCounts);
    has_batch_size |= input.kind == Kind::kBatchSize;
    if (input.kind != Kind::kPerSample) continue;
    if (input.place.axis >= map.inputs[slot].size()) return MixedBy(node, kLost);
    const std::pair own(map.inputs[slot][input.place.axis], input.place.outer);
    if (own.first == AxisMap::kAcross && map.outputs[output].empty() &&
        !growth_.inference().Now(*node.output(output)).dims)
      return MixedBy(node, kLost);
    if (own.first == AxisMap::kAcross || std::ranges::count(map.inputs[slot], own.first) > 1 ||
        own != label_and_outer.value_or(own)) {
      const bool picks = op.kind == OpKind::kMove && op.role(1) == InputRole::kIndex;
      return MixedBy(node, picks ? kPicks : kWorksAcross);
    }
    label_and_outer = own;
  }
  const auto [label, outer] = *label_and_outer;
  for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
    const std::optional<size_t> axis = Find(map.inputs[slot], label);
    if (!axis || (*this)[node.input(slot)].kind == Kind::kPerSample) continue;
    const std::optional<Shape>& dims = growth_.inference().Now(*node.input(slot)).dims;
    if (!map.broadcasts || !dims || (*dims)[*axis] != 1)
      return MixedBy(node, "has an input that was made for the old batch");
  }
  const std::optional<size_t> axis = Find(map.outputs[output], label);
  if (!axis) return MixedBy(node, kWorksAcross);
  const Value& result = *node.output(output);
  if (const std::optional<Sizes> sizes = growth_.SizesOf(result)) {
    if (has_batch_size && AxisOfBatch(result) != axis) return MixedBy(node, kCounts);
    if (sizes->was[*axis] == sizes->now[*axis])
      return MixedBy(node, "has the old size of the batch baked in");
  }
  return {.kind = Kind::kPerSample, .place = {*axis, outer}};
}

// Exporters write x[arange(batch), i] as arithmetic on a Range, which ends in Gather, GatherND or
// ScatterND. Any other use of the samples' numbers would tell them apart by their position.
Samples SampleFlow::WithStride(const Node& node, const AxisMap& map, Samples result) const {
  const auto has_stride = [&](const Value* value) { return (*this)[value].stride.has_value(); };
  const auto found = std::ranges::find_if(node.inputs(), has_stride);
  if (found == node.inputs().end() || PicksOwnSample(node, map)) return result;
  const size_t slot = found - node.inputs().begin();
  const Samples indices = (*this)[*found];
  const ValueShape& shape = growth_.inference().Now(*node.output());
  const OpFacts& op = FactsOf(node);
  Samples refusal = MixedBy(node, "computes with each sample's position in the batch");
  if (std::ranges::count_if(node.inputs(), has_stride) > 1 || !IsInteger(shape.element_type))
    return refusal;
  result.stride = indices.stride;
  result.in_first_column = indices.in_first_column;
  if (IsOneOf(node, {"Cast", "Identity"})) return result;
  if (indices.in_first_column) return refusal;
  if (node.Is("Add") || (slot == 0 && (op.kind == OpKind::kReshape || op.Has(kRepeats))))
    return result;
  if (node.Is("Mul") && slot < 2 && node.input(1 - slot)) {
    result.stride = *indices.stride * OnlyElement(growth_.inference().Now(*node.input(1 - slot)));
    return result.stride->is_known() ? result : refusal;
  }
  const std::optional<Shape>& dims = growth_.inference().Now(**found).dims;
  result.in_first_column = node.Is("Concat") && slot == 0 && dims && dims->back() == 1 &&
                           map.outputs[0].back() == AxisMap::kAcross;
  return result.in_first_column ? result : refusal;
}

}  // namespace onnxedit
