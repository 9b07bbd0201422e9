// Checks that the dims of a node's inputs fit each other.
#ifndef ONNXEDIT_SHAPE_OPERAND_FIT_H_
#define ONNXEDIT_SHAPE_OPERAND_FIT_H_

#include <initializer_list>
#include <optional>
#include <string_view>

#include "onnxedit/shape/op_context.h"

namespace onnxedit {

// Matches inputs against patterns, and fails the node if one cannot match.
//
//   [n,c,_]     Rank 3. A name stands for the same size wherever it occurs, and _ for any size.
//   [d,4*h]     Formulas take names that are bound already, and integer attributes.
//   [n,...]     Any number of axes, the same wherever ... occurs. With * they are free.
//   one         One element, at any rank.
//   one|[c]     Either. An empty pattern takes anything.
class OperandFit {
 public:
  explicit OperandFit(OpContext& op) : op_(op) {}

  void Bind(std::string_view name, const Dim& size) { sizes_.insert_or_assign(name, size); }
  // Unknown unless bound, or an integer attribute.
  Dim operator[](std::string_view name) const;

  // These pass over inputs that are omitted or of unknown rank.
  void Require(size_t slot, std::string_view pattern);
  // One pattern for each input, from the first.
  void Require(std::initializer_list<std::string_view> patterns);
  void RequireDims(size_t slot, const Shape& wanted);

 private:
  // The dims that one alternative asks of `dims`; nothing if the rank is wrong.
  std::optional<Shape> Wanted(std::string_view alternative, const Shape& dims) const;
  void BindNames(std::string_view alternative, const Shape& dims);
  void Fail(size_t slot, std::string_view wanted);

  OpContext& op_;
  absl::flat_hash_map<std::string_view, Dim> sizes_;
  std::optional<Shape> shared_axes_;
};

// "[n,3,?]"
std::string FormatShape(const Shape& dims);

}  // namespace onnxedit

#endif  // ONNXEDIT_SHAPE_OPERAND_FIT_H_
