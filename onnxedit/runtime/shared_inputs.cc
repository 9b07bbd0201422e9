#include "onnxedit/runtime/shared_inputs.h"

#include <algorithm>

#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/runtime/sample_sizes.h"

namespace onnxedit {
namespace {

const Value* InputNamed(const Model& model, const std::string& name) {
  const Value* value = model.graph().Find(name);
  return value && value->is_input() && !model.IsFixed(*value) ? value : nullptr;
}

ValueShape Declared(const Value& input) {
  return input.declared_type() ? ValueShape::FromProto(*input.declared_type()) : ValueShape();
}

}  // namespace

bool HasFlag(const Model& model) {
  return std::ranges::any_of(model.required_inputs(), [](const Value* input) {
    const ValueShape shape = Declared(*input);
    return shape.element_type == onnx::TensorProto::BOOL && shape.dims && Product(*shape.dims) == 1;
  });
}

const Value* Counterpart(const Model& own, const Value& input, const Model& other) {
  if (const Value* namesake = InputNamed(other, input.name())) return namesake;
  const std::vector<const Value*> ours = own.required_inputs();
  const std::vector<const Value*> theirs = other.required_inputs();
  const size_t position = std::ranges::find(ours, &input) - ours.begin();
  if (ours.size() != theirs.size() || position == ours.size()) return nullptr;
  return InputNamed(own, theirs[position]->name()) ? nullptr : theirs[position];
}

absl::StatusOr<InputOptions> SuitBoth(const Model& a, const Model& b, InputOptions options) {
  const NamedDims asked = options.dims;
  for (const Value* input : a.required_inputs()) {
    const Value* other = Counterpart(a, *input, b);
    const std::optional<Shape> fixed = other ? Declared(*other).dims : std::nullopt;
    ABSL_ASSIGN_OR_RETURN(const std::optional<Shape> wanted, WantedShape(a, *input, asked));
    if (!fixed) continue;
    const auto can_be_equal = [](const Dim& x, const Dim& y) {
      return !x.is_constant() || !y.is_constant() || x == y;
    };
    if (wanted && !std::ranges::equal(*wanted, *fixed, can_be_equal)) {
      return Refused("no input suits both models: ", Quote(input->name()), " is ",
                     ValueShape{Declared(*input).element_type, wanted}.ToString(), " in one and ",
                     Declared(*other).ToString(), " in the other");
    }
    if (wanted && std::ranges::equal(*wanted, *fixed, {}, &Dim::constant, &Dim::constant)) continue;
    std::vector<DimSpec>& dims =
        options.dims.emplace_back(input->name(), std::vector<DimSpec>()).second;
    for (const Dim& dim : *fixed)
      dims.push_back(dim.is_constant() ? DimSpec(dim.constant().value_or(0)) : "_");
  }
  return options;
}

absl::StatusOr<NamedTensors> CarryOver(const Model& from, const NamedTensors& inputs,
                                       const Model& to, uint64_t seed) {
  NamedTensors carried;
  for (const auto& [name, tensor] : inputs) {
    const Value* own = from.graph().Find(name);
    const Value* input = own ? Counterpart(from, *own, to) : nullptr;
    if (input == nullptr) continue;
    const ElementType type = Declared(*input).element_type;
    absl::StatusOr<Tensor> cast = tensor.Cast(type == 0 ? tensor.type() : type);
    if (!cast.ok()) return WithContext("input " + Quote(name), cast.status());
    carried.emplace_back(input->name(), *std::move(cast));
  }
  return MakeInputs(to, {.seed = seed}, std::move(carried));
}

}  // namespace onnxedit
