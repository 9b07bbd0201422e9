// Keeps one of several constants that are equal.
#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/same_bytes.h"
#include "onnxedit/model/model_state.h"
#include "onnxedit/simplify/quantization.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

// The type, the dims and the first bytes. Few weights that differ get past that.
std::optional<size_t> Fingerprint(const Model& model, const Value& constant) {
  const TensorHeader header = model.HeaderOf(constant);
  size_t hash = absl::HashOf(header.type, header.dims);
  const absl::Status status = model.ReadInPieces(constant, 256, [&](const Tensor& start) {
    hash = absl::HashOf(hash, start.bytes());
    return false;
  });
  return status.ok() ? std::optional(hash) : std::nullopt;
}

bool AreEqual(const Model& model, const Value& a, const Value& b) {
  const TensorHeader header = model.HeaderOf(a);
  if (header.type != model.HeaderOf(b).type || header.dims != model.HeaderOf(b).dims) return false;
  if (BitsOf(header.type) == 0) return model.Read(a).ok() && model.Read(a) == model.Read(b);
  const absl::StatusOr<Blob> left = model.state().weights.RawBytes(*a.initializer());
  const absl::StatusOr<Blob> right = model.state().weights.RawBytes(*b.initializer());
  return left.ok() && right.ok() && SameBytes(*left, *right);
}

absl::StatusOr<bool> Sweep(RuleContext& context, const Graph& graph) {
  constexpr size_t kMostLookalikes = 16;
  const Model& model = context.model();
  absl::flat_hash_map<size_t, std::vector<const Value*>> seen;
  bool changed = false;
  for (const Value* constant : graph.initializers()) {
    const std::optional<size_t> key = context.IsConstant(constant) && !constant->is_output()
                                          ? Fingerprint(model, *constant)
                                          : std::nullopt;
    if (!key || IsAnnotated(*constant)) continue;
    std::vector<const Value*>& alike = seen[*key];
    const auto twin = std::ranges::find_if(
        alike, [&](const Value* other) { return AreEqual(model, *other, *constant); });
    if (twin != alike.end() && context.edit().ReplaceUses(*constant, **twin).ok()) {
      ABSL_RETURN_IF_ERROR(context.edit().RemoveValue(*constant));
      changed = true;
    } else if (alike.size() < kMostLookalikes) {
      alike.push_back(constant);
    }
  }
  return changed;
}

}  // namespace

Rule DuplicateWeightsRule() {
  return {.name = "duplicate-weights",
          .summary = "Keep one of several constants that are equal.",
          .sweep = Sweep};
}

}  // namespace onnxedit
