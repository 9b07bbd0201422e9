// Matching arithmetic that exporters spell out.
#ifndef ONNXEDIT_SIMPLIFY_OPERANDS_H_
#define ONNXEDIT_SIMPLIFY_OPERANDS_H_

#include <utility>

#include "onnxedit/simplify.h"

namespace onnxedit {

// Of a binary op; null if `value` is not exactly one of its inputs.
const Value* OtherOperand(const Node& node, const Value* value);

// The operand beside a constant scalar that does not add axes, and that scalar. For Div, Pow and
// Sub it must come second. Null if there is none.
std::pair<const Value*, Number> WithScalar(RuleContext& context, const Node& node);

// These take null, and give null unless they match. The operand beside the scalar `number`:
const Value* Without(RuleContext& context, const Node* node, Number number);
// The operand that a Mul or Div scales by `factor`:
const Value* Unscaled(RuleContext& context, const Node* node, Number factor);
// The node that ends `a * b * factor`, in any order, where nothing else reads `a` or the steps:
const Node* ProductWith(RuleContext& context, const Value* a, const Value* b, Number factor);

// Equal to the precision of `type`.
bool IsNear(Number value, Number wanted, ElementType type);

// The types in which runtimes have the fused ops, at no less precision.
bool IsFusableFloat(RuleContext& context, const Value* value);

}  // namespace onnxedit

#endif  // ONNXEDIT_SIMPLIFY_OPERANDS_H_
