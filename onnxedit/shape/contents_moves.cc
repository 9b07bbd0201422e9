// Contents through the ops that make or move elements without computing on them.
#include <algorithm>
#include <numeric>

#include "onnxedit/ops/op_facts.h"
#include "onnxedit/shape/contents.h"

namespace onnxedit {
namespace {

int64_t SizeOf(const OpContext& c, size_t slot, size_t axis) {
  return (*c.shape(slot))[axis].constant().value_or(0);
}

void Same(OpContext& c) {
  if (c.contents(0) && Product(*c.outputs[0].dims) == std::ssize(*c.contents(0))) {
    c.outputs[0].contents = c.input(0).contents;
  }
}

void ShapeOf(OpContext& c) {
  if (!c.shape(0)) return;
  const int64_t rank = std::ssize(*c.shape(0));
  const int64_t start = c.Int("start", 0);
  const int64_t first = std::clamp<int64_t>(start < 0 ? start + rank : start, 0, rank);
  Generate(c, [&](const Dims& at) { return Element{(*c.shape(0))[first + at[0]], 1, true}; });
}

void Size(OpContext& c) {
  if (c.shape(0)) Generate(c, [&](const Dims&) { return Element{Product(*c.shape(0)), 1, true}; });
}

void ConstantOfShape(OpContext& c) {
  Element fill{0};
  if (const onnx::AttributeProto* value = c.attribute("value")) {
    const absl::StatusOr<Tensor> tensor = Tensor::FromProto(value->t());
    if (!tensor.ok() || tensor->size() != 1) return;
    fill = ElementFromNumber(tensor->At(0));
  }
  Generate(c, [&](const Dims&) { return fill; });
}

void Expand(OpContext& c) {
  Generate(c, [&](const Dims& at) { return ElementAt(c, 0, at); });
}

void Tile(OpContext& c) {
  if (!c.contents(0) || c.contents(0)->empty() || c.version < 6) return;
  Generate(c, [&](Dims at) {
    for (size_t axis = 0; axis < at.size(); ++axis) at[axis] %= SizeOf(c, 0, axis);
    return ElementAt(c, 0, at);
  });
}

void Gather(OpContext& c) {
  if (!c.contents(0) || !c.contents(1)) return;
  const std::optional<size_t> axis = Axis(c.Int("axis", 0), c.shape(0)->size());
  if (!axis) return;
  Generate(c, [&](Dims at) {
    const auto first = at.begin() + static_cast<int64_t>(*axis);
    const auto last = first + std::ssize(*c.shape(1));
    const std::optional<int64_t> picked = ElementAt(c, 1, {first, last}).value.constant();
    if (!picked) return Element();
    at.insert(at.erase(first, last), *picked < 0 ? *picked + SizeOf(c, 0, *axis) : *picked);
    return ElementAt(c, 0, at);
  });
}

void Concat(OpContext& c) {
  const std::optional<size_t> axis = Axis(c.Int("axis", 1), c.outputs[0].dims->size());
  if (!axis) return;
  Generate(c, [&](Dims at) {
    for (size_t slot = 0; slot < c.inputs.size() && c.shape(slot); ++slot) {
      if (!(*c.shape(slot))[*axis].is_constant()) break;
      if (at[*axis] < SizeOf(c, slot, *axis)) return ElementAt(c, slot, at);
      at[*axis] -= SizeOf(c, slot, *axis);
    }
    return Element();
  });
}

void Split(OpContext& c) {
  const std::optional<size_t> axis = Axis(c.Int("axis", 0), c.outputs[0].dims->size());
  if (!c.contents(0) || !axis) return;
  int64_t offset = 0;
  for (size_t part = 0; part < c.outputs.size() && c.outputs[part].static_dims(); ++part) {
    const auto element_at = [&](Dims at) {
      at[*axis] += offset;
      return ElementAt(c, 0, at);
    };
    Generate(c, element_at, part);
    offset += (*c.outputs[part].dims)[*axis].constant().value_or(0);
  }
}

void Slice(OpContext& c) {
  const auto axes = c.contents(0) ? SliceAxesOf(c) : std::nullopt;
  if (!axes) return;
  Generate(c, [&](Dims at) {
    for (const SliceAxis& sliced : *axes) {
      const auto position = (sliced.start + Dim(at[sliced.axis]) * sliced.step).constant();
      if (!position) return Element();
      at[sliced.axis] = *position;
    }
    return ElementAt(c, 0, at);
  });
}

void Transpose(OpContext& c) {
  if (!c.contents(0)) return;
  Dims reversed(c.shape(0)->size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  const Dims permutation = c.Ints("perm", reversed);
  if (!std::ranges::is_permutation(permutation, reversed)) return;
  Generate(c, [&](const Dims& at) {
    Dims from(at.size());
    for (size_t axis = 0; axis < at.size(); ++axis) from[permutation[axis]] = at[axis];
    return ElementAt(c, 0, from);
  });
}

void Where(OpContext& c) {
  Generate(c, [&](const Dims& at) {
    const std::optional<int64_t> choice = ElementAt(c, 0, at).value.constant();
    if (choice) return ElementAt(c, *choice != 0 ? 1 : 2, at);
    return ElementAt(c, 1, at) == ElementAt(c, 2, at) ? ElementAt(c, 1, at) : Element();
  });
}

}  // namespace

void AddContentsMoves(RuleTable& rules) {
  const auto reshapes = [](const OpFacts& op) { return op.kind == OpKind::kReshape; };
  for (const std::string_view op : StandardOpsWhere(reshapes)) rules[op] = Same;
  rules.insert({{"Concat", Concat},
                {"ConstantOfShape", ConstantOfShape},
                {"Expand", Expand},
                {"Gather", Gather},
                {"Identity", Same},
                {"Shape", ShapeOf},
                {"Size", Size},
                {"Slice", Slice},
                {"Split", Split},
                {"Tile", Tile},
                {"Transpose", Transpose},
                {"Where", Where}});
}

}  // namespace onnxedit
