#include "onnxedit/runtime/sample_sizes.h"

#include <algorithm>
#include <array>
#include <map>

#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/edit/batch_axis.h"
#include "onnxedit/rewriter.h"
#include "onnxedit/runtime/by_name.h"
#include "onnxedit/runtime/shared_inputs.h"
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
                                                   {true, 512, 0},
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

// The size of symbol number `index` of `count`.
int64_t SizeOf(const Attempt& attempt, SizeChoice::Kind kind, int64_t index, int64_t count) {
  const int64_t usual = attempt.first + (index * attempt.step);
  const bool is_small = attempt.first < 8;
  switch (kind) {
    case SizeChoice::Kind::kOne:
      return 1;
    case SizeChoice::Kind::kOdd:
      return is_small ? usual : usual + 5;
    case SizeChoice::Kind::kOther:
      if (attempt.step == 0) return usual + std::min<int64_t>(usual, 32);
      // The next symbol's size, so that 32 by 64 becomes 64 by 32. Small sizes become even.
      return attempt.first + ((index + 1) % std::max<int64_t>(count, 2) * attempt.step) +
             (is_small ? 1 : 0);
    default:
      return usual;
  }
}

// The size along which the graph appends to `input`, if it does nothing else with its elements.
Dim CacheLength(const Value& input, const Shape& shape) {
  Dim length;
  for (const auto [node, slot] : input.uses()) {
    if (node->Is("Shape")) continue;
    const std::optional<size_t> axis = Axis(node->IntAttribute("axis", 0), shape.size());
    if (!node->Is("Concat") || !axis) return {};
    length = shape[*axis];
  }
  return length;
}

}  // namespace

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

bool HasAttemptAfter(size_t attempt) { return attempt + 1 < kAttempts.size(); }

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

absl::StatusOr<ChosenSizes> ChooseSizes(const Model& model, const InputOptions& options,
                                        const NamedTensors& given, const SizeChoice& choice) {
  const Shapes shapes = InferShapes(model);
  std::vector<const Value*> inputs = model.required_inputs();
  std::erase_if(inputs, [&](const Value* input) { return shapes[*input].container != nullptr; });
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
    const Shape named = Declared(*input).dims.value_or(Shape());
    for (size_t axis = 0; axis < shape->size(); ++axis) {
      Dim open = axis < declared.size() ? declared[axis] : UnnamedSymbol(*input, axis);
      if (axis < named.size() && named[axis].symbol()) {
        const auto repeats = std::count(named.begin(), named.begin() + axis, named[axis]);
        if (repeats > 0 && choice.unequal) {
          open = Dim::Symbol(absl::StrCat(*named[axis].symbol(), " again ", repeats));
        } else if (repeats > 0 && !(*shape)[axis].is_constant()) {
          Unify(bindings, open, declared[std::ranges::find(named, named[axis]) - named.begin()]);
        }
      }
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
  if (choice.fixed) Unify(bindings, choice.fixed->first, choice.fixed->second);
  std::vector<Dim> batches;
  for (const BatchAxis& batch : FindBatchAxes(model, shapes)) {
    if (batch.axis) batches.push_back(Apply(bindings, (*shapes[*batch.input].dims)[*batch.axis]));
  }
  const auto is_batch = [&](const Dim& size) { return std::ranges::count(batches, size) > 0; };
  for (const Value* input : inputs) {
    if (choice.kind != SizeChoice::Kind::kEmptyCache) break;
    const Dim length = Apply(bindings, CacheLength(*input, wanted[input]));
    if (length.symbol() && !is_batch(length)) Unify(bindings, length, 0);
  }
  std::erase_if(symbols, [&](const Dim& symbol) { return bindings.contains(symbol.ToString()); });
  const int64_t count = std::ssize(symbols) - std::ranges::count_if(symbols, is_batch);
  const bool is_image = std::ranges::any_of(inputs, [&](const Value* input) {
    const Shape& shape = wanted[input];
    return shape.size() == 4 && !shape[2].is_constant() &&
           (!shape[1].is_constant() || !shape[3].is_constant()) && inputs.size() < 4;
  });

  std::optional<ChosenSizes> first;
  // A picture of 3 by 5 would leave most of a network with one pixel.
  for (size_t place = std::max<size_t>(choice.attempt, is_image ? 1 : 0); place < kAttempts.size();
       ++place) {
    const Attempt& attempt = kAttempts[place];
    Bindings numbers;
    for (int64_t index = 0; const Dim& symbol : symbols) {
      numbers[symbol.ToString()] = is_batch(symbol) ? (attempt.batched ? options.batch : 1)
                                                    : SizeOf(attempt, choice.kind, index++, count);
    }
    Sizes sizes;
    for (const Value* input : inputs) {
      for (Dims& out = sizes[input]; const Dim& dim : wanted[input]) {
        out.push_back(
            std::max<int64_t>(Apply(numbers, Apply(bindings, dim)).constant().value_or(1), 0));
      }
    }
    const bool is_usual = choice.kind == SizeChoice::Kind::kUsual;
    const bool has_choice = !numbers.empty() || !is_usual || choice.fixed;
    if (!has_choice || Suits(model, sizes)) return ChosenSizes{std::move(sizes), place, true};
    if (!first) first = {std::move(sizes), place, false};
    if (!is_usual) break;
  }
  return *std::move(first);
}

}  // namespace onnxedit
