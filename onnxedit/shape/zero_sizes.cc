#include "onnxedit/shape/zero_sizes.h"

#include <algorithm>

#include "onnxedit/shape/polynomial.h"

namespace onnxedit {
namespace {

Dim AtZero(const Dim& size, const Dim& symbol) {
  return size.Substitute([&](const Dim& other) { return other == symbol ? 0 : other; });
}

}  // namespace

bool IsPositiveWith(const Dim& size, std::span<const Dim> positive_symbols) {
  const auto shifted = [&](const Dim& symbol) {
    return std::ranges::count(positive_symbols, symbol) > 0 ? symbol + 1 : symbol;
  };
  return size.IsAtLeast(1) || size.Substitute(shifted).IsAtLeast(1);
}

bool IsZeroWith(const Dim& multiple, const Dim& size) {
  const std::vector<Term> terms = Polynomial::TermsOf(size);
  if (terms.empty()) return false;
  if (ExactDiv(multiple * terms[0].coefficient, size).is_known()) return true;
  // Else by cases, where `size` is 0 only if one of its symbols is.
  const std::vector<Dim> symbols = size.Symbols();
  return IsPositiveWith(size, symbols) && std::ranges::all_of(symbols, [&](const Dim& symbol) {
           return AtZero(multiple, symbol) == 0 || AtZero(size, symbol).IsAtLeast(1);
         });
}

bool FollowsItsSymbol(const Dim& size) {
  const std::vector<Dim> symbols = size.Symbols();
  return symbols.size() == 1 && AtZero(size, symbols[0]) == 0 && IsPositiveWith(size, symbols);
}

}  // namespace onnxedit
