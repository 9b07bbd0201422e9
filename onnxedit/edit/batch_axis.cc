#include "onnxedit/edit/batch_axis.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "onnxedit/base/text.h"
#include "onnxedit/ops/op_facts.h"

namespace onnxedit {
namespace {

enum class Role : uint8_t { kUnused, kSetting, kWeight, kData, kBatchSecond };

size_t RankOf(const Shapes& shapes, const Value* value) {
  return value && shapes[*value].dims ? shapes[*value].dims->size() : 0;
}

Role RoleIn(const Use& use, const Shapes& shapes, bool reshaped) {
  const Node& node = *use.node;
  const OpFacts& op = FactsOf(node);
  const InputRole role = op.role(use.slot);
  const size_t rank = RankOf(shapes, node.input(use.slot));
  if (role == InputRole::kWeight || role == InputRole::kBias) return Role::kWeight;
  if (op.Has(kRecurrent) && role == InputRole::kData) {
    const bool second = use.slot > 0 || !reshaped;
    return second && node.IntAttribute("layout", 0) == 0 ? Role::kBatchSecond : Role::kData;
  }
  if (op.kind == OpKind::kBroadcast)
    return rank < RankOf(shapes, node.output()) ? Role::kWeight : Role::kData;
  if (node.Is("MatMul") && use.slot == 1 && rank <= 2) return Role::kWeight;
  // Indices, and positions such as a sampling grid, often come with each sample.
  const bool has_samples = role == InputRole::kData || (role == InputRole::kScale && rank > 2) ||
                           (role == InputRole::kShapeOnly && rank > 1) ||
                           (role == InputRole::kIndex && !node.Is("Slice"));
  return has_samples ? Role::kData : Role::kSetting;
}

// What the input is to its readers, past a few ops that only pass it on.
Role RoleOf(const Value& value, const Shapes& shapes, int depth = 0, bool reshaped = false) {
  constexpr int kFurthest = 4;
  Role role = value.is_output() ? Role::kData : Role::kUnused;
  for (const Use use : value.uses()) {
    const Node& node = *use.node;
    const OpKind kind = FactsOf(node).kind;
    const bool pointwise = kind == OpKind::kPointwise;
    if (use.slot != 0 || depth == kFurthest ||
        (!pointwise && kind != OpKind::kReshape && !IsOneOf(node, {"Gather", "Slice", "Split"}))) {
      role = std::max(role, RoleIn(use, shapes, reshaped));
      continue;
    }
    for (const Value* output : node.outputs()) {
      if (output) role = std::max(role, RoleOf(*output, shapes, depth + 1, reshaped || !pointwise));
    }
  }
  return role;
}

bool IsCalledBatch(const Dim& dim) {
  return dim.symbol() && absl::StrContainsIgnoreCase(*dim.symbol(), "batch");
}

// A name that an exporter made up, one for each open dim.
bool IsMadeUp(const Dim& dim) {
  return dim.origin() != Dim::Origin::kNamed ||
         (dim.symbol() && (dim.symbol()->starts_with("unk__") ||
                           absl::StrContainsIgnoreCase(*dim.symbol(), "dynamic")));
}

}  // namespace

std::vector<BatchAxis> FindBatchAxes(const Model& model, const Shapes& shapes) {
  std::vector<BatchAxis> found;
  const auto size_of = [&](const BatchAxis& entry) {
    return (*shapes[*entry.input].dims)[entry.axis.value_or(0)];
  };
  for (const Value* input : model.required_inputs()) {
    BatchAxis& entry = found.emplace_back(input);
    const size_t rank = RankOf(shapes, input);
    const Role role = RoleOf(*input, shapes);
    const Shape dims = shapes[*input].dims.value_or(Shape());
    if (rank == 0) {
      entry.why_not = "it has no axes";
    } else if (const auto named = std::ranges::find_if(dims, IsCalledBatch); named != dims.end()) {
      entry.axis = named - dims.begin();
    } else if (role == Role::kSetting ||
               (shapes[*input].element_type == onnx::TensorProto::BOOL && dims == Shape{1})) {
      entry.why_not = "it is a flag or a setting";
    } else if (role == Role::kWeight) {
      entry.why_not = "it is the same for all samples";
    } else {
      entry.axis = role == Role::kBatchSecond && rank >= 3 ? 1 : 0;
    }
  }
  // The others must agree with the likeliest carrier.
  const auto likelihood = [&](const BatchAxis& entry) {
    if (!entry.axis) return 0;
    return IsCalledBatch(size_of(entry)) ? 3 : RankOf(shapes, entry.input) > 1 ? 2 : 1;
  };
  const auto best = std::ranges::max_element(found, {}, likelihood);
  if (best == found.end() || !best->axis) return found;
  const Dim batch = size_of(*best);
  for (BatchAxis& entry : found) {
    if (!entry.axis) continue;
    const Dim size = size_of(entry);
    if (size == batch || IsCalledBatch(size) || (IsMadeUp(size) && !batch.is_constant())) continue;
    entry.why_not = absl::StrCat("its size ", Escape(size.ToString()), " is not the batch, ",
                                 Escape(batch.ToString()));
    entry.axis.reset();
  }
  return found;
}

bool IsSurelyBatch(const std::vector<BatchAxis>& axes, const Shapes& shapes) {
  return std::ranges::any_of(axes, [&](const BatchAxis& entry) {
    if (!entry.axis) return false;
    const Shape& dims = *shapes[*entry.input].dims;
    const bool may_be_time = dims.size() == 1 || (dims.size() == 3 && dims[0] != 1 && dims[1] == 1);
    return IsCalledBatch(dims[*entry.axis]) || !may_be_time;
  });
}

}  // namespace onnxedit
