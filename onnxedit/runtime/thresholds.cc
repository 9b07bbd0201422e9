#include "onnxedit/runtime/thresholds.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_set.h"
#include "onnxedit/ops/op_facts.h"
#include "onnxedit/runtime/probed_model.h"

namespace onnxedit {
namespace {

// An integer may be a size too, so a larger one could ask for any amount of memory.
constexpr Number kLargestInteger = 1 << 18;
constexpr Number kLargestFloat = 1e9;
constexpr int64_t kLargestSize = 1024;
constexpr int64_t kMostConstantElements = 64;

bool IsComparison(const Node& node) { return FactsOf(node).Has(kCompares); }

bool Clamps(const Node& node) { return IsOneOf(node, {"Clip", "Max", "Min"}); }

// Whether data that holds one positive whole number throughout gives that number again.
bool PassesOn(const Node& node, int slot) {
  const OpFacts& op = FactsOf(node);
  const bool keeps =
      op.range == ValueRange::kKeeps || op.Has(kIdempotent) || IsOneOf(node, {"Cast", "CastLike"});
  return keeps && op.role(slot) == InputRole::kData;
}

// The elements of a small constant, which may have been cast or reshaped; else none.
std::vector<Number> ConstantElements(const Model& model, const Shapes& shapes, const Value* value) {
  for (int steps = 0; value && steps < 16; ++steps) {
    if (const std::optional<Tensor> known = shapes[*value].static_contents())
      return known->ToVector<Number>();
    if (value->has_data()) {
      const TensorHeader header = model.HeaderOf(*value);
      if (BitsOf(header.type) == 0 || ElementCount(header.dims) > kMostConstantElements) return {};
      return model.Read(*value).value_or(Tensor()).ToVector<Number>();
    }
    const Node* node = value->producer();
    value = node && PassesOn(*node, 0) ? node->input(0) : nullptr;
  }
  return {};
}

// A value whose elements are `scale` times those of the input, plus `offset`.
struct Reached {
  const Value* value;
  Number scale = 1;
  Number offset = 0;
  // It has only some of the input's elements, or sums them up.
  bool is_excerpt = false;
};

class Tracer {
 public:
  Tracer(const Model& model, const Value& input, bool on_the_edge)
      : model_(model), shapes_(InferShapes(model)), input_(input), on_the_edge_(on_the_edge) {}

  std::vector<Fill> Run() {
    if (type() == onnx::TensorProto::BOOL) return {{{0}}, {{1}}};
    if (!IsFloat(type()) && !IsInteger(type())) return {};
    absl::flat_hash_set<const Value*> seen;
    for (pending_ = {{&input_}}; !pending_.empty();) {
      const Reached reached = pending_.back();
      pending_.pop_back();
      if (reached.value == nullptr || !seen.insert(reached.value).second) continue;
      for (const Use use : reached.value->uses()) Follow(reached, *use.node, use.slot);
      const Graph& scope = reached.value->graph();
      if (scope.owner() && scope.owner()->Is("If") && reached.value->is_output()) {
        const std::vector<const Value*> outputs = scope.outputs();
        Reach(reached,
              scope.owner()->output(std::ranges::find(outputs, reached.value) - outputs.begin()));
      }
    }
    return std::move(fills_);
  }

 private:
  ElementType type() const { return shapes_[input_].element_type; }
  Dim SizeOf(const Value* value) const {
    return value && shapes_[*value].dims ? Product(*shapes_[*value].dims) : Dim();
  }
  void Reach(Reached from, const Value* value) {
    from.value = value;
    pending_.push_back(from);
  }

  void Follow(Reached reached, const Node& node, int slot) {
    if (on_the_edge_ && Clamps(node)) AddBounds(reached, node, slot);
    if (IsComparison(node)) {
      AddFills(reached, node.Is("Equal"), ConstantElements(model_, shapes_, node.input(1 - slot)));
    } else if (node.subgraphs().size() == 1) {
      const std::vector<const Value*> inputs = node.subgraphs()[0]->inputs();
      if (slot < std::ssize(inputs)) Reach(reached, inputs[slot]);
    } else if (IsOneOf(node, {"Add", "Div", "Mul", "Sub"})) {
      FollowArithmetic(reached, node, slot);
    } else if (node.Is("Neg")) {
      pending_.push_back({node.output(), -reached.scale, -reached.offset, reached.is_excerpt});
    } else if (PassesOn(node, slot)) {
      reached.is_excerpt |= !SizeOf(node.output()).IsAtLeast(SizeOf(reached.value));
      for (const Value* output : node.outputs()) Reach(reached, output);
    } else if (slot == 0 && node.Is("ReduceSum")) {
      const auto terms = ExactDiv(SizeOf(reached.value), SizeOf(node.output())).constant();
      const Number factor = std::max<int64_t>(terms.value_or(1), 1);
      pending_.push_back({node.output(), reached.scale * factor, reached.offset * factor, true});
    }
  }

