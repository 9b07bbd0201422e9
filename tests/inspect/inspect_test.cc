#include "tests/support.h"

namespace onnxedit {
namespace {

constexpr std::string_view kLayer = R"(g (float[2] x) => (float[2] y) <float[2] w = {1, 3}> {
  a = Add(x, w)
  b = LeakyRelu<alpha = 0.5>(a)
  y = Add(b, w)
})";

TEST(Info, CountsOpsAndWeights) {
  const Model model = FromText(kLayer);
  const ModelInfo info = Summarize(model);
  EXPECT_EQ(info.nodes, 3);
  EXPECT_THAT(info.ops, ElementsAre(testing::Pair("Add", 2), testing::Pair("LeakyRelu", 1)));
  EXPECT_EQ(info.parameters, 2);
  EXPECT_EQ(info.weight_bytes, 8U);
  EXPECT_EQ(ComputeStats(model, Named(model, "w")).value().mean(), 2);
  EXPECT_EQ(FormatAttribute(model, *Named(model, "b").producer()->attribute("alpha")), "0.5");
}

TEST(Diff, PassesOverInnerNamesButNotAttributes) {
  const Model before = FromText(kLayer);
  Model after = before.Clone();
  ASSERT_THAT(RenameValues(after, {{"a", "sum"}}), IsOk());
  const ModelDiff renamed = Diff(before, after).value();
  EXPECT_TRUE(renamed.same());
  EXPECT_EQ(renamed.renamed, 1);

  ASSERT_THAT(SetAttributes(after, {.names = {"b"}}, {{"alpha", "0.25"}}), IsOk());
  const ModelDiff changed = Diff(before, after).value();
  ASSERT_EQ(changed.entries.size(), 1U);
  EXPECT_EQ(changed.entries[0].kind, "attribute");
  EXPECT_EQ(changed.entries[0].after, "0.25");
}

}  // namespace
}  // namespace onnxedit
