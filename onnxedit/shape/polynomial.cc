// Dim's normal form, with its sums and products.
#include "onnxedit/shape/polynomial.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace onnxedit {
namespace {

// Ends the growth of expressions that nothing simplifies.
constexpr size_t kLongestText = 600;
constexpr double kLargestSymbol = 0x1p40;

const std::string& TextOfAtom(const std::shared_ptr<const Atom>& atom) { return atom->text; }

// Higher degrees first, and so the constant last.
bool ComesBefore(const Term& a, const Term& b) {
  if (a.atoms.size() != b.atoms.size()) return a.atoms.size() > b.atoms.size();
  return std::ranges::lexicographical_compare(a.atoms, b.atoms, {}, TextOfAtom, TextOfAtom);
}

Bounds Times(Bounds a, Bounds b) {
  const auto [low, high] =
      std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return {low, high};
}

void Describe(const Term& term, Polynomial& sum) {
  const int64_t size = std::abs(term.coefficient);
  if (!sum.text.empty()) sum.text += term.coefficient < 0 ? " - " : " + ";
  if (sum.text.empty() && term.coefficient < 0) sum.text = "-";
  bool first = size == 1 && !term.atoms.empty();
  if (!first) absl::StrAppend(&sum.text, size);
  Bounds bounds{static_cast<double>(term.coefficient), static_cast<double>(term.coefficient)};
  for (const auto& atom : term.atoms) {
    absl::StrAppend(&sum.text, std::exchange(first, false) ? "" : "*", atom->text);
    bounds = Times(bounds, atom->bounds);
    sum.origin = std::max(sum.origin, atom->origin);
  }
  sum.bounds = {sum.bounds.low + bounds.low, sum.bounds.high + bounds.high};
}

bool IsIdentifier(std::string_view name) {
  return !name.empty() && !absl::ascii_isdigit(name[0]) &&
         std::ranges::all_of(name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

}  // namespace

Dim Polynomial::Make(std::vector<Term> terms) {
  std::ranges::sort(terms, ComesBefore);
  auto sum = std::make_shared<Polynomial>();
  for (Term& term : terms) {
    if (sum->terms.empty() || ComesBefore(sum->terms.back(), term)) {
      sum->terms.push_back(std::move(term));
    } else if (int64_t& total = sum->terms.back().coefficient;
               __builtin_add_overflow(total, term.coefficient, &total)) {
      return {};
    }
  }
  std::erase_if(sum->terms, [](const Term& term) { return term.coefficient == 0; });
  if (sum->terms.empty()) return 0;
  if (sum->terms[0].atoms.empty()) return sum->terms[0].coefficient;
  for (const Term& term : sum->terms) {
    if (term.coefficient == std::numeric_limits<int64_t>::min()) return {};
    Describe(term, *sum);
  }
  const bool is_symbol = sum->terms[0].atoms[0]->kind == Atom::Kind::kSymbol &&
                         sum->text == sum->terms[0].atoms[0]->text;
  if (sum->text.size() > kLongestText && !is_symbol) return {};
  if (!std::isfinite(sum->bounds.low) || !std::isfinite(sum->bounds.high)) return {};
  Dim dim = 0;
  dim.sum_ = std::move(sum);
  return dim;
}

Dim Polynomial::Make(Atom atom) {
  for (const Dim& operand : atom.operands) atom.origin = std::max(atom.origin, operand.origin());
  return Make(std::vector<Term>{{1, {std::make_shared<const Atom>(std::move(atom))}}});
}

std::vector<Term> Polynomial::TermsOf(const Dim& dim) {
  if (dim.sum_) return dim.sum_->terms;
  return dim.constant_ == 0 ? std::vector<Term>() : std::vector<Term>{{dim.constant_, {}}};
}

Bounds Polynomial::BoundsOf(const Dim& dim) {
  const auto value = static_cast<double>(dim.constant_);
  return dim.sum_ ? dim.sum_->bounds : Bounds{value, value};
}

const Atom* Polynomial::AtomOf(const Dim& dim) {
  if (!dim.sum_ || dim.sum_->terms.size() != 1) return nullptr;
  const Term& term = dim.sum_->terms[0];
  return term.coefficient == 1 && term.atoms.size() == 1 ? term.atoms[0].get() : nullptr;
}

std::string Polynomial::TextOf(const Dim& dim) {
  return dim.sum_ ? dim.sum_->text : absl::StrCat(dim.constant_);
}

Dim Dim::Symbol(std::string_view name, Origin origin) {
  std::string text =
      IsIdentifier(name) ? std::string(name) : absl::StrCat("'", absl::Utf8SafeCEscape(name), "'");
  if (origin != Origin::kNamed) text.insert(0, origin == Origin::kOpaque ? "??" : "?");
  return Polynomial::Make(Atom{.kind = Atom::Kind::kSymbol,
                               .text = std::move(text),
                               .bounds = {0, kLargestSymbol},
                               .name = std::string(name),
                               .origin = origin});
}

const std::string* Dim::symbol() const {
  const Atom* atom = Polynomial::AtomOf(*this);
  return atom && atom->kind == Atom::Kind::kSymbol ? &atom->name : nullptr;
}

Dim::Origin Dim::origin() const {
  if (!known_) return Origin::kOpaque;
  return sum_ ? sum_->origin : Origin::kNamed;
}

std::string Dim::ToString() const {
  if (!known_) return "?";
  return symbol() && origin() == Origin::kNamed ? *symbol() : Polynomial::TextOf(*this);
}

bool operator==(const Dim& a, const Dim& b) {
  if (!a.known_ || !b.known_) return false;
  if (!a.sum_ || !b.sum_) return a.sum_ == b.sum_ && a.constant_ == b.constant_;
  return a.sum_ == b.sum_ || a.sum_->text == b.sum_->text;
}

Dim operator+(const Dim& a, const Dim& b) {
  if (!a.known_ || !b.known_) return {};
  if (int64_t sum = 0; !a.sum_ && !b.sum_) {
    return __builtin_add_overflow(a.constant_, b.constant_, &sum) ? Dim() : sum;
  }
  if (a == 0 || b == 0) return a == 0 ? b : a;
  std::vector<Term> terms = Polynomial::TermsOf(a);
  for (Term& term : Polynomial::TermsOf(b)) terms.push_back(std::move(term));
  return Polynomial::Make(std::move(terms));
}

Dim operator*(const Dim& a, const Dim& b) {
  if (!a.known_ || !b.known_) return {};
  if (int64_t product = 0; !a.sum_ && !b.sum_) {
    return __builtin_mul_overflow(a.constant_, b.constant_, &product) ? Dim() : product;
  }
  if (a == 1 || b == 1) return a == 1 ? b : a;
  std::vector<Term> terms;
  const std::vector<Term> right_terms = Polynomial::TermsOf(b);
  for (const Term& left : Polynomial::TermsOf(a)) {
    for (const Term& right : right_terms) {
      Term& term = terms.emplace_back();
      if (__builtin_mul_overflow(left.coefficient, right.coefficient, &term.coefficient)) return {};
      std::ranges::merge(left.atoms, right.atoms, std::back_inserter(term.atoms), {}, TextOfAtom,
                         TextOfAtom);
    }
  }
  return Polynomial::Make(std::move(terms));
}

// Long division by the leading term.
Dim ExactDiv(const Dim& a, const Dim& b) {
  if (!a.known_ || !b.known_ || b == 0) return {};
  if (a == b) return 1;
  if (b == 1 || b == -1) return a * b;
  if (!a.sum_ && !b.sum_) return a.constant_ % b.constant_ == 0 ? a.constant_ / b.constant_ : Dim();
  const Term divisor = Polynomial::TermsOf(b)[0];
  Dim quotient = 0;
  for (Dim rest = a; rest != 0;) {
    if (!rest.known_) return {};
    const Term lead = Polynomial::TermsOf(rest)[0];
    const Dim coefficient = ExactDiv(lead.coefficient, divisor.coefficient);
    if (!coefficient.known_ ||
        !std::ranges::includes(lead.atoms, divisor.atoms, {}, TextOfAtom, TextOfAtom)) {
      return {};
    }
    Term part{coefficient.constant_, {}};
    std::ranges::set_difference(lead.atoms, divisor.atoms, std::back_inserter(part.atoms), {},
                                TextOfAtom, TextOfAtom);
    const Dim step = Polynomial::Make(std::vector{std::move(part)});
    quotient = quotient + step;
    rest = rest - step * b;
  }
  return quotient;
}

Dim Product(std::span<const Dim> dims) {
  // The constants first, since each symbolic product allocates.
  Dim product = 1;
  for (const bool constants : {true, false}) {
    for (const Dim& dim : dims) {
      if (dim.is_constant() == constants) product = product * dim;
    }
  }
  return product;
}

}  // namespace onnxedit