  void AddBounds(const Reached& reached, const Node& node, int slot) {
    for (int other = 0; other < std::ssize(node.inputs()); ++other) {
      if (other != slot)
        AddFills(reached, false, ConstantElements(model_, shapes_, node.input(other)));
    }
    for (const char* bound : {"min", "max"}) {
      if (node.attribute(bound)) AddFills(reached, false, {node.FloatAttribute(bound, 0)});
    }
  }

  void FollowArithmetic(Reached reached, const Node& node, int slot) {
    const std::vector<Number> other = ConstantElements(model_, shapes_, node.input(1 - slot));
    if (other.size() != 1 || (node.Is("Div") && slot == 1)) return;
    Number factor = 1;
    Number term = 0;
    if (node.Is("Add")) term = other[0];
    if (node.Is("Mul")) factor = other[0];
    if (node.Is("Div")) factor = 1 / other[0];
    if (node.Is("Sub"))
      std::tie(factor, term) = slot == 0 ? std::pair(1.0L, -other[0]) : std::pair(-1.0L, other[0]);
    pending_.push_back({node.output(), reached.scale * factor, (reached.offset * factor) + term,
                        reached.is_excerpt});
  }

  void AddFills(const Reached& reached, bool is_equality, const std::vector<Number>& constants) {
    const bool is_integer = IsInteger(type());
    std::vector<Fill> sides(3);  // On, above and below the threshold.
    for (const Number constant : constants) {
      Number edge = (constant - reached.offset) / reached.scale;
      if (is_integer) edge = std::round(edge);
      if (!(std::abs(edge) <= (is_integer ? kLargestInteger : kLargestFloat))) return;
      const Number step = is_integer ? 1 : std::max<Number>(std::abs(edge) / 8, 1);
      sides[0].values.push_back(edge);
      sides[1].values.push_back(edge + step);
      sides[2].values.push_back(edge - step);
    }
    if (constants.empty()) return;
    // After arithmetic, rounding decides on which side a float on the threshold falls.
    const bool is_exact = is_integer || (on_the_edge_ && reached.scale == 1 && reached.offset == 0);
    if (is_equality) {
      sides.resize(1);
    } else if (!is_exact) {
      sides.erase(sides.begin());
    }
    if (!reached.is_excerpt && SizeOf(&input_) != std::ssize(constants)) {
      // One sample has room for all of them, between elements of the usual kind.
      Fill mixed{.whole = false};
      for (const Fill& side : sides)
        std::ranges::copy(side.values, std::back_inserter(mixed.values));
      sides = {mixed};
    } else if (is_equality && constants.size() > 1) {
      for (const Number edge : std::vector(sides[0].values)) sides.push_back({{edge}});
    }
    for (Fill& side : sides) {
      if (std::ranges::count(fills_, side) == 0) fills_.push_back(std::move(side));
    }
  }

  const Model& model_;
  const Shapes shapes_;
  const Value& input_;
  bool on_the_edge_;
  std::vector<Reached> pending_;
  std::vector<Fill> fills_;
};

void AddSizes(const Node& comparison, const Shapes& shapes, Thresholds& thresholds) {
  const auto only_element = [&](size_t slot) {
    const Value* value = comparison.input(slot);
    const auto& contents = value ? shapes[*value].contents : nullptr;
    return contents && contents->size() == 1 ? contents->front().value : Dim();
  };
  for (const size_t slot : {0, 1}) {
    const Dim symbol = only_element(slot);
    const int64_t edge = only_element(1 - slot).constant().value_or(0);
    if (!symbol.symbol() || symbol.is_opaque() || edge < 2 || edge > kLargestSize) continue;
    for (int64_t size = edge; size <= edge + (comparison.Is("Equal") ? 0 : 1); ++size) {
      const std::pair entry(symbol, size);
      if (std::ranges::count(thresholds.sizes, entry) == 0) thresholds.sizes.push_back(entry);
    }
  }
}

}  // namespace

Thresholds FindThresholds(const Model& model, bool on_the_edge) {
  const auto compares = [](const Node* node) { return IsComparison(*node) || Clamps(*node); };
  const std::optional<Model> inlined =
      std::ranges::any_of(model.nodes(), compares) ? Inlined(model) : std::nullopt;
  const Model& flat = inlined ? *inlined : model;
  Thresholds thresholds;
  for (const Value* input : flat.required_inputs()) {
    if (std::vector<Fill> fills = Tracer(flat, *input, on_the_edge).Run(); !fills.empty())
      thresholds.fills[input->name()] = std::move(fills);
  }
  const Shapes shapes = InferShapes(flat);
  for (const Node* node : flat.nodes()) {
    if (IsComparison(*node)) AddSizes(*node, shapes, thresholds);
  }
  return thresholds;
}

}  // namespace onnxedit
