#include "onnxedit/edit/repair/targets.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/model/attributes.h"
#include "onnxedit/shape/polynomial.h"

namespace onnxedit {
namespace {

class TargetBuilder {
 public:
  TargetBuilder(Transaction& edit, const Growth& growth, const Node& reader)
      : edit_(edit), growth_(growth), scope_(reader.graph()), stem_(reader.name() + "_target") {}

  absl::StatusOr<const Value*> Constant(const Dims& numbers) {
    return edit_.AddConstant(scope_, edit_.UniqueName(stem_), Tensor::Vector(numbers));
  }

  absl::StatusOr<const Value*> Op(std::string_view op, std::vector<const Value*> inputs,
                                  std::vector<onnx::AttributeProto> attributes = {}) {
    if (std::ranges::count(inputs, nullptr) > 0) return nullptr;
    return edit_.AddOp(scope_, op, inputs, stem_, attributes);
  }

  // A vector of one element: a dim of some value, or sums and products of such.
  absl::StatusOr<const Value*> Entry(const Dim& size) {
    if (const std::optional<int64_t> number = size.constant()) return Constant({*number});
    if (const std::optional<Growth::Source> source = growth_.SourceOf(size, scope_)) {
      ABSL_ASSIGN_OR_RETURN(const Value* shape, Op("Shape", {source->value}));
      ABSL_ASSIGN_OR_RETURN(const Value* index, Constant({static_cast<int64_t>(source->axis)}));
      return Op("Gather", {shape, index});
    }
    if (!size.is_known()) return nullptr;
    std::vector<Term> terms = Polynomial::TermsOf(size);
    if (terms.size() > 1) {
      const Dim first = Polynomial::Make(std::vector{terms[0]});
      return Combine("Add", first, size - first);
    }
    if (const Atom* atom = Polynomial::AtomOf(size)) {
      if (atom->kind != Atom::Kind::kFloorDiv || !atom->operands[0].IsAtLeast(0)) return nullptr;
      return Combine("Div", atom->operands[0], atom->operands[1]);
    }
    const Dim factor = Polynomial::Make(std::vector<Term>{{1, {terms[0].atoms[0]}}});
    return Combine("Mul", factor, ExactDiv(size, factor));
  }

 private:
  absl::StatusOr<const Value*> Combine(std::string_view op, const Dim& a, const Dim& b) {
    ABSL_ASSIGN_OR_RETURN(const Value* left, Entry(a));
    ABSL_ASSIGN_OR_RETURN(const Value* right, Entry(b));
    return Op(op, {left, right});
  }

  Transaction& edit_;
  const Growth& growth_;
  const Graph& scope_;
  std::string stem_;
};

}  // namespace

std::string FormatDims(const Shape& dims) {
  const auto format = [](std::string* out, const Dim& dim) {
    *out += dim.origin() == Dim::Origin::kNamed ? Escape(dim.ToString()) : "?";
  };
  return absl::StrCat("[", absl::StrJoin(dims, ",", format), "]");
}

absl::StatusOr<const Value*> MakeTarget(Transaction& edit, const Growth& growth, const Node& reader,
                                        const Shape& entries) {
  TargetBuilder builder(edit, growth, reader);
  std::vector<const Value*> parts;
  for (auto next = entries.begin(); next != entries.end();) {
    Dims numbers;
    for (; next != entries.end() && next->is_constant(); ++next)
      numbers.push_back(next->constant().value_or(0));
    ABSL_ASSIGN_OR_RETURN(parts.emplace_back(),
                          numbers.empty() ? builder.Entry(*next++) : builder.Constant(numbers));
  }
  return parts.size() == 1 ? parts[0] : builder.Op("Concat", parts, {IntAttribute("axis", 0)});
}

absl::StatusOr<bool> SetTarget(Transaction& edit, const Growth& growth, const Node& node, int slot,
                               const Shape& entries) {
  const Value* old = node.input(slot);
  Shape old_entries;
  if (const auto contents = old ? growth.inference().Now(*old).contents : nullptr) {
    for (const Element& element : *contents) old_entries.push_back(element.value);
  }
  const std::optional<Dims> numbers = ValueShape{.dims = entries}.static_dims();
  if (old == nullptr) {
    // Before opset 5, a Reshape's target is an attribute.
    if (!numbers) return false;
    ABSL_RETURN_IF_ERROR(edit.SetAttribute(node, IntsAttribute("shape", *numbers)));
  } else if (numbers && edit.model().IsFixed(*old) && old->uses().size() == 1 &&
             !old->is_output()) {
    ABSL_RETURN_IF_ERROR(edit.SetConstant(*old, Tensor::Vector(*numbers)));
    growth.inference().Update(*old);
  } else {
    ABSL_ASSIGN_OR_RETURN(const Value* target, MakeTarget(edit, growth, node, entries));
    if (target == nullptr) return false;
    ABSL_RETURN_IF_ERROR(edit.SetInput(node, slot, target));
    edit.RemoveUnused({&old, 1});
  }
  edit.Report({absl::StrCat(node.op_type(), " target"), node.name(), FormatDims(old_entries),
               FormatDims(entries)});
  return true;
}

}  // namespace onnxedit
