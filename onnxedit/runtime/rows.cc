#include "onnxedit/runtime/rows.h"

#include <algorithm>
#include <numeric>

#include "onnxedit/edit/batch_axis.h"
#include "onnxedit/runtime/shared_inputs.h"

namespace onnxedit {
namespace {

// With `axis` in `parts` equal parts: those that `rows` lists.
Tensor TakeRows(const Tensor& tensor, size_t axis, int64_t parts,
                const std::vector<int64_t>& rows) {
  Dims dims = tensor.dims();
  const int64_t outer = ElementCount(std::span(dims).first(axis)).value_or(0);
  dims[axis] = dims[axis] / parts * std::ssize(rows);
  const auto take = [&](const auto& from, auto to) {
    const int64_t size = outer == 0 ? 0 : std::ssize(from) / outer / parts;
    for (int64_t i = 0; i < outer; ++i) {
      for (const int64_t row : rows) {
        const auto begin = from.begin() + (((i * parts) + row) * size);
        to.insert(to.end(), begin, begin + size);
      }
    }
    return to;
  };
  return (tensor.type() == onnx::TensorProto::STRING
              ? Tensor::FromStrings(dims, take(tensor.strings(), std::vector<std::string>()))
              : Tensor::FromBytes(tensor.type(), dims, take(tensor.bytes(), std::string())))
      .value_or(tensor);
}

// The one axis on which `dims` is not what `wanted` allows.
std::optional<size_t> OddAxis(const Dims& dims, const Shape& wanted) {
  std::vector<size_t> odd;
  for (size_t axis = 0; dims.size() == wanted.size() && axis < dims.size(); ++axis) {
    if (wanted[axis].is_constant() && wanted[axis] != dims[axis]) odd.push_back(axis);
  }
  return odd.size() == 1 ? std::optional(odd[0]) : std::nullopt;
}

}  // namespace

bool IsBatchAxis(const Model& model, const Value& input, size_t axis) {
  const Shapes shapes = InferShapes(model);
  const std::vector<BatchAxis> axes = FindBatchAxes(model, shapes);
  const auto found = std::ranges::find(axes, &input, &BatchAxis::input);
  return found != axes.end() && found->axis == axis && IsSurelyBatch(axes, shapes);
}

std::optional<BatchChange> BatchChange::Of(const NamedTensors& inputs, const Model& model) {
  BatchChange change;
  bool has_batch_axis = false;
  for (const auto& [name, tensor] : inputs) {
    const Value* input = model.graph().Find(name);
    const ValueShape declared = input ? Declared(*input) : ValueShape();
    if (Fits(tensor.dims(), declared)) continue;
    const std::optional<size_t> axis = OddAxis(tensor.dims(), *declared.dims);
    if (!axis) return std::nullopt;
    const int64_t given = tensor.dims()[*axis];
    const int64_t taken = (*declared.dims)[*axis].constant().value_or(0);
    if (given <= 0 || taken <= 0 ||
        (!change.axes.empty() && (given != change.given || taken != change.taken)))
      return std::nullopt;
    change.given = given;
    change.taken = taken;
    change.axes[name] = *axis;
    // An input that changes along with a batch carries it too, as a state [layers,batch,n] does.
    has_batch_axis = has_batch_axis || IsBatchAxis(model, *input, *axis);
  }
  return has_batch_axis ? std::optional(change) : std::nullopt;
}

std::vector<std::vector<int64_t>> BatchChange::Runs() const {
  std::vector<std::vector<int64_t>> runs = {{0}};
  for (int64_t row = 1; row < given; ++row) {
    if ((row - 1) % taken == 0) runs.emplace_back();
    runs.back().push_back(row);
  }
  return runs;
}

NamedTensors BatchChange::Take(NamedTensors inputs, std::vector<int64_t> rows) const {
  const int64_t last = rows.back();
  rows.resize(taken, last);
  for (auto& [name, tensor] : inputs) {
    if (const auto axis = axes.find(name); axis != axes.end())
      tensor = TakeRows(tensor, axis->second, given, rows);
  }
  return inputs;
}

void BatchChange::Align(const std::vector<int64_t>& rows, Tensor& whole, Tensor& of_run) const {
  const Dims& dims = of_run.dims();
  const std::optional<size_t> axis = OddAxis(whole.dims(), Shape(dims.begin(), dims.end()));
  if (!axis || dims[*axis] % taken != 0 || whole.dims()[*axis] != dims[*axis] / taken * given)
    return;
  // [1,100,4] must become [2,100,4], not [1,200,4]. [1,1,64] may become [1,2,64].
  if (*axis > 0 && dims[0] == taken && dims[*axis] != taken) return;
  std::vector<int64_t> first(rows.size());
  std::iota(first.begin(), first.end(), 0);
  whole = TakeRows(whole, *axis, given, rows);
  of_run = TakeRows(of_run, *axis, taken, first);
}

}  // namespace onnxedit
