// Keeps one of several nodes that compute the same: by op and inputs, or by what inference knows.
#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/ops/op_facts.h"
#include "onnxedit/shape/polynomial.h"
#include "onnxedit/simplify/purity.h"
#include "onnxedit/simplify/quantization.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

std::string KeyOfNode(const Node& node) {
  std::string key = absl::StrCat(node.op_type(), "(");
  std::vector<int> inputs;
  for (const Value* input : node.inputs()) inputs.push_back(input ? input->id() : -1);
  // With three operands the order changes the rounding, and for Max and Min it decides on NaNs.
  if (FactsOf(node).Has(kCommutative) && inputs.size() == 2 && node.proto().attribute().empty() &&
      !IsOneOf(node, {"Max", "Min"}))
    std::ranges::sort(inputs);
  for (const int id : inputs) absl::StrAppend(&key, id, ",");
  for (const Value* output : node.outputs()) key += output ? 'o' : '-';
  std::vector<std::string> attributes;
  for (const onnx::AttributeProto& attribute : node.proto().attribute())
    attributes.push_back(attribute.SerializeAsString());
  std::ranges::sort(attributes);
  for (const std::string& attribute : attributes)
    absl::StrAppend(&key, attribute.size(), ":", attribute);
  return key;
}

// Empty unless the node's one result is whole numbers that are all known.
std::string KeyOfContents(RuleContext& context, const Node& node) {
  const ValueShape& shape = context.shape(node.output());
  if (node.outputs().size() != 1 || !shape.contents || IsFloat(shape.element_type)) return "";
  std::string key = absl::StrCat("=", shape.ToString());
  for (const Element& element : *shape.contents) {
    if (!element.value.is_known()) return "";
    absl::StrAppend(&key, "\n", Polynomial::TextOf(element.value));
  }
  return key;
}

absl::StatusOr<bool> Merge(RuleContext& context, const Node& node, const Node& twin) {
  if (node.outputs().size() == 1)
    return node.Is("Identity") && node.output()->is_output() ? false
                                                             : context.Bypass(node, *twin.output());
  bool changed = false;
  for (size_t slot = 0; slot < node.outputs().size(); ++slot) {
    const Value* output = node.output(slot);
    changed |= output && !output->uses().empty() &&
               context.edit().ReplaceUses(*output, *twin.output(slot)).ok();
  }
  context.edit().RemoveUnused(node.outputs());
  return changed;
}

absl::StatusOr<bool> Sweep(RuleContext& context, const Graph& graph) {
  absl::flat_hash_map<std::string, const Node*> seen;
  bool changed = false;
  for (const Node* node : SortedNodes(graph)) {
    // Compilers for quantised models want each reader to have its own DequantizeLinear.
    if (node->is_removed() || !node->output() || !IsPure(context, *node) || node->Is("Constant") ||
        IsQuantization(*node))
      continue;
    std::string key = KeyOfContents(context, *node);
    const Node*& twin = seen[key.empty() ? KeyOfNode(*node) : std::move(key)];
    if (twin == nullptr || twin->is_removed()) {
      twin = node;
      continue;
    }
    ABSL_ASSIGN_OR_RETURN(const bool merged, Merge(context, *node, *twin));
    changed |= merged;
  }
  return changed;
}

}  // namespace

Rule CommonSubexpressionsRule() {
  return {.name = "common-subexpressions",
          .summary = "Keep one of several nodes that compute the same.",
          .sweep = Sweep};
}

}  // namespace onnxedit
