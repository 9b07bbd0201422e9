#include "onnxedit/runtime/make_inputs.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/ops/op_facts.h"
#include "onnxedit/runtime/parts.h"
#include "onnxedit/shape/op_context.h"
#include "onnxedit/tensor/number.h"
#include "onnxedit/tensor/payload.h"

namespace onnxedit {
namespace {

using Proto = onnx::TensorProto;

// What the graph does with an input's elements.
struct Demands {
  std::optional<int64_t> table_size;
  bool positive = false;
  bool is_settings = false;
  // Some of the runtime's kernels crash on a size or a scale of 0.
  bool is_size = false;
  bool may_be_negative = false;
};

// Whether it is a list whose numbers the graph takes out one by one, as a voice's speed and noise.
bool IsListOfSettings(const Shapes& shapes, const Value& input) {
  const auto takes_one = [&](const Use& use) {
    const Value* taken = use.node->output();
    return FactsOf(*use.node).only_moves_data() && taken && shapes[*taken].dims &&
           Product(*shapes[*taken].dims) == 1;
  };
  return IsFloat(shapes[input].element_type) && shapes[input].dims &&
         shapes[input].dims->size() == 1 && !input.uses().empty() &&
         std::ranges::all_of(input.uses(), takes_one);
}

// Whether all that follows from its elements is known to be computed with, and to be no index, size
// or setting.
bool IsOnlyData(const Value& input) {
  absl::flat_hash_set<const Value*> seen;
  for (std::vector<const Value*> pending = {&input}; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    if (value == nullptr || !seen.insert(value).second) continue;
    if (value->is_output() && !value->graph().is_main()) return false;
    for (const Use use : value->uses()) {
      if (RoleOf(use) == InputRole::kShapeOnly) continue;
      if (!use.node->is_standard() || !FactsOf(*use.node).is_pure() || !HoldsValues(RoleOf(use)))
        return false;
      std::ranges::copy(use.node->outputs(), std::back_inserter(pending));
    }
  }
  return true;
}

Demands DemandsOn(const Model& model, const Shapes& shapes, const Value& input) {
  Demands demands{.is_settings = IsListOfSettings(shapes, input)};
  demands.may_be_negative =
      KindOf(shapes[input].element_type) == ElementKind::kSigned && IsOnlyData(input);
  absl::flat_hash_set<const Value*> seen;
  // Each with what has been done to the elements on the way: times `factor`, plus `offset`.
  struct Reached {
    const Value* value;
    int64_t factor = 1;
    int64_t offset = 0;
  };
  for (std::vector<Reached> pending = {{&input}}; !pending.empty();) {
    const auto [value, factor, offset] = pending.back();
    pending.pop_back();
    if (value == nullptr || !seen.insert(value).second) continue;
    for (const auto [node, slot] : value->uses()) {
      const auto limit = [&](std::optional<int64_t> size) {
        if (!size) return;
        const int64_t own = (*size - offset + factor - 1) / factor;
        demands.table_size = std::min(demands.table_size.value_or(own), own);
      };
      const OpFacts& op = FactsOf(*node);
      demands.is_size |= op.role(slot) == InputRole::kSize || op.role(slot) == InputRole::kScale;
      const Graph* callee = model.FunctionCalledBy(*node);
      const Shape table = node->input(0) ? shapes[*node->input(0)].dims.value_or(Shape()) : Shape();
      if (callee && slot < std::ssize(callee->inputs())) {
        pending.emplace_back(callee->inputs()[slot], factor, offset);
      } else if (slot == 1 && IsOneOf(*node, {"GatherND", "ScatterND"})) {
        const Shape indices = shapes[*value].dims.value_or(Shape());
        const int64_t first = node->IntAttribute("batch_dims", 0);
        const int64_t depth = indices.empty() ? 1 : indices.back().constant().value_or(1);
        for (int64_t axis = std::max<int64_t>(first, 0);
             axis < std::min(first + depth, std::ssize(table)); ++axis)
          limit(table[axis].constant().value_or(1));
      } else if (slot == 4 && table.size() == 3 && op.Has(kRecurrent)) {
        demands.positive = true;
        limit(table[node->IntAttribute("layout", 0) == 0 ? 0 : 1].constant().value_or(1) + 1);
      } else if (slot == 1 && !table.empty() &&
                 (node->op_type().starts_with("Gather") ||
                  node->op_type().starts_with("Scatter"))) {
        limit(table[Axis(node->IntAttribute("axis", 0), table.size()).value_or(0)]
                  .constant()
                  .value_or(1));
      } else if (slot == 1 && table.size() > 1 && node->op_type().ends_with("Loss")) {
        limit(table[1].constant());
      } else if (slot == 0 && node->Is("OneHot") && node->input(1)) {
        const std::optional<Tensor> depth = shapes[*node->input(1)].static_contents();
        if (depth && depth->size() == 1) limit(static_cast<int64_t>(depth->At(0)));
      } else if (node->Is("Pow") ||
                 (op.Has(kPositive) && (op.kind != OpKind::kBroadcast || slot == 1))) {
        demands.positive = true;
      } else if (IsOneOf(*node, {"Add", "Mul"}) && node->input(1 - slot) &&
                 IsInteger(shapes[*value].element_type)) {
        const std::optional<Tensor> other = shapes[*node->input(1 - slot)].static_contents();
        const auto number = other && other->size() == 1
                                ? static_cast<int64_t>(std::clamp<Number>(other->At(0), 0, 1 << 20))
                                : 0;
        const int64_t times =
            node->Is("Mul") && factor < (1 << 20) ? std::max<int64_t>(number, 1) : 1;
        pending.emplace_back(node->output(), factor * times,
                             (offset * times) + (node->Is("Add") ? number : 0));
      } else if (op.role(slot) == InputRole::kData &&
                 (op.only_moves_data() || (op.is_elementwise() && op.range == ValueRange::kKeeps) ||
                  IsOneOf(*node, {"Abs", "Cast"}))) {
        for (const Value* output : node->outputs()) pending.emplace_back(output, factor, offset);
      }
    }
  }
  return demands;
}

// The standard library's distributions differ between implementations; its engines do not.
class Source {
 public:
  Source(uint64_t seed, std::string_view name) {
    std::vector<uint32_t> words = {static_cast<uint32_t>(seed), static_cast<uint32_t>(seed >> 32)};
    words.insert(words.end(), name.begin(), name.end());
    std::seed_seq sequence(words.begin(), words.end());
    engine_.seed(sequence);
  }

