// The normal form behind Dim: a sum of products of atoms.
#ifndef ONNXEDIT_SHAPE_POLYNOMIAL_H_
#define ONNXEDIT_SHAPE_POLYNOMIAL_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "onnxedit/dim.h"

namespace onnxedit {

// Bounds on a value. Doubles, since products pass int64; they are only compared with small numbers.
struct Bounds {
  double low;
  double high;
};

// What sums and products cannot take apart.
struct Atom {
  enum class Kind : uint8_t { kSymbol, kFloorDiv, kMin, kBroadcast };

  Kind kind;
  std::string text;  // Unambiguous, so it is the identity too.
  Bounds bounds;
  std::vector<Dim> operands = {};
  std::string name = {};  // Of a symbol.
  Dim::Origin origin = Dim::Origin::kNamed;
};

struct Term {
  int64_t coefficient;
  absl::InlinedVector<std::shared_ptr<const Atom>, 2> atoms;  // Sorted; none for the constant.
};

struct Polynomial {
  // Sorts the terms and merges like ones.
  static Dim Make(std::vector<Term> terms);
  static Dim Make(Atom atom);
  static std::vector<Term> TermsOf(const Dim& dim);
  static Bounds BoundsOf(const Dim& dim);
  // Null unless `dim` is one atom alone.
  static const Atom* AtomOf(const Dim& dim);
  // As an operand within another expression.
  static std::string TextOf(const Dim& dim);

  std::vector<Term> terms;
  std::string text;
  Bounds bounds{0, 0};
  Dim::Origin origin = Dim::Origin::kNamed;
};

}  // namespace onnxedit

#endif  // ONNXEDIT_SHAPE_POLYNOMIAL_H_
