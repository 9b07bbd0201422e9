#include "onnxedit/runtime/shared_inputs.h"

#include <algorithm>

#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/runtime/sample_sizes.h"

namespace onnxedit {

ValueShape Declared(const Value& value) {
  return value.declared_type() ? ValueShape::FromProto(*value.declared_type()) : ValueShape();
}

absl::StatusOr<InputOptions> SuitBoth(
    const Model& a, const Model& b, const NameMap& inputs, InputOptions options,
    absl::FunctionRef<bool(const Value& input, size_t axis)> is_exempt) {
  const NamedDims asked = options.dims;
  for (const auto& [name, other_name] : inputs) {
    const Value& input = *a.graph().Find(name);
    const Value& other = *b.graph().Find(other_name);
    std::optional<Shape> fixed = Declared(other).dims;
    if (!fixed || !input.is_input() || input.has_data()) continue;
    for (size_t axis = 0; axis < fixed->size(); ++axis) {
      if (is_exempt(other, axis)) (*fixed)[axis] = Dim();
    }
    ABSL_ASSIGN_OR_RETURN(const std::optional<Shape> wanted, WantedShape(a, input, asked));
    const auto can_be_equal = [](const Dim& x, const Dim& y) {
      return !x.is_constant() || !y.is_constant() || x == y;
    };
    if (wanted && !std::ranges::equal(*wanted, *fixed, can_be_equal)) {
      return Refused("no input suits both models: ", Quote(name), " is ",
                     ValueShape{Declared(input).element_type, wanted}.ToString(), " in one and ",
                     Declared(other).ToString(), " in the other");
    }
    const auto adds_nothing = [](const Dim& x, const Dim& y) {
      return x.is_constant() || !y.is_constant();
    };
    if (wanted && std::ranges::equal(*wanted, *fixed, adds_nothing)) continue;
    std::vector<DimSpec>& dims = options.dims.emplace_back(name, std::vector<DimSpec>()).second;
    for (const Dim& dim : *fixed)
      dims.push_back(dim.is_constant() ? DimSpec(dim.constant().value_or(0)) : "_");
  }
  return options;
}

absl::StatusOr<NamedTensors> CarryOver(const Model& from, const NamedTensors& values,
                                       const Model& to, const NameMap& names, uint64_t seed) {
  NamedTensors carried = Renamed(values, from, names);
  for (auto& [name, tensor] : carried) {
    const onnx::TypeProto* declared = OwnerOf(name, to)->declared_type();
    const ElementType type = declared ? TensorTypeIn(*declared).elem_type() : 0;
    if (type == 0 || !EmptinessOf(name).empty()) continue;
    absl::StatusOr<Tensor> cast = tensor.Cast(type);
    if (!cast.ok()) return WithContext("input " + Quote(name), cast.status());
    tensor = *std::move(cast);
  }
  return MakeInputs(to, {.seed = seed}, std::move(carried));
}

bool Fits(const Dims& dims, const ValueShape& declared) {
  const auto allows = [](const Dim& dim, int64_t size) {
    return !dim.is_constant() || dim == size;
  };
  return !declared.dims || std::ranges::equal(*declared.dims, dims, allows);
}

bool Fits(const NamedTensors& inputs, const Model& model) {
  return std::ranges::all_of(inputs, [&](const auto& entry) {
    const Value* input = model.graph().Find(entry.first);
    return input == nullptr || Fits(entry.second.dims(), Declared(*input));
  });
}

}  // namespace onnxedit