  int64_t Below(int64_t end) { return static_cast<int64_t>(engine_() % std::max<int64_t>(end, 1)); }
  // The sum of four uniform numbers, scaled to a deviation of 1.
  double Bell() {
    const uint64_t bits = engine_();
    const uint64_t sum =
        (bits & 0xFFFF) + ((bits >> 16) & 0xFFFF) + ((bits >> 32) & 0xFFFF) + (bits >> 48);
    return ((static_cast<double>(sum) / 0xFFFF) - 2) * std::numbers::sqrt3;
  }

 private:
  std::mt19937_64 engine_;
};

absl::StatusOr<Tensor> MakeUp(const std::string& name, ElementType type, const Dims& dims,
                              const Demands& demands, const InputOptions& options,
                              const ValueChoice& choice) {
  constexpr uint64_t kLargestMadeUp = uint64_t{4} << 30;
  Source source(options.seed, name);
  const std::string described = absl::StrCat("cannot make up input ", Quote(name));
  const int64_t count = ElementCount(dims).value_or(kLargestMadeUp);
  if (RawSize(type, dims).value_or(count) >= kLargestMadeUp)
    return Refused(described, ": it takes 4 GiB or more");
  if (type == Proto::STRING) {
    std::vector<std::string> words(count);
    for (std::string& word : words) word = absl::StrCat("word", source.Below(100));
    return Tensor::FromStrings(dims, std::move(words));
  }
  if (BitsOf(type) == 0) return Refused(described, ": it is not a tensor");
  const auto named = [&](std::string_view part) { return absl::StrContainsIgnoreCase(name, part); };
  const bool ones = named("mask");
  const bool counts = named("position") && !dims.empty() && !IsFloat(type);

  const bool is_setting = demands.is_settings || (count == 1 && dims.size() < 2);
  const int bits = BitsOf(type);
  const auto next = [&](int64_t i) -> Number {
    // The last third is padding, but never the only element.
    if (ones && choice.padded && !dims.empty())
      return i % dims.back() < std::max<int64_t>(2 * dims.back() / 3, 1) ? 1 : 0;
    if (ones) return 1;
    if (choice.zeros && !demands.positive && !demands.is_size && type != kElementTypeOf<Float8E8M0>)
      return 0;
    if (type == Proto::BOOL && count == 1) return options.flags ? 1 : 0;
    if (demands.table_size && demands.positive) return 1 + source.Below(*demands.table_size - 1);
    if (counts)
      return i % dims.back() % std::max<int64_t>(demands.table_size.value_or(dims.back()), 1);
    if (demands.table_size)
      return source.Below(
          std::min<int64_t>(*demands.table_size, int64_t{1} << std::min(bits - 1, 30)));
    if (type == Proto::BOOL) return source.Below(2);
    // A length or a size must be neither 0 nor large; bytes are pixels.
    if (IsInteger(type))
      return bits > 8 || demands.positive
                 ? 1 + source.Below(bits > 8 ? 3 : 1)
                 : source.Below(int64_t{1}
                                << (bits - (KindOf(type) == ElementKind::kSigned ? 1 : 0)));
    return demands.positive || is_setting || type == kElementTypeOf<Float8E8M0>
               ? 1 + (source.Bell() / 4)
               : source.Bell() / (choice.gentle ? 8 : 1);
  };
  const bool negates =
      choice.negative && demands.may_be_negative && !demands.positive && !ones && !counts;
  const auto found = choice.fills.find(name);
  const Fill* fill = found == choice.fills.end() ? nullptr : &found->second;
  std::string bytes(RawSize(type, dims).value_or(0), '\0');
  for (int64_t i = 0; i < (PartType(type) == type ? count : 2 * count); ++i) {
    Number value = next(i);
    if (negates && i % 2 == 0) value = -value;
    if (fill && (fill->whole || i % 2 == 1))
      value = fill->values[(fill->whole ? i : i / 2) % fill->values.size()];
    ABSL_RETURN_IF_ERROR(StoreNumber(PartType(type), value, bytes.data(), i));
  }
  return Tensor::FromBytes(type, dims, std::move(bytes));
}

// A sequence gets two elements, and an optional gets a value.
absl::Status MakeUpContainer(const Value& input, const InputOptions& options,
                             const ValueChoice& choice, NamedTensors& inputs) {
  const onnx::TypeProto& declared = *input.declared_type();
  const onnx::TypeProto& held =
      declared.has_optional_type() ? declared.optional_type().elem_type() : declared;
  const onnx::TypeProto& element =
      held.has_sequence_type() ? held.sequence_type().elem_type() : held;
  if (!element.has_tensor_type()) {
    return Refused("input ", Quote(input.name()), " is ",
                   ValueShape::FromProto(declared).ToString(),
                   "; only tensors, and sequences and optionals of them, can be fed");
  }
  if (choice.zeros && declared.has_optional_type()) {
    inputs.emplace_back(absl::StrCat(input.name(), kEmptyOptional), Tensor());
    return absl::OkStatus();
  }
  const ValueShape shape = ValueShape::FromProto(element);
  Dims dims;
  for (const Dim& dim : shape.dims.value_or(Shape{Dim()}))
    dims.push_back(dim.constant().value_or(options.batch));
  for (size_t i = 0; i < (held.has_sequence_type() ? 2 : 1); ++i) {
    const std::string name = held.has_sequence_type() ? ElementName(input.name(), i) : input.name();
    ABSL_ASSIGN_OR_RETURN(Tensor tensor,
                          MakeUp(name, shape.element_type, dims, {}, options, choice));
    inputs.emplace_back(name, std::move(tensor));
  }
  return absl::OkStatus();
}

std::vector<const Value*> MissingInputs(const Model& model, const NamedTensors& given) {
  absl::flat_hash_set<const Value*> known;
  for (const auto& [name, tensor] : given) known.insert(OwnerOf(name, model));
  std::vector<const Value*> missing = model.required_inputs();
  std::erase_if(missing, [&](const Value* input) { return known.contains(input); });
  return missing;
}

}  // namespace

absl::StatusOr<NamedTensors> MakeInputs(const Model& model, const InputOptions& options,
                                        NamedTensors given, const ChosenSizes& sizes,
                                        const ValueChoice& choice) {
  const Shapes shapes = InferShapes(model);
  for (const Value* input : MissingInputs(model, given)) {
    if (shapes[*input].container) {
      ABSL_RETURN_IF_ERROR(MakeUpContainer(*input, options, choice, given));
      continue;
    }
    ABSL_ASSIGN_OR_RETURN(Tensor tensor,
                          MakeUp(input->name(), shapes[*input].element_type, sizes.dims.at(input),
                                 DemandsOn(model, shapes, *input), options, choice));
    given.emplace_back(input->name(), std::move(tensor));
  }
  return given;
}

absl::StatusOr<NamedTensors> MakeInputs(const Model& model, const InputOptions& options,
                                        NamedTensors given) {
  if (MissingInputs(model, given).empty()) return given;
  ABSL_ASSIGN_OR_RETURN(const ChosenSizes sizes, ChooseSizes(model, options, given));
  return MakeInputs(model, options, std::move(given), sizes, {});
}

}  // namespace onnxedit
