// Contents through the arithmetic that exporters do on sizes. Anything that could round or wrap
// differently in a runtime is left unknown.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "onnxedit/shape/contents.h"
#include "onnxedit/shape/polynomial.h"
#include "onnxedit/tensor/number.h"

namespace onnxedit {
namespace {

using Proto = onnx::TensorProto;

// The number as `type` holds it.
Element Stored(Number number, ElementType type) {
  std::array<char, 8> bytes{};
  if (!StoreNumber(type, number, bytes.data(), 0).ok()) return {};
  return ElementFromNumber(LoadNumber(type, bytes.data(), 0));
}

// Sizes are taken to fit 31 bits. A formula with a large factor, or a high power, may still wrap.
bool MayWrap(const Dim& formula, ElementType type) {
  const int64_t largest = int64_t{1} << (BitsOf(type) / 2);
  return std::ranges::any_of(Polynomial::TermsOf(formula), [&](const Term& term) {
    const bool has_cube = std::ranges::any_of(term.atoms, [&](const auto& atom) {
      return std::ranges::count(term.atoms, atom->text, &Atom::text) > 2;
    });
    return has_cube || term.coefficient > largest || term.coefficient < -largest;
  });
}

Element InType(const OpContext& c, Element element) {
  const ElementType type = c.outputs[0].element_type;
  if (!element.value.is_known() || (type == Proto::INT64 && element.value.is_constant()))
    return element;
  if (const std::optional<Number> number = NumberFromElement(element)) {
    // ONNX Runtime goes to a 16-bit float through float32, and so rounds twice.
    const bool rounds_twice =
        IsFloat(type) && BitsOf(type) < 32 && static_cast<float>(*number) != *number;
    return rounds_twice ? Element() : Stored(*number, type);
  }
  if (BitsOf(type) < 32 || element.denominator > (1 << 20)) return {};
  // A float32 rounds a size past 2^24, such as the samples of a quarter of an hour of sound.
  if (IsFloat(type) ? c.must_prove() : MayWrap(element.value, type)) return {};
  if (KindOf(type) == ElementKind::kUnsigned && !element.IsNonNegative()) return {};
  if (const Dim whole = ExactDiv(element.value, element.denominator); whole.is_known()) {
    return {whole, 1, element.is_size};
  }
  return element;
}

// A float that takes part in symbolic arithmetic must be exact, and stay so.
bool IsExact(const Element& element) {
  const std::optional<int64_t> number = element.value.constant();
  return std::has_single_bit(static_cast<uint64_t>(element.denominator)) &&
         element.denominator <= 1024 && (!number || (*number >= -65536 && *number <= 65536));
}

Element Truth(bool is_true, bool is_false) {
  return is_true || is_false ? Element{is_true ? 1 : 0} : Element();
}

Element Compare(std::string_view op, const Element& a, const Element& b) {
  const Dim x = a.value * b.denominator;
  const Dim y = b.value * a.denominator;
  const auto above = [](const Element& big, const Dim& p, const Dim& q) {
    return (big.is_size && Dim(-1).IsAtLeast(q)) || p.IsAtLeast(q + 1);
  };
  const bool greater = above(a, x, y);
  const bool less = above(b, y, x);
  if (op == "Equal") return Truth(x == y, greater || less);
  if (op == "Greater") return Truth(greater, less || y.IsAtLeast(x));
  if (op == "Less") return Truth(less, greater || x.IsAtLeast(y));
  if (op == "GreaterOrEqual") return Truth(greater || x.IsAtLeast(y), less);
  return op == "LessOrEqual" ? Truth(less || y.IsAtLeast(x), greater) : Element();
}

Dim TruncatingDiv(const Element& a, const Element& b) {
  if (a.IsNonNegative() && b.IsNonNegative()) return FloorDiv(a.value, b.value);
  if (const Dim exact = ExactDiv(a.value, b.value); exact.is_known()) return exact;
  const std::optional<int64_t> x = a.value.constant();
  const std::optional<int64_t> y = b.value.constant();
  return x && y && *y != 0 && *y != -1 ? *x / *y : Dim();
}

Element CombineIntegers(const OpContext& c, const Element& a, const Element& b) {
  const std::string& op = c.op();
  const Dim& x = a.value;
  const Dim& y = b.value;
  const bool is_size = (a.is_size || b.is_size) && a.IsNonNegative() && b.IsNonNegative();
  if (op == "Add" || op == "Sum" || op == "ReduceSum") return {x + y, 1, is_size};
  if (op == "Sub") return {x - y};
  if (op == "Mul" || op == "ReduceProd") return {x * y, 1, is_size};
  if (op == "Div") return {TruncatingDiv(a, b), 1, is_size};
  if (op == "Mod") {
    // With fmod, ONNX Runtime computes in double.
    const auto is_huge = [](const Dim& n) {
      return n.is_constant() && std::abs(static_cast<double>(*n.constant())) >= 0x1p53;
    };
    if (c.Int("fmod", 0) != 0 && (is_huge(x) || is_huge(y))) return {};
    return {x - (c.Int("fmod", 0) != 0 ? TruncatingDiv(a, b) : FloorDiv(x, y)) * y, 1,
            b.IsNonNegative() && is_size};
  }
  if (op == "Min" || op == "ReduceMin") return {Min(x, y), 1, is_size};
  if (op == "Max" || op == "ReduceMax") return {Max(x, y), 1, a.is_size || b.is_size};
  if (op == "And") return Truth(x == 1 && y == 1, x == 0 || y == 0);
  if (op == "Or") return Truth(x == 1 || y == 1, x == 0 && y == 0);
  if (op == "Pow" && y == 2 && Dim(1 << 26).IsAtLeast(x) && a.IsNonNegative()) return {x * x};
  return {};
}

Element CombineFloats(const OpContext& c, const Element& a, const Element& b, ElementType type) {
  const std::string& op = c.op();
  const std::optional<Number> x = NumberFromElement(a);
  const std::optional<Number> y = NumberFromElement(b);
  // Runtimes may do 16-bit arithmetic in float, and round only at the end.
  if (BitsOf(type) < 32) return {};
  if (x && y) {
    const auto p = static_cast<double>(*x);
    const auto q = static_cast<double>(*y);
    if (op == "Add") return Stored(p + q, type);
    if (op == "Sub") return Stored(p - q, type);
    if (op == "Mul") return Stored(p * q, type);
    if (op == "Div" && q != 0) return Stored(p / q, type);
    if (op.ends_with("Min") || op.ends_with("Max")) return (p < q) == op.ends_with("Min") ? a : b;
    return {};
  }
  if (!IsExact(a) || !IsExact(b)) return {};
  const bool is_size = a.IsNonNegative() && b.IsNonNegative();
  const int64_t both = a.denominator * b.denominator;
  if (op == "Add") return {a.value * b.denominator + b.value * a.denominator, both, is_size};
  if (op == "Sub") return {a.value * b.denominator - b.value * a.denominator, both};
  if (op == "Mul") return {a.value * b.value, both, is_size};
  // The quotient may be inexact, but it rounds to the right integer.
  const int64_t divisor = b.value.constant().value_or(0);
  if (op == "Div" && divisor > 0)
    return {a.value * b.denominator, a.denominator * divisor, is_size};
  return {};
}

Element Combine(const OpContext& c, const Element& a, const Element& b) {
  const ElementType type = c.outputs[0].element_type;
  if (!IsFloat(type) && (a.denominator != 1 || b.denominator != 1)) return {};
  return InType(c, IsFloat(type) ? CombineFloats(c, a, b, type) : CombineIntegers(c, a, b));
}

void Arithmetic(OpContext& c) {
  if (c.attribute("axis")) return;  // The broadcasting of opsets before 7.
  Generate(c, [&](const Dims& at) {
    Element result = ElementAt(c, 0, at);
    for (size_t slot = 1; slot < c.inputs.size(); ++slot) {
      result = Combine(c, result, ElementAt(c, slot, at));
    }
    return result;
  });
}

void Comparison(OpContext& c) {
  if (c.attribute("axis")) return;
  Generate(
      c, [&](const Dims& at) { return Compare(c.op(), ElementAt(c, 0, at), ElementAt(c, 1, at)); });
}

void ReduceAll(OpContext& c) {
  const Elements* in = c.contents(0);
  if (!in || in->empty() || Product(*c.outputs[0].dims) != 1) return;
  Generate(c, [&](const Dims&) {
    return std::accumulate(in->begin() + 1, in->end(), in->front(),
                           [&](const Element& a, const Element& b) { return Combine(c, a, b); });
  });
}

Element Transform(const OpContext& c, const Element& in) {
  const std::string& op = c.op();
  const ElementType type = c.outputs[0].element_type;
  const Element negated = {in.value * -1, in.denominator};
  if (op == "Not") return Truth(in.value == 0, in.value == 1);
  if (op == "Neg") return IsFloat(type) && in.value == 0 ? Element() : negated;
  if (op == "Abs") return in.IsNonNegative() ? in : negated.IsNonNegative() ? negated : Element();
  if (op == "Floor") return {FloorDiv(in.value, in.denominator), 1, in.is_size};
  if (op == "Ceil")
    return in.IsNonNegative() ? Element{CeilDiv(in.value, in.denominator), 1, in.is_size}
                              : Element();
  if (op == "Sqrt") {
    const std::optional<Number> number = NumberFromElement(in);
    return number && type == Proto::FLOAT ? Stored(std::sqrt(static_cast<float>(*number)), type)
                                          : Element();
  }
  // A Cast.
  if (type == Proto::BOOL)
    return Truth(in.value.IsAtLeast(1) || negated.value.IsAtLeast(1), in.value == 0);
  if (IsFloat(type) || in.denominator == 1) return in;
  return {TruncatingDiv(in, {in.denominator}), 1, in.is_size};
}

void Unary(OpContext& c) {
  if (!c.contents(0)) return;
  Generate(c, [&](const Dims& at) { return InType(c, Transform(c, ElementAt(c, 0, at))); });
}

void Range(OpContext& c) {
  if (!IsInteger(c.outputs[0].element_type)) return;
  Generate(c, [&](const Dims& at) {
    return Element{ElementAt(c, 0, {0}).value + ElementAt(c, 2, {0}).value * at[0]};
  });
}

}  // namespace

void AddContentsArithmetic(RuleTable& rules) {
  for (const char* op :
       {"Add", "And", "Div", "Max", "Min", "Mod", "Mul", "Or", "Pow", "Sub", "Sum"}) {
    rules[op] = Arithmetic;
  }
  const auto compares = [](const OpFacts& op) { return op.Has(kCompares); };
  for (const std::string_view op : StandardOpsWhere(compares)) rules[op] = Comparison;
  for (const char* op : {"ReduceMax", "ReduceMin", "ReduceProd", "ReduceSum"})
    rules[op] = ReduceAll;
  for (const char* op : {"Abs", "Cast", "CastLike", "Ceil", "Floor", "Neg", "Not", "Sqrt"}) {
    rules[op] = Unary;
  }
  rules["Range"] = Range;
}

}  // namespace onnxedit
