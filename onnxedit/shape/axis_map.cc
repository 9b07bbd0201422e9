#include "onnxedit/shape/axis_map.h"

#include "onnxedit/shape/value_shape.h"

namespace onnxedit {
namespace {

// Of a tensor, or of the tensors in a container.
std::optional<size_t> RankOf(const onnx::TypeProto& type) {
  if (type.has_optional_type()) return RankOf(type.optional_type().elem_type());
  if (type.has_sequence_type()) {
    // ZipMap's result has one map for each row.
    const onnx::TypeProto& element = type.sequence_type().elem_type();
    return element.has_map_type() ? 1 : RankOf(element);
  }
  if (!type.tensor_type().has_shape()) return std::nullopt;
  return type.tensor_type().shape().dim_size();
}

std::optional<size_t> RankOf(const ValueShape& shape) {
  if (shape.container) return RankOf(*shape.container);
  return shape.dims ? std::optional(shape.dims->size()) : std::nullopt;
}

std::optional<OpView::Numbers> NumbersOf(const ValueShape& shape) {
  if (shape.dims == Shape{0}) return OpView::Numbers();
  if (!shape.contents) return std::nullopt;
  OpView::Numbers numbers;
  for (const Element& element : *shape.contents) numbers.emplace_back(NumberFromElement(element));
  return numbers;
}

}  // namespace

AxisMap MapAxes(const Model& model, const Node& node, const onnx::NodeProto& proto,
                absl::FunctionRef<const ValueShape&(const Value&)> shape_of) {
  const auto ranks_of = [&](std::span<const Value* const> values) {
    std::vector<std::optional<size_t>> ranks;
    for (const Value* value : values)
      ranks.push_back(value ? RankOf(shape_of(*value)) : std::nullopt);
    return ranks;
  };
  const auto numbers = [&](size_t slot) { return NumbersOf(shape_of(*node.input(slot))); };
  const auto keeps_size = [&](size_t axis) {
    if (node.output() == nullptr) return false;
    const std::optional<Shape>& in = shape_of(*node.input(0)).dims;
    const std::optional<Shape>& out = shape_of(*node.output()).dims;
    return in && out && (*in)[axis] == (*out)[axis];
  };
  return MapAxes({.node = proto,
                  .opset = model.opset(node.graph(), proto.domain()).value_or(0),
                  .input_ranks = ranks_of(node.inputs()),
                  .output_ranks = ranks_of(node.outputs()),
                  .numbers = numbers,
                  .keeps_size = keeps_size});
}

}  // namespace onnxedit
