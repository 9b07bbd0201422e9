// Cast(Cast(x)) => Cast(x), where the first loses nothing. CastLike(x, y) => Cast(x).
#include "onnxedit/model/attributes.h"
#include "onnxedit/simplify/rules.h"

namespace onnxedit {
namespace {

using Proto = onnx::TensorProto;

bool HoldsAll(ElementType wide, ElementType narrow) {
  if (BitsOf(wide) < 8 || BitsOf(narrow) < 8 || (IsFloat(narrow) && BitsOf(narrow) == 8))
    return false;
  if (narrow == Proto::BOOL) return IsInteger(wide) || (IsFloat(wide) && BitsOf(wide) > 8);
  if (BitsOf(wide) <= BitsOf(narrow)) return false;
  if (IsFloat(narrow)) return IsFloat(wide);
  return IsInteger(narrow) &&
         (KindOf(wide) == ElementKind::kSigned || KindOf(wide) == KindOf(narrow));
}

absl::StatusOr<bool> Apply(RuleContext& context, const Node& node) {
  const ElementType result = context.shape(node.output()).element_type;
  std::vector<onnx::AttributeProto> attributes(node.proto().attribute().begin(),
                                               node.proto().attribute().end());
  if (node.Is("CastLike")) {
    attributes.push_back(IntAttribute("to", result));
    return result == 0 ? false : context.Replace(node, "Cast", {node.input(0)}, attributes);
  }
  const Node* first = node.input(0)->producer();
  // Text shows which type it was made from.
  if (first == nullptr || !first->Is("Cast") || BitsOf(result) < 8) return false;
  if (!HoldsAll(context.shape(node.input(0)).element_type,
                context.shape(first->input(0)).element_type))
    return false;
  return context.Rewire(node, 0, first->input(0));
}

}  // namespace

Rule CastChainsRule() {
  return {.name = "cast-chains",
          .summary = "Merge two Casts where the first loses nothing.",
          .ops = {"Cast", "CastLike"},
          .apply = Apply};
}

}  // namespace onnxedit
