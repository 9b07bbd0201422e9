#include "onnxedit/shape/index_range.h"

#include <algorithm>

#include "onnxedit/base/text.h"
#include "onnxedit/ops/op_facts.h"
#include "onnxedit/shape/contents.h"

namespace onnxedit {
namespace {

// An element that the value is sure to hold: the last of the Range behind it.
Dim LastCounted(const Value* value, Inference& inference) {
  constexpr int kFurthest = 16;
  const auto number = [&](const Value* input) {
    return input ? OnlyElement(inference.Now(*input)) : Dim();
  };
  Dim offset = 0;
  for (int steps = 0; steps < kFurthest && value && value->producer(); ++steps) {
    const Node& node = *value->producer();
    const Facts& facts = inference.Now(*value);
    if (!facts.dims || std::ranges::count(*facts.dims, 0) > 0 || !IsInteger(facts.element_type) ||
        BitsOf(facts.element_type) < 32)
      break;
    if (node.Is("Range") && facts.dims->size() == 1 && facts.dims->front().is_constant()) {
      return offset + number(node.input(0)) + (number(node.input(2)) * (facts.dims->front() - 1));
    }
    value = node.input(0);
    if (node.Is("Add")) {
      const bool number_first = number(value).is_known();
      offset = offset + number(node.input(number_first ? 0 : 1));
      value = node.input(number_first ? 1 : 0);
    } else if (FactsOf(node).kind != OpKind::kReshape &&
               !IsOneOf(node, {"Cast", "Expand", "Identity", "Tile", "Transpose"})) {
      break;
    }
  }
  return {};
}

void CheckIndex(const Dim& index, int64_t along, OpContext& op) {
  const std::optional<size_t> axis = Axis(along, op.shape(0)->size());
  if (!axis || !(*op.shape(0))[*axis].is_constant()) return;
  const Dim& size = (*op.shape(0))[*axis];
  if (index.IsAtLeast(size) || (size * -1 - 1).IsAtLeast(index))
    op.FailWhenRun("index ", Escape(index.ToString()), " is outside an axis of size ",
                   size.ToString());
}

}  // namespace

void CheckIndices(const Model& model, const Node& node, Inference& inference, OpContext& op) {
  constexpr int64_t kMostRead = 1 << 14;
  const bool is_plain = IsOneOf(node, {"Gather", "GatherElements", "Scatter", "ScatterElements"});
  if ((!is_plain && !IsOneOf(node, {"GatherND", "ScatterND"})) || !op.shape(0) || !op.shape(1))
    return;
  if (!is_plain && (op.shape(1)->empty() || op.Int("batch_dims", 0) != 0)) return;
  const int64_t first_axis = is_plain ? op.Int("axis", 0) : 0;
  // How many axes the indices take turns on.
  const int64_t width = is_plain ? 1 : op.shape(1)->back().constant().value_or(0);
  if (width == 0) return;
  if (op.contents(1)) {
    for (int64_t i = 0; const Element& index : *op.contents(1))
      CheckIndex(index.value, first_axis + (i++ % width), op);
    return;
  }
  if (model.IsFixed(*node.input(1))) {
    if (Product(*op.shape(1)).constant().value_or(kMostRead + 1) > kMostRead) return;
    const Tensor indices = model.Read(*node.input(1)).value_or(Tensor());
    if (!IsInteger(indices.type())) return;
    for (int64_t i = 0; const int64_t index : indices.ToVector<int64_t>())
      CheckIndex(index, first_axis + (i++ % width), op);
    return;
  }
  const auto check = [&](const Value* indices, int64_t axis) {
    CheckIndex(LastCounted(indices, inference), axis, op);
  };
  if (width == 1) return check(node.input(1), first_axis);
  // One column of indices for each axis, side by side.
  const Node* columns = node.input(1)->producer();
  const size_t rank = op.shape(1)->size();
  if (!columns || !columns->Is("Concat") ||
      Axis(columns->IntAttribute("axis", 1), rank) != rank - 1)
    return;
  for (int64_t axis = 0; const Value* column : columns->inputs()) {
    const std::optional<Shape>& dims = column ? inference.Now(*column).dims : std::nullopt;
    if (!dims || dims->empty() || dims->back() != 1) return;
    check(column, axis++);
  }
}

}  // namespace onnxedit
