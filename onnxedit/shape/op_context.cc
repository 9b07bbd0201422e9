#include "onnxedit/shape/op_context.h"

#include <algorithm>
#include <numeric>

#include "onnxedit/base/text.h"

namespace onnxedit {

const ValueShape& OpContext::input(size_t slot) const {
  static const ValueShape kUnknown;
  return has_input(slot) ? *inputs[slot] : kUnknown;
}

const onnx::AttributeProto* OpContext::attribute(std::string_view name) const {
  const auto found = std::ranges::find(node->attribute(), name, &onnx::AttributeProto::name);
  return found == node->attribute().end() ? nullptr : &*found;
}

int64_t OpContext::Int(std::string_view name, int64_t otherwise) const {
  const onnx::AttributeProto* found = attribute(name);
  return found ? found->i() : otherwise;
}

std::string_view OpContext::String(std::string_view name, std::string_view otherwise) const {
  const onnx::AttributeProto* found = attribute(name);
  return found ? found->s() : otherwise;
}

Dims OpContext::Ints(std::string_view name, Dims otherwise) const {
  const onnx::AttributeProto* found = attribute(name);
  return found ? Dims(found->ints().begin(), found->ints().end()) : std::move(otherwise);
}

std::optional<Elements> OpContext::List(std::string_view attribute_name, size_t slot) const {
  constexpr int64_t kLongestList = 256;
  if (const onnx::AttributeProto* found = attribute(attribute_name)) {
    Elements elements;
    for (const int64_t number : found->ints()) elements.push_back({number});
    return elements;
  }
  if (contents(slot)) return *contents(slot);
  if (!shape(slot) || shape(slot)->size() > 1) return std::nullopt;
  const int64_t length = Product(*shape(slot)).constant().value_or(-1);
  return length >= 0 && length <= kLongestList ? std::optional(Elements(length)) : std::nullopt;
}

std::optional<Dims> OpContext::Numbers(std::string_view attribute_name, size_t slot) const {
  const std::optional<Elements> elements = List(attribute_name, slot);
  if (!elements) return std::nullopt;
  Dims numbers;
  for (const Element& element : *elements) {
    const std::optional<int64_t> number = element.value.constant();
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers;
}

Dim OpContext::Equate(const Dim& a, const Dim& b, std::string_view what) {
  if (a == b || !b.is_known()) return a;
  if (!a.is_known()) return b;
  if ((a - b).is_constant()) {
    Fail(what, ": ", Escape(a.ToString()), " and ", Escape(b.ToString()));
  } else if (a.is_constant() || b.is_constant()) {
    const auto& [size, value] = a.is_constant() ? std::tie(b, a) : std::tie(a, b);
    if (!size.is_opaque()) pins.push_back({size, value.constant().value_or(0)});
    return value;
  }
  ties.emplace_back(a, b);
  return b.origin() < a.origin() ? b : a;
}

Shape OpContext::BroadcastShapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const Dim& left = a[a.size() - back];
    const Dim& right = b[b.size() - back];
    const bool forced = left != 1 && right != 1 && (left.is_constant() || right.is_constant());
    if (left != right && !left.is_constant() && !right.is_constant())
      ties.emplace_back(left, right);
    result[result.size() - back] =
        forced ? Equate(left, right, "sizes do not broadcast") : Broadcast(left, right);
  }
  return result;
}

std::optional<std::vector<size_t>> AxesOf(const OpContext& context, size_t slot, size_t rank) {
  std::vector<size_t> axes;
  if (!context.HasList("axes", slot)) {
    axes.resize(rank);
    std::iota(axes.begin(), axes.end(), 0);
    return axes;
  }
  const std::optional<Dims> numbers = context.Numbers("axes", slot);
  if (!numbers) return std::nullopt;
  for (const int64_t number : *numbers) {
    const std::optional<size_t> axis = Axis(number, rank);
    if (!axis) return std::nullopt;
    axes.push_back(*axis);
  }
  return axes;
}

}  // namespace onnxedit
