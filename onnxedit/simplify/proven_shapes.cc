#include "onnxedit/simplify/proven_shapes.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "onnxedit/shape/polynomial.h"
#include "onnxedit/shape/zero_sizes.h"

namespace onnxedit {
namespace {

// A dim of an input that has a name.
struct NamedDim {
  const Value* input;
  size_t axis;
  Dim own_symbol;
  Dim symbol = own_symbol;
};
using Namesakes = std::vector<NamedDim>;

// Whether the name says only that the dim is open.
bool IsPlaceholder(std::string_view name, const Namesakes& dims) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"*", "any", "dyn", "dynamic", "none", "null", "unk", "unknown", "var", "variable"});
  const auto is_name = [&](std::string_view word) { return absl::EqualsIgnoreCase(word, name); };
  return std::ranges::any_of(kWords, is_name) ||
         std::ranges::adjacent_find(dims, {}, &NamedDim::input) != dims.end();
}

// The sizes that were broadcast against each other to give `size`.
std::vector<Dim> BroadcastOperands(const Dim& size) {
  const Atom* atom = Polynomial::AtomOf(size);
  return atom && atom->kind == Atom::Kind::kBroadcast ? atom->operands : std::vector{size};
}

class InputSymbols {
 public:
  InputSymbols(const Model& model, const InferenceResult& declared)
      : model_(model), declared_(declared) {
    for (const Value* input : model.graph().inputs()) {
      const std::optional<Shape>& dims = declared[*input].dims;
      for (size_t axis = 0; dims && axis < dims->size(); ++axis) {
        if (const std::string* name = (*dims)[axis].symbol())
          by_name_[*name].push_back({input, axis, UnnamedSymbol(*input, axis)});
      }
    }
  }

  void JoinThoseThatMeet() {
    std::vector<Namesakes*> candidates;
    for (auto& [name, dims] : by_name_) {
      if (dims.size() > 1 && !IsPlaceholder(name, dims)) candidates.push_back(&dims);
    }
    if (candidates.empty()) return;
    Inference apart(model_, {.input_shapes = Shapes()});
    apart.Run();
    absl::flat_hash_set<std::string> seen;
    for (const auto& [a, b] : apart.result().ties) {
      if (!seen.insert(absl::StrCat(a.ToString(), "\n", b.ToString())).second) continue;
      std::vector<Dim> met = BroadcastOperands(a);
      std::ranges::copy(BroadcastOperands(b), std::back_inserter(met));
      for (Namesakes* dims : candidates) Join(*dims, met);
    }
  }

  absl::flat_hash_map<const Value*, Shape> Shapes() const {
    absl::flat_hash_map<const Value*, Shape> shapes;
    for (const auto& [name, dims] : by_name_) {
      for (const NamedDim& dim : dims)
        shapes.try_emplace(dim.input, *declared_[*dim.input].dims).first->second[dim.axis] =
            dim.symbol;
    }
    return shapes;
  }

  std::vector<Dim> BatchSymbols() const {
    std::vector<Dim> symbols;
    for (const auto& [name, dims] : by_name_) {
      const Dim& as_declared = (*declared_[*dims[0].input].dims)[dims[0].axis];
      const auto is_emptied = [&](const Value* output) {
        const std::optional<Shape>& sizes = declared_[*output].dims;
        return sizes && std::ranges::any_of(
                            *sizes, [&](const Dim& size) { return IsZeroWith(size, as_declared); });
      };
      if (std::ranges::count(dims, dims[0].symbol, &NamedDim::symbol) == std::ssize(dims) &&
          std::ranges::all_of(model_.graph().outputs(), is_emptied))
        symbols.push_back(dims[0].symbol);
    }
    return symbols;
  }

 private:
  // Gives one symbol to those of `dims` that are in `met`, and to all that shared one with them.
  static void Join(Namesakes& dims, const std::vector<Dim>& met) {
    std::vector<Dim> joined;
    for (const NamedDim& dim : dims) {
      if (std::ranges::count(met, dim.own_symbol) > 0) joined.push_back(dim.symbol);
    }
    for (NamedDim& dim : dims) {
      if (std::ranges::count(joined, dim.symbol) > 0) dim.symbol = joined[0];
    }
  }

  const Model& model_;
  const InferenceResult& declared_;
  std::map<std::string, Namesakes> by_name_;
};

}  // namespace

InferenceOptions ProvenShapeOptions(const Model& model) {
  const std::shared_ptr<const InferenceResult> declared = CurrentInference(model);
  InputSymbols symbols(model, *declared);
  symbols.JoinThoseThatMeet();
  return {.certainty = Certainty::kProven,
          .input_shapes = symbols.Shapes(),
          .batch_symbols = symbols.BatchSymbols()};
}

}  // namespace onnxedit
