// Shapes of the ops that move elements about.
#include <algorithm>
#include <functional>
#include <limits>

#include "onnxedit/base/text.h"
#include "onnxedit/shape/contents.h"
#include "onnxedit/shape/operand_fit.h"
#include "onnxedit/shape/value_shape.h"
#include "onnxedit/shape/zero_sizes.h"

namespace onnxedit {
namespace {

// The elements as sizes, which are not negative if the op is to run at all.
Shape SizesOf(const Elements& elements) {
  Shape sizes;
  for (const Element& element : elements) sizes.push_back(element.value);
  return sizes;
}

// Takes the factors that both have out, so that the rest divide or compare more easily.
void Cancel(Shape& a, Shape& b) {
  std::erase_if(a, [&](const Dim& dim) {
    const auto twin = std::ranges::find(b, dim);
    if (dim.is_constant() || twin == b.end()) return false;
    b.erase(twin);
    return true;
  });
}

// Whether a computed entry of a Reshape's target can be 0 in a run that succeeds, and then copy a
// dim of the input that is not 0.
bool MayCopyByAccident(const OpContext& c, const Shape& out, size_t axis, bool has_rest) {
  const Dim& entry = out[axis];
  const Shape* in = c.shape(0);
  if (entry.IsAtLeast(1) || (in && (axis >= in->size() || IsZeroWith((*in)[axis], entry))))
    return false;
  if (!in || has_rest || !IsZeroWith(Product(*in), entry)) return true;
  // The input is empty then, so a second entry must be 0 as well. If that takes an empty batch,
  // there is no result that could differ.
  const auto is_filled = [&](const Dim& size) { return IsPositiveWith(size, c.batch_symbols); };
  return !is_filled(entry) && std::ranges::count_if(out, std::not_fn(is_filled)) > 1;
}

void Reshape(OpContext& c) {
  const std::optional<Elements> target = c.List("shape", 1);
  if (!target) return;
  const Shape* in = c.shape(0);
  Shape out = SizesOf(*target);
  std::optional<size_t> rest;
  for (size_t axis = 0; axis < out.size(); ++axis) {
    if (out[axis] == -1) {
      if (rest) return c.Fail("its target has more than one -1");
      rest = axis;
      out[axis] = 1;
    } else if (out[axis] == 0 && c.Int("allowzero", 0) == 0) {
      out[axis] = in && axis < in->size() ? (*in)[axis] : Dim();
    } else if (!(*target)[axis].IsNonNegative() && !FollowsItsSymbol(out[axis])) {
      out[axis] = Dim();
    }
  }
  if (c.must_prove() && c.Int("allowzero", 0) == 0) {
    const Shape entries = out;
    for (size_t axis = 0; axis < out.size(); ++axis) {
      if (MayCopyByAccident(c, entries, axis, rest.has_value())) out[axis] = Dim();
    }
  }
  Shape from = in ? *in : Shape(1);
  Shape to = out;
  Cancel(from, to);
  const Dim have = Product(from);
  const Dim want = Product(to);
  bool fits = true;
  if (rest) {
    out[*rest] = FloorDiv(have, want);
    fits = !have.is_constant() || !want.is_constant() || want == 0 || out[*rest] * want == have;
  } else if (have == 0 || want == 0) {
    fits = have == want || !(have - want).is_constant();
    if (fits) c.Equate(have, want, "");
  } else if (have != want && !have.is_opaque() && !want.is_opaque()) {
    const Dim shrinks = ExactDiv(have, want);
    const Dim grows = ExactDiv(want, have);
    fits = !shrinks.is_constant() && !grows.is_constant() && !(have - want).is_constant();
    if (fits && shrinks.is_known()) {
      c.Equate(shrinks, 1, "");
    } else if (fits) {
      c.Equate(have, want, "");
    }
  }
  if (!fits) {
    c.Fail("its target ", FormatShape(SizesOf(*target)), " does not fit the ",
           Escape(Product(*in).ToString()), " elements of its input");
  }
  c.SetShape(std::move(out));
}

void Flatten(OpContext& c) {
  const Shape* in = c.shape(0);
  if (!in) return c.SetShape(Shape(2));
  int64_t axis = c.Int("axis", 1);
  if (axis < 0) axis += std::ssize(*in);
  if (axis < 0 || axis > std::ssize(*in)) return;
  c.SetShape({Product(std::span(*in).first(axis)), Product(std::span(*in).subspan(axis))});
}

void Squeeze(OpContext& c) {
  const Shape* in = c.shape(0);
  const auto axes = in ? AxesOf(c, 1, in->size()) : std::nullopt;
  if (!axes) return;
  const bool is_listed = c.HasList("axes", 1);
  c.outputs[0].dims.reset();
  // For an empty list, ONNX squeezes nothing and ONNX Runtime all it can.
  if (is_listed && axes->empty()) return;
  Shape out;
  for (size_t axis = 0; axis < in->size(); ++axis) {
    const Dim& size = (*in)[axis];
    if (!is_listed && !size.is_constant() && !size.IsAtLeast(2)) return;
    if (is_listed ? std::ranges::count(*axes, axis) == 0 : size != 1) {
      out.push_back(size);
    } else {
      c.Equate(size, 1, "it squeezes an axis that is not 1");
    }
  }
  c.SetShape(std::move(out));
}

// Before opset 11, ONNX's function passes over a negative axis, which ONNX Runtime takes.
void Unsqueeze(OpContext& c) {
  const std::optional<Elements> added = c.List("axes", 1);
  if (!c.shape(0) || !added) return;
  Shape out = *c.shape(0);
  const size_t rank = out.size() + added->size();
  auto axes = AxesOf(c, 1, rank);
  if (!axes)
    return c.Numbers("axes", 1) ? c.Fail("an axis is out of range") : c.SetShape(Shape(rank));
  std::ranges::sort(*axes);
  if (std::ranges::adjacent_find(*axes) != axes->end()) return c.Fail("it lists an axis twice");
  for (const size_t axis : *axes) out.insert(out.begin() + axis, 1);
  c.SetShape(std::move(out));
}

// ONNX Runtime does not look at the other dims of an input that is empty along the axis, such as a
// cache at the first step. So only an input that is never empty proves them, or all inputs alike.
void KeepProvenDims(const OpContext& c, size_t along, Shape& out) {
  const auto is_filled = [&](const ValueShape* in) {
    return in && in->dims && (*in->dims)[along].IsAtLeast(1);
  };
  const bool any_filled = std::ranges::any_of(c.inputs, is_filled);
  for (size_t axis = 0; axis < out.size(); ++axis) {
    const auto agrees = [&](const ValueShape* in) {
      return in && in->dims && (*in->dims)[axis] == out[axis];
    };
    const auto proves = [&](const ValueShape* in) { return is_filled(in) && agrees(in); };
    if (std::ranges::all_of(c.inputs, agrees) || std::ranges::any_of(c.inputs, proves)) continue;
    out[axis] = any_filled ? (*(*std::ranges::find_if(c.inputs, is_filled))->dims)[axis] : Dim();
  }
}

void Concat(OpContext& c) {
  std::optional<Shape> out;
  Dim length = 0;
  size_t along = 0;
  for (size_t slot = 0; slot < c.inputs.size(); ++slot) {
    const Shape* in = c.shape(slot);
    if (!in) {
      length = Dim();
      continue;
    }
    const std::optional<size_t> axis = Axis(c.Int("axis", 1), in->size());
    if (!axis) return;
    if (out && out->size() != in->size()) return c.FailWhenRun("its inputs differ in rank");
    along = *axis;
    length = length + (*in)[along];
    if (!out) out = *in;
    for (size_t i = 0; i < in->size(); ++i) {
      if (i != along) (*out)[i] = c.Equate((*out)[i], (*in)[i], "sizes differ off its axis");
    }
  }
  if (!out) return;
  if (c.must_prove()) KeepProvenDims(c, along, *out);
  (*out)[along] = length;
  c.SetShape(*std::move(out));
}

void Split(OpContext& c) {
  const Shape* in = c.shape(0);
  const std::optional<size_t> axis = in ? Axis(c.Int("axis", 0), in->size()) : std::nullopt;
  if (!axis) return;
  const Dim& whole = (*in)[*axis];
  const int64_t parts = std::ssize(c.outputs);
  Shape sizes;
  if (c.HasList("split", 1)) {
    const std::optional<Elements> list = c.List("split", 1);
    if (!list || (c.has_input(1) && !c.contents(1) && c.outputs[0].dims)) return;
    sizes = SizesOf(*list);
    if (std::ssize(sizes) != parts) return;
    Dim total = 0;
    for (const Dim& size : sizes) total = total + size;
    c.Equate(total, whole, "its parts do not add up to the axis");
  } else {
    sizes.assign(parts, CeilDiv(whole, parts));
    if (c.attribute("num_outputs")) sizes.back() = whole - sizes[0] * (parts - 1);
  }
  for (int64_t part = 0; part < parts; ++part) {
    Shape out = *in;
    out[*axis] = sizes[part];
    c.SetShape(std::move(out), part);
  }
}

// A bound of a Slice as a position from `low` to `size + low`.
Dim Clamped(const OpContext& c, const Element& bound, const Dim& size, int64_t low) {
  // For "to the end", tf2onnx writes a billion. An axis can be longer, though hardly any is.
  const int64_t far = c.must_prove() ? std::numeric_limits<int32_t>::max() : 1'000'000'000;
  Dim high = size + low;
  if (bound.value.IsAtLeast(far) && !size.is_constant()) return high;
  if (Dim(-far).IsAtLeast(bound.value) && !size.is_constant()) return low;
  if (bound.value == 0 && low == 0) return 0;
  if (bound.IsNonNegative()) return Min(bound.value, high);
  return Dim(-1).IsAtLeast(bound.value) ? Max(bound.value + size, low) : Dim();
}

void Slice(OpContext& c) {
  const Shape* in = c.shape(0);
  if (!in) return;
  const auto axes = SliceAxesOf(c);
  if (axes && std::ranges::count(c.Numbers("", 4).value_or(Dims()), 0) > 0)
    c.FailWhenRun("a step is 0");
  Shape out = axes ? *in : Shape(in->size());
  for (const SliceAxis& sliced : axes.value_or(std::vector<SliceAxis>()))
    out[sliced.axis] = sliced.length;
  c.SetShape(std::move(out));
}

void Expand(OpContext& c) {
  const std::optional<Elements> target = c.List("", 1);
  if (c.shape(0) && target) c.SetShape(c.BroadcastShapes(*c.shape(0), SizesOf(*target)));
}

void ConstantOfShape(OpContext& c) {
  if (const std::optional<Elements> target = c.List("", 0)) c.SetShape(SizesOf(*target));
}

void Tile(OpContext& c) {
  const std::optional<Elements> repeats = c.List("", 1);
  if (c.version < 6 || !c.shape(0)) return;
  Shape out = *c.shape(0);
  if (!repeats) return c.SetShape(Shape(out.size()));
  if (repeats->size() != out.size()) return c.FailWhenRun("it needs a repeat for each axis");
  for (size_t axis = 0; axis < out.size(); ++axis) out[axis] = out[axis] * (*repeats)[axis].value;
  c.SetShape(std::move(out));
}

void Pad(OpContext& c) {
  if (!c.shape(0)) return;
  Shape out = *c.shape(0);
  const std::optional<Elements> pads = c.List(c.version == 1 ? "paddings" : "pads", 1);
  const auto axes = AxesOf(c, 3, out.size());
  if (!pads || !axes) return c.SetShape(Shape(out.size()));
  if (pads->size() != 2 * axes->size()) return c.FailWhenRun("it needs two pads for each axis");
  for (size_t i = 0; i < axes->size(); ++i) {
    out[(*axes)[i]] = out[(*axes)[i]] + (*pads)[i].value + (*pads)[i + axes->size()].value;
  }
  c.SetShape(std::move(out));
}

void Range(OpContext& c) {
  const auto scalar = [&](size_t slot) {
    const Elements* in = c.contents(slot);
    return in && in->size() == 1 && (*in)[0].denominator == 1 ? (*in)[0] : Element();
  };
  const Dim step = scalar(2).value;
  if (step == 0) c.FailWhenRun("its delta is 0");
  const Dim span = scalar(1).value - scalar(0).value;
  // ONNX and ONNX Runtime round differently in floats, unless all numbers are whole and small.
  const int64_t largest = int64_t{1} << (IsFloat(c.input(0).element_type) ? 24 : 53);
  const bool is_large = span.IsAtLeast(largest) || Dim(-largest).IsAtLeast(span);
  if (!c.outputs[0].dims) c.SetShape(Shape(1));
  if (!step.is_constant() || step == 0 || is_large) return;
  const Dim count = step.IsAtLeast(1) ? CeilDiv(span, step) : CeilDiv(span * -1, step * -1);
  const bool counts_a_size = scalar(0).value == 0 && scalar(1).is_size && step.IsAtLeast(1);
  if (count.is_known()) c.SetShape({counts_a_size ? count : Max(count, 0)});
}

void TopK(OpContext& c) {
  const Shape* in = c.shape(0);
  const std::optional<size_t> axis = in ? Axis(c.Int("axis", -1), in->size()) : std::nullopt;
  if (!axis) return;
  Shape out = *in;
  out[*axis] = c.has_input(1) ? OnlyElement(c.input(1)) : c.Int("k", 0);
  if (out[*axis].IsAtLeast((*in)[*axis] + 1)) c.FailWhenRun("its k is larger than the axis");
  c.SetShape(out, 0);
  c.SetShape(out, 1);
}

// ONNX Runtime takes a scalar for a vector of one element.
void NonZero(OpContext& c) {
  if (c.shape(0) && c.shape(0)->empty()) c.SetShape(Shape(2));
}

// With sizes given, the spec ignores `keepdims` and ONNX Runtime does not.
void SplitToSequence(OpContext& c) {
  if (c.has_input(1) && c.Int("keepdims", 1) == 0) ForgetDims(c.outputs[0]);
}

void MoveBlocks(OpContext& c) {
  const Shape* in = c.shape(0);
  const Dim block = c.Int("blocksize", 0);
  if (!in || in->size() != 4) return;
  const Shape& x = *in;
  if (c.op() == "DepthToSpace") {
    c.SetShape({x[0], FloorDiv(x[1], block * block), x[2] * block, x[3] * block});
  } else {
    c.SetShape({x[0], x[1] * block * block, FloorDiv(x[2], block), FloorDiv(x[3], block)});
  }
}

}  // namespace

std::optional<std::vector<SliceAxis>> SliceAxesOf(const OpContext& c) {
  const Shape* in = c.shape(0);
  const std::optional<Elements> starts = c.List("starts", 1);
  const std::optional<Elements> ends = c.List("ends", 2);
  if (!in || !starts || !ends) return std::nullopt;
  auto axes = AxesOf(c, 3, in->size());
  if (axes && !c.HasList("axes", 3) && axes->size() > starts->size()) axes->resize(starts->size());
  const auto steps = c.has_input(4) ? c.List("", 4) : Elements(starts->size(), {1});
  if (!axes || !steps) return std::nullopt;
  for (const size_t size : {starts->size(), ends->size(), steps->size()}) {
    if (size != axes->size()) return std::nullopt;
  }
  std::vector<SliceAxis> result;
  for (size_t i = 0; i < axes->size(); ++i) {
    const Dim& size = (*in)[(*axes)[i]];
    const int64_t step = (*steps)[i].value.constant().value_or(0);
    const Dim stride = Dim(step) * (step < 0 ? -1 : 1);
    Dim start = Clamped(c, (*starts)[i], size, 0);
    Dim end = Clamped(c, (*ends)[i], size, step < 0 ? -1 : 0);
    if (step < 0) {
      start = Min(start, size - 1);
      // Against the specification, ONNX Runtime takes the largest integer as "to the front".
      if ((*ends)[i].value.IsAtLeast(std::numeric_limits<int32_t>::max())) end = Dim();
    }
    const Dim span = step < 0 ? start - end : end - start;
    const Dim length = CeilDiv(start == 0 && step > 0 ? span : Max(span, 0), stride);
    result.push_back({(*axes)[i], start, step, length});
  }
  return result;
}

void AddLayoutRules(RuleTable& rules) {
  rules.insert({{"Concat", Concat},
                {"ConstantOfShape", ConstantOfShape},
                {"DepthToSpace", MoveBlocks},
                {"Expand", Expand},
                {"Flatten", Flatten},
                {"NonZero", NonZero},
                {"Pad", Pad},
                {"Range", Range},
                {"Reshape", Reshape},
                {"Slice", Slice},
                {"SpaceToDepth", MoveBlocks},
                {"Split", Split},
                {"SplitToSequence", SplitToSequence},
                {"Squeeze", Squeeze},
                {"Tile", Tile},
                {"TopK", TopK},
                {"Unsqueeze", Unsqueeze}});
}

}  // namespace onnxedit
