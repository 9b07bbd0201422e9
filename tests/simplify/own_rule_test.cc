#include "onnxedit/simplify.h"
#include "tests/support.h"

namespace onnxedit {
namespace {

constexpr std::string_view kAbsOfNeg = "g (float[n] x) => (float[n] y) { a = Neg(x)  y = Abs(a) }";

Rule AbsOfNeg() {
  return {.name = "abs-of-neg",
          .summary = "Abs(Neg(x)) => Abs(x)",
          .ops = {"Abs"},
          .apply = [](RuleContext& context, const Node& node) -> absl::StatusOr<bool> {
            const Node* inner = context.Feeder(node.input(0), {"Neg"});
            if (inner == nullptr) return false;
            return context.Rewire(node, 0, inner->input(0));
          }};
}

Rule ReplacingAbsBy(const char* op) {
  return {.name = "replace",
          .summary = "",
          .ops = {"Abs"},
          .apply = [op](RuleContext& context, const Node& node) {
            return context.Replace(node, op, {node.input(0)});
          }};
}

TEST(OwnRule, IsAppliedUnlessSkipped) {
  Model model = FromText(kAbsOfNeg);
  ASSERT_THAT(Simplify(model, {.skip = {"abs-of-neg"}, .extra_rules = {AbsOfNeg()}}), IsOk());
  EXPECT_EQ(model.graph().nodes().size(), 2);
  ASSERT_THAT(Simplify(model, {.extra_rules = {AbsOfNeg()}}), IsOk());
  EXPECT_EQ(model.graph().nodes().size(), 1);
  ExpectIndexIsTrue(model);
}

TEST(OwnRule, ThatNeverEndsOrBreaksTheModelChangesNothing) {
  Model model = FromText(kAbsOfNeg);
  const std::string before = Bytes(model);
  EXPECT_THAT(Simplify(model, {.extra_rules = {ReplacingAbsBy("Abs")}}),
              FailsWith("do not come to an end"));
  EXPECT_THAT(Simplify(model, {.extra_rules = {ReplacingAbsBy("Not")}}),
              FailsWith("would break the model"));
  EXPECT_EQ(Bytes(model), before);
  ExpectIndexIsTrue(model);
}

}  // namespace
}  // namespace onnxedit
