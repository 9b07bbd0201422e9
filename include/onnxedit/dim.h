#ifndef ONNXEDIT_DIM_H_
#define ONNXEDIT_DIM_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"

namespace onnxedit {

// An integer expression over sizes that are known only at run time: sums and products of symbols,
// floor division, min and max. It is kept in a normal form, so that equal sizes mostly compare
// equal, and sizes that compare equal are. Symbols lie between 0 and 2^40.
//
// The default Dim is unknown, and so is any result of it, of overflow, or too long to be of use.
class Dim {
 public:
  // Where a symbol comes from.
  enum class Origin : uint8_t {
    kNamed,    // A dim_param of an input.
    kUnnamed,  // A dim that an input leaves open.
    kOpaque,   // A size that depends on data, or on an unknown op.
  };

  Dim() = default;
  Dim(int64_t value) : constant_(value), known_(true) {}  // NOLINT(*-explicit-constructor)
  // Symbols are the same if their names and origins are.
  static Dim Symbol(std::string_view name, Origin origin = Origin::kNamed);

  bool is_known() const { return known_; }
  bool is_constant() const { return known_ && sum_ == nullptr; }
  std::optional<int64_t> constant() const {
    return is_constant() ? std::optional(constant_) : std::nullopt;
  }
  // Its name, if this is one symbol alone.
  const std::string* symbol() const;
  // The least certain origin of its symbols: kNamed for a constant, kOpaque if unknown.
  Origin origin() const;
  bool is_opaque() const { return origin() == Origin::kOpaque; }
  // Each once.
  std::vector<Dim> Symbols() const;

  // True only if it is so for all values of the symbols.
  bool IsAtLeast(const Dim& other) const;

  // `value_of` is called with each symbol; it returns the symbol itself to keep it.
  Dim Substitute(absl::FunctionRef<Dim(const Dim& symbol)> value_of) const;

  // "3", "batch", "12*batch + 1", "floor((height + 1)/2)"; "?" if unknown.
  std::string ToString() const;

  // Unknown dims equal nothing.
  friend bool operator==(const Dim& a, const Dim& b);
  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b) { return a + (b * -1); }
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim FloorDiv(const Dim& a, const Dim& b);
  // Unknown unless `b` is a factor of `a` as a polynomial.
  friend Dim ExactDiv(const Dim& a, const Dim& b);
  friend Dim Min(const Dim& a, const Dim& b);
  // The size that two sizes broadcast to, given that they do.
  friend Dim Broadcast(const Dim& a, const Dim& b);

 private:
  friend struct Polynomial;
  std::shared_ptr<const struct Polynomial> sum_;
  int64_t constant_ = 0;
  bool known_ = false;
};

Dim FloorDiv(const Dim& a, const Dim& b);
Dim ExactDiv(const Dim& a, const Dim& b);
Dim Min(const Dim& a, const Dim& b);
Dim Broadcast(const Dim& a, const Dim& b);
Dim Max(const Dim& a, const Dim& b);
inline Dim CeilDiv(const Dim& a, const Dim& b) { return FloorDiv(a + b - 1, b); }
Dim Product(std::span<const Dim> dims);

// Reads a dim_param that spells arithmetic, such as "past + sequence" or "2*n - 1", with
// `value_of` for each name. Unknown if it is anything else.
Dim ParseDimFormula(std::string_view text, absl::FunctionRef<Dim(std::string_view name)> value_of);

}  // namespace onnxedit

#endif  // ONNXEDIT_DIM_H_
