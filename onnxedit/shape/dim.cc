// Dim's division, min and max, and the comparisons that simplify them.
#include "onnxedit/dim.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "onnxedit/shape/polynomial.h"

namespace onnxedit {
namespace {

using Kind = Atom::Kind;

Dim FromTerm(Term term) { return Polynomial::Make(std::vector{std::move(term)}); }

int64_t FloorQuotient(int64_t a, int64_t b) {
  return (a / b) - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

// Where the bounds do not tell, puts each atom's operands in its place, `depth` times over.
bool IsNonNegative(const Dim& dim, int depth) {
  if (!dim.is_known()) return false;
  const Bounds bounds = Polynomial::BoundsOf(dim);
  if (bounds.low >= 0) return true;
  if (depth == 0 || bounds.high < 0) return false;
  for (const Term& term : Polynomial::TermsOf(dim)) {
    if (term.atoms.size() != 1 || term.atoms[0]->kind == Kind::kSymbol) continue;
    const Atom& atom = *term.atoms[0];
    const Dim rest = dim - FromTerm(term);
    if (atom.kind == Kind::kFloorDiv) {
      const Dim& divisor = atom.operands[1];
      if (!divisor.is_constant()) continue;
      const Dim worst = term.coefficient > 0 ? atom.operands[0] - divisor + 1 : atom.operands[0];
      // An integer above -1 is not negative.
      return IsNonNegative(rest * divisor + worst * term.coefficient + divisor - 1, depth - 1);
    }
    const auto holds = [&](const Dim& operand) {
      return IsNonNegative(rest + operand * term.coefficient, depth - 1);
    };
    return atom.kind == Kind::kMin && term.coefficient < 0
               ? std::ranges::any_of(atom.operands, holds)
               : std::ranges::all_of(atom.operands, holds);
  }
  return false;
}

Dim MakeFloorDiv(const Dim& a, const Dim& b) {
  const Bounds top = Polynomial::BoundsOf(a);
  const Bounds bottom = Polynomial::BoundsOf(b);
  const double largest = std::max(std::abs(top.low), std::abs(top.high));
  Bounds bounds = {top.low >= 0 && bottom.low >= 0 ? 0 : -largest, largest};
  if (b.is_constant()) {
    bounds = {std::floor(top.low / bottom.low), std::floor(top.high / bottom.low)};
    if (bounds.low == bounds.high && largest < 0x1p53) return static_cast<int64_t>(bounds.low);
  }
  const auto operand = [](const Dim& dim) {
    const std::string text = Polynomial::TextOf(dim);
    return dim.is_constant() || Polynomial::AtomOf(dim) ? text : absl::StrCat("(", text, ")");
  };
  return Polynomial::Make(Atom{
      Kind::kFloorDiv, absl::StrCat("floor(", operand(a), "/", operand(b), ")"), bounds, {a, b}});
}

Dim FloorDivByConstant(const Dim& a, int64_t divisor) {
  // The multiples of the divisor come out, and what remains shares no factor with it.
  std::vector<Term> whole = Polynomial::TermsOf(a);
  std::vector<Term> parts = whole;
  int64_t common = divisor;
  for (size_t i = 0; i < whole.size(); ++i) {
    whole[i].coefficient = FloorQuotient(parts[i].coefficient, divisor);
    parts[i].coefficient %= divisor;
    if (parts[i].coefficient < 0) parts[i].coefficient += divisor;
    if (!parts[i].atoms.empty()) common = std::gcd(common, parts[i].coefficient);
  }
  for (Term& part : parts) part.coefficient /= common;
  divisor /= common;
  const Dim outside = Polynomial::Make(std::move(whole));
  const Dim inside = Polynomial::Make(parts);
  if (inside.is_constant() || !inside.is_known()) return outside + FloorDiv(inside, divisor);
  for (const Term& part : parts) {
    if (part.coefficient != 1 || part.atoms.size() != 1) continue;
    // floor((floor(x/p) + k)/q) = floor((x + k*p)/(p*q))
    const Atom& atom = *part.atoms[0];
    if (atom.kind == Kind::kFloorDiv && atom.operands[1].is_constant()) {
      const Dim& inner = atom.operands[1];
      return outside +
             FloorDiv(atom.operands[0] + (inside - FromTerm(part)) * inner, inner * divisor);
    }
  }
  return outside + MakeFloorDiv(inside, divisor);
}

Dim MakeChoice(Kind kind, std::vector<Dim> operands) {
  std::ranges::sort(operands, {}, Polynomial::TextOf);
  Bounds bounds = Polynomial::BoundsOf(operands[0]);
  std::vector<std::string> texts;
  for (const Dim& operand : operands) {
    const auto [low, high] = Polynomial::BoundsOf(operand);
    bounds.low = std::min(bounds.low, low);
    bounds.high = kind == Kind::kMin ? std::min(bounds.high, high) : std::max(bounds.high, high);
    texts.push_back(Polynomial::TextOf(operand));
  }
  std::string text =
      absl::StrCat(kind == Kind::kMin ? "min(" : "broadcast(", absl::StrJoin(texts, ", "), ")");
  return Polynomial::Make(Atom{kind, std::move(text), bounds, std::move(operands)});
}

// Recursive descent over + - * // and brackets.
class FormulaReader {
 public:
  FormulaReader(std::string_view text, absl::FunctionRef<Dim(std::string_view)> value_of)
      : rest_(text), value_of_(value_of) {}

  Dim ReadAll() {
    const Dim result = Sum();
    return absl::StripAsciiWhitespace(rest_).empty() ? result : Dim();
  }

 private:
  bool Take(std::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, token);
  }

  Dim Sum() {
    Dim result = Factors();
    for (bool plus = false; (plus = Take("+")) || Take("-");) {
      result = plus ? result + Factors() : result - Factors();
    }
    return result;
  }

  Dim Factors() {
    Dim result = Primary();
    for (bool times = false; (times = Take("*")) || Take("//");) {
      result = times ? result * Primary() : FloorDiv(result, Primary());
    }
    return result;
  }

  Dim Primary() {
    if (Take("(")) {
      const Dim inner = Sum();
      return Take(")") ? inner : Dim();
    }
    const auto end =
        std::ranges::find_if(rest_, [](char c) { return !absl::ascii_isalnum(c) && c != '_'; });
    const std::string_view word(rest_.begin(), end);
    rest_.remove_prefix(word.size());
    if (int64_t number = 0; absl::SimpleAtoi(word, &number)) return number;
    return word.empty() ? Dim() : value_of_(word);
  }

  std::string_view rest_;
  absl::FunctionRef<Dim(std::string_view)> value_of_;
};

}  // namespace

bool Dim::IsAtLeast(const Dim& other) const {
  if (is_constant() && other.is_constant()) return constant_ >= other.constant_;
  if (!known_ || !other.known_) return false;
  if (*this == other || Polynomial::BoundsOf(*this).low > Polynomial::BoundsOf(other).high)
    return true;
  return IsNonNegative(*this - other, 3);
}

Dim FloorDiv(const Dim& a, const Dim& b) {
  if (!a.known_ || !b.known_ || b == 0) return {};
  if (const Dim exact = ExactDiv(a, b); exact.known_) return exact;
  if (b.is_constant() && b.constant_ < 0) return FloorDiv(a * -1, b * -1);
  if (!b.is_constant()) return MakeFloorDiv(a, b);
  return a.is_constant() ? FloorQuotient(a.constant_, b.constant_)
                         : FloorDivByConstant(a, b.constant_);
}

Dim Min(const Dim& a, const Dim& b) {
  if (a.IsAtLeast(b)) return b;
  if (b.IsAtLeast(a)) return a;
  const Dim difference = a - b;
  if (!difference.known_) return {};
  // What both have in common comes out: min(n - 1, 0) = min(n, 1) - 1.
  std::vector<Term> terms = Polynomial::TermsOf(difference);
  std::erase_if(terms, [](const Term& term) { return term.coefficient < 0; });
  const Dim left = Polynomial::Make(std::move(terms));
  const Dim right = left - difference;
  return right.known_ ? a - left + MakeChoice(Kind::kMin, {left, right}) : Dim();
}

Dim Max(const Dim& a, const Dim& b) {
  if (a.IsAtLeast(b)) return a;
  return b.IsAtLeast(a) ? b : a + b - Min(a, b);
}

Dim Broadcast(const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  if (a.is_constant() || b.is_constant()) return a.is_constant() ? a : b;
  if (!a.known_ || !b.known_) return {};
  std::vector<Dim> all;
  for (const Dim& dim : {a, b}) {
    const Atom* atom = Polynomial::AtomOf(dim);
    for (const Dim& operand :
         atom && atom->kind == Kind::kBroadcast ? atom->operands : std::vector{dim}) {
      if (std::ranges::count(all, operand) == 0) all.push_back(operand);
    }
  }
  // The first n rows of a table, against n: too short a table does not broadcast.
  std::vector<Dim> kept;
  std::ranges::copy_if(all, std::back_inserter(kept), [&](const Dim& dim) {
    const Atom* atom = Polynomial::AtomOf(dim);
    if (!atom || atom->kind != Kind::kMin) return true;
    const auto n = std::ranges::find_first_of(atom->operands, all);
    // But an empty one does, against 1.
    return n == atom->operands.end() || std::ranges::any_of(atom->operands, [&](const Dim& rows) {
             return rows != *n && !rows.IsAtLeast(1);
           });
  });
  return kept.size() == 1 ? kept[0] : MakeChoice(Kind::kBroadcast, std::move(kept));
}

Dim Dim::Substitute(absl::FunctionRef<Dim(const Dim&)> value_of) const {
  if (!sum_) return *this;
  if (symbol()) return value_of(*this);
  Dim sum = 0;
  for (const Term& term : sum_->terms) {
    Dim product = term.coefficient;
    for (const auto& atom : term.atoms) {
      if (atom->kind == Kind::kSymbol) {
        product = product * value_of(FromTerm({1, {atom}}));
        continue;
      }
      Dim result = atom->operands[0].Substitute(value_of);
      for (const Dim& operand : std::span(atom->operands).subspan(1)) {
        const Dim next = operand.Substitute(value_of);
        if (atom->kind == Kind::kFloorDiv) result = FloorDiv(result, next);
        if (atom->kind == Kind::kMin) result = Min(result, next);
        if (atom->kind == Kind::kBroadcast) result = Broadcast(result, next);
      }
      product = product * result;
    }
    sum = sum + product;
  }
  return sum;
}

std::vector<Dim> Dim::Symbols() const {
  std::vector<Dim> symbols;
  Substitute([&](const Dim& symbol) {
    if (std::ranges::count(symbols, symbol) == 0) symbols.push_back(symbol);
    return Dim();
  });
  return symbols;
}

Dim ParseDimFormula(std::string_view text, absl::FunctionRef<Dim(std::string_view)> value_of) {
  constexpr size_t kLongestFormula = 256;
  return text.size() > kLongestFormula ? Dim() : FormulaReader(text, value_of).ReadAll();
}

}  // namespace onnxedit
