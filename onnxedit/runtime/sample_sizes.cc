#include "onnxedit/runtime/sample_sizes.h"

#include <algorithm>
#include <array>
#include <map>

#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/edit/batch_axis.h"
#include "onnxedit/rewriter.h"
#include "onnxedit/runtime/by_name.h"
#include "onnxedit/select.h"
#include "onnxedit/shape/decoder.h"
#include "onnxedit/shape/inference.h"

namespace onnxedit {
namespace {

using Sizes = absl::flat_hash_map<const Value*, Dims>;
using Bindings = std::map<std::string, Dim>;

// Sizes to try, until the graph takes one: symbol number i gets first + i * step.
struct Attempt {
  bool batched;
  int64_t first;
  int64_t step;
};
constexpr auto kAttempts = std::to_array<Attempt>({{true, 3, 2},
                                                   {true, 32, 32},
                                                   {true, 224, 32},
                                                   {true, 8, 0},
                                                   {true, 64, 0},
                                                   {true, 224, 0},
                                                   {true, 1024, 0},
                                                   {false, 3, 2},
                                                   {false, 64, 0},
                                                   {false, 224, 0},
                                                   {false, 1, 0}});

Dim Apply(const Bindings& bindings, const Dim& dim) {
  return dim.Substitute([&](const Dim& symbol) {
    const auto found = bindings.find(symbol.ToString());
    return found == bindings.end() ? symbol : found->second;
  });
}

// Makes two sizes equal by fixing one symbol, where it can be solved for.
void Unify(Bindings& bindings, const Dim& a, const Dim& b) {
  const Dim gap = Apply(bindings, a) - Apply(bindings, b);
  if (gap.is_opaque()) return;
  const auto bind = [&](const Dim& symbol, const Dim& value) {
    const Bindings one = {{symbol.ToString(), value}};
    for (auto& entry : bindings) entry.second = Apply(one, entry.second);
    bindings.insert(*one.begin());
  };
  const std::vector<Dim> symbols = gap.Symbols();
  for (const Dim& symbol : symbols) {
    for (const Dim& value : {symbol - gap, symbol + gap}) {
      if (value.IsAtLeast(0) && std::ranges::count(value.Symbols(), symbol) == 0)
        return bind(symbol, value);
    }
  }
  constexpr int64_t kLargestSearched = 4096;
  const bool has_one_answer = symbols.size() == 1 && (a.is_constant() || b.is_constant());
  for (int64_t size = 1; has_one_answer && size <= kLargestSearched; ++size) {
    if (Apply({{symbols[0].ToString(), size}}, gap) == 0) return bind(symbols[0], size);
  }
}

// A decoder's mask covers the cached tokens and the new ones, whatever its symbol is called.
void TieMaskToCache(const Model& model, const Shapes& shapes, Bindings& bindings) {
  const std::optional<DecoderInputs> inputs = FindDecoderInputs(model);
  if (!inputs) return;
  const auto dims = [&](const Value* input) { return shapes[*input].dims.value_or(Shape(3)); };
  Unify(bindings, dims(inputs->mask).back(),
        dims(inputs->past).end()[-2] + dims(inputs->tokens)[1]);
}

bool Suits(const Model& model, const Sizes& sizes) {
  const std::shared_ptr<const InferenceResult> before = CurrentInference(model);
  Inference inference(model, {.input_dims = &sizes});
  inference.Run();
  const auto errors = [](const InferenceResult& result) {
    return std::ranges::count(result.faults, false, &Fault::is_warning);
  };
  return errors(inference.result()) <= errors(*before) &&
         std::ranges::none_of(model.graph().outputs(), [&](const Value* output) {
           const auto has_zero = [&](const InferenceResult& result) {
             return std::ranges::count(result[*output].dims.value_or(Shape()), 0) > 0;
           };
           return has_zero(inference.result()) && !has_zero(*before);
         });
}

}  // namespace

absl::StatusOr<std::optional<Shape>> WantedShape(const Model& model, const Value& input,
                                                 const NamedDims& dims) {
  std::optional<Shape> shape =
      input.declared_type() ? ValueShape::FromProto(*input.declared_type()).dims : std::nullopt;
  for (const auto& [pattern, specs] : dims) {
    const Value* exact = model.graph().Find(pattern);
    ABSL_ASSIGN_OR_RETURN(const auto named,
                          exact && exact->is_input()
                              ? std::vector{exact}
                              : SelectAmong(model.graph().inputs(), {&pattern, 1}, "input"));
    if (std::ranges::count(named, &input) == 0) continue;
    if (!shape) shape.emplace(specs.size());
    bool fits = shape->size() == specs.size();
    for (size_t axis = 0; fits && axis < specs.size(); ++axis) {
      if (!specs[axis].symbol.empty() || specs[axis].number < 0) continue;
      Dim& dim = (*shape)[axis];
      fits = !dim.is_constant() || dim == specs[axis].number;
      dim = specs[axis].number;
    }
    if (!fits) {
      return Invalid("the dims given for ", Quote(input.name()), " do not fit ",
                     ValueShape::FromProto(*input.declared_type()).ToString(),
                     "; set-dims changes fixed dims");
    }
  }
  return shape;
}

absl::StatusOr<Sizes> ChooseSizes(const Model& model, const InputOptions& options,
                                  const NamedTensors& given) {
  const Shapes shapes = InferShapes(model);
  const std::vector<const Value*> inputs = model.required_inputs();
  Bindings bindings;
  absl::flat_hash_map<const Value*, Shape> wanted;
  std::vector<Dim> symbols;
  absl::flat_hash_set<std::string> listed;
  const ByName known(given);
  for (const Value* input : inputs) {
    ABSL_ASSIGN_OR_RETURN(std::optional<Shape> shape, WantedShape(model, *input, options.dims));
    if (const Tensor* tensor = known.Find(input->name()))
      shape.emplace(tensor->dims().begin(), tensor->dims().end());
    if (!shape)
      return Invalid("input ", Quote(input->name()),
                     " has no declared shape; give it with --dims or --input");
    const Shape declared = shapes[*input].dims.value_or(Shape());
    for (size_t axis = 0; axis < shape->size(); ++axis) {
      const Dim open = axis < declared.size() ? declared[axis] : UnnamedSymbol(*input, axis);
      if (!open.is_constant() && listed.insert(open.ToString()).second) symbols.push_back(open);
      if ((*shape)[axis].is_constant()) {
        Unify(bindings, open, (*shape)[axis]);
      } else {
        (*shape)[axis] = open;
      }
    }
    wanted[input] = *std::move(shape);
  }
  TieMaskToCache(model, shapes, bindings);
  for (const Dim& symbol : symbols) {
    const Dim formula = ParseDimFormula(symbol.ToString(), [&](std::string_view name) {
      return listed.contains(Dim::Symbol(name).ToString()) ? Dim::Symbol(name) : Dim();
    });
    Unify(bindings, symbol, formula);
  }
  absl::flat_hash_set<std::string> tried;
  const auto unify_once = [&](const Dim& a, const Dim& b) {
    if (tried.insert(absl::StrCat(a.ToString(), "=", b.ToString())).second) Unify(bindings, a, b);
  };
  for (const auto& pin : shapes.result().pins) unify_once(pin.size, pin.value);
  for (const auto& [a, b] : shapes.result().ties) {
    // Anything more involved, such as two sizes after strides, is left to the attempts.
    if (a.symbol() || b.symbol()) unify_once(a, b);
  }
  std::vector<Dim> batches;
  for (const BatchAxis& batch : FindBatchAxes(model, shapes)) {
    if (batch.axis) batches.push_back(Apply(bindings, (*shapes[*batch.input].dims)[*batch.axis]));
  }
  const bool is_image = std::ranges::any_of(inputs, [&](const Value* input) {
    const Shape& shape = wanted[input];
    return shape.size() == 4 && !shape[2].is_constant() &&
           (!shape[1].is_constant() || !shape[3].is_constant()) && inputs.size() < 4;
  });

  std::optional<Sizes> first;
  // A picture of 3 by 5 would leave most of a network with one pixel.
  for (const Attempt& attempt : std::span(kAttempts).subspan(is_image ? 1 : 0)) {
    Bindings numbers;
    int64_t next = attempt.first;
    for (const Dim& symbol : symbols) {
      if (bindings.contains(symbol.ToString())) continue;
      const bool is_batch = std::ranges::count(batches, symbol) > 0;
      numbers[symbol.ToString()] = is_batch ? (attempt.batched ? options.batch : 1)
                                            : std::exchange(next, next + attempt.step);
    }
    Sizes sizes;
    for (const Value* input : inputs) {
      for (Dims& out = sizes[input]; const Dim& dim : wanted[input]) {
        out.push_back(
            std::max<int64_t>(Apply(numbers, Apply(bindings, dim)).constant().value_or(1), 0));
      }
    }
    if (numbers.empty() || Suits(model, sizes)) return sizes;
    if (!first) first = std::move(sizes);
  }
  return *std::move(first);
}

}  // namespace onnxedit
