#include "onnxedit/simplify/operands.h"

#include <cmath>

#include "onnxedit/ops/op_facts.h"

namespace onnxedit {

const Value* OtherOperand(const Node& node, const Value* value) {
  if ((node.input(0) == value) == (node.input(1) == value)) return nullptr;
  return node.input(node.input(0) == value ? 1 : 0);
}

std::pair<const Value*, Number> WithScalar(RuleContext& context, const Node& node) {
  for (const int slot : {0, 1}) {
    if (slot == 1 && !IsOneOf(node, {"Add", "Mul"})) break;
    const Value* operand = node.input(slot);
    const Value* constant = node.input(1 - slot);
    const std::optional<Number> number = context.Scalar(constant);
    const size_t rank = context.dims(operand) ? context.dims(operand)->size() : 0;
    if (number && context.dims(constant)->size() <= rank) return {operand, *number};
  }
  return {nullptr, 0};
}

const Value* Without(RuleContext& context, const Node* node, Number number) {
  if (node == nullptr) return nullptr;
  const auto [operand, found] = WithScalar(context, *node);
  return found == number ? operand : nullptr;
}

const Value* Unscaled(RuleContext& context, const Node* node, Number factor) {
  if (node == nullptr || !IsOneOf(*node, {"Div", "Mul"})) return nullptr;
  const auto [operand, found] = WithScalar(context, *node);
  return IsNear(found, node->Is("Div") ? 1 / factor : factor, context.shape(operand).element_type)
             ? operand
             : nullptr;
}

const Node* ProductWith(RuleContext& context, const Value* a, const Value* b, Number factor) {
  const Node* first = context.SoleReader(a, {"Div", "Mul"});
  if (first == nullptr) return nullptr;
  const Value* other = first->Is("Mul") ? OtherOperand(*first, a) : nullptr;
  if (Unscaled(context, context.Feeder(other, {"Div", "Mul"}), factor) == b) return first;
  const Node* second = context.SoleReader(first->output(), {"Div", "Mul"});
  if (second == nullptr) return nullptr;
  if (other == b) return Unscaled(context, second, factor) == first->output() ? second : nullptr;
  const bool scaled_first = Unscaled(context, first, factor) == a;
  return scaled_first && second->Is("Mul") && OtherOperand(*second, first->output()) == b ? second
                                                                                          : nullptr;
}

bool IsNear(Number value, Number wanted, ElementType type) {
  return std::abs(value - wanted) <=
         std::abs(wanted) * (type == onnx::TensorProto::FLOAT16 ? 1e-3L : 1e-6L);
}

bool IsFusableFloat(RuleContext& context, const Value* value) {
  const ElementType type = context.shape(value).element_type;
  return type == onnx::TensorProto::FLOAT || type == onnx::TensorProto::FLOAT16;
}

}  // namespace onnxedit
