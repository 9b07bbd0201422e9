#include "tests/support.h"

namespace onnxedit {
namespace {

TEST(Simplify, FoldsConstantsButNotADefault) {
  Model model = FromText(R"(g (float[2] x, float d) => (float[2] y) <float w = {2}, float d = {3}> {
    folded = Neg(w)
    kept = Abs(d)
    same = Identity(x)
    y = Sum(same, folded, kept)
  })");
  Model skipping = model.Clone();
  ASSERT_THAT(Simplify(model), IsOk());
  EXPECT_EQ(Ops(model), "Abs Sum");
  EXPECT_THAT(Evaluate(model, {1, 2}), ElementsAre(2, 3));
  ExpectIndexIsTrue(model);

  EXPECT_THAT(Simplify(skipping, {.skip = {"no_such_rule"}}), FailsWith("no_such_rule"));
  ASSERT_THAT(Simplify(skipping, {.skip = {"fold*", "known-values"}}), IsOk());
  EXPECT_EQ(Ops(skipping), "Neg Abs Sum");
}

}  // namespace
}  // namespace onnxedit
