// Helpers for the rules that follow the contents of small tensors.
#ifndef ONNXEDIT_SHAPE_CONTENTS_H_
#define ONNXEDIT_SHAPE_CONTENTS_H_

#include <memory>
#include <utility>

#include "onnxedit/shape/op_context.h"
#include "onnxedit/shape/value_shape.h"

namespace onnxedit {

// Unknown unless the contents are known to be one element.
inline Dim OnlyElement(const ValueShape& shape) {
  return shape.contents && shape.contents->size() == 1 ? shape.contents->front().value : Dim();
}

// The element of input `slot` at `index`, which broadcasts to the input's dims; unknown if the
// input's contents are, or the index is out of range.
inline Element ElementAt(const OpContext& c, size_t slot, const Dims& index) {
  const Shape* dims = c.shape(slot);
  if (!c.contents(slot) || !dims || dims->size() > index.size()) return {};
  int64_t flat = 0;
  for (size_t axis = 0; axis < dims->size(); ++axis) {
    const int64_t size = (*dims)[axis].constant().value_or(0);
    const int64_t at = size == 1 ? 0 : index[axis + index.size() - dims->size()];
    if (at < 0 || at >= size) return {};
    flat = (flat * size) + at;
  }
  return (*c.contents(slot))[flat];
}

// Sets the contents of output `slot` to `element_at(index)` for each index in turn.
template <typename ElementFor>
void Generate(OpContext& c, ElementFor element_at, size_t slot = 0) {
  const Dims dims = c.outputs[slot].static_dims().value_or(Dims{-1});
  const std::optional<int64_t> count = ElementCount(dims);
  if (!count || !TracksContents(c.outputs[slot].element_type, *count)) return;
  Elements elements(*count);
  Dims index(dims.size());
  bool any_known = elements.empty();
  for (Element& element : elements) {
    element = element_at(index);
    any_known |= element.value.is_known();
    for (size_t axis = dims.size(); axis-- > 0 && ++index[axis] == dims[axis];) index[axis] = 0;
  }
  if (any_known) c.outputs[slot].contents = std::make_shared<const Elements>(std::move(elements));
}

}  // namespace onnxedit

#endif  // ONNXEDIT_SHAPE_CONTENTS_H_
