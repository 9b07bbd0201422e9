#include "tests/support.h"

namespace onnxedit {
namespace {

constexpr std::string_view kLookUp =
    R"(g (int64[batch, 8] ids) => (float[batch, 8] y) <float[3] table = {1, 2, 3}> {
  y = Gather(table, ids)
})";

TEST(MakeInputs, AreSeededAndStayInsideTheTable) {
  const Model model = FromText(kLookUp);
  const Tensor ids = *MakeInputs(model, {.batch = 5}).value().Find("ids");
  EXPECT_THAT(ids.dims(), ElementsAre(5, 8));
  for (const int id : ids.ToVector<int>()) EXPECT_TRUE(id >= 0 && id < 3) << id;
  EXPECT_EQ(*MakeInputs(model, {.batch = 5}).value().Find("ids"), ids);
  EXPECT_NE(*MakeInputs(model, {.seed = 1, .batch = 5}).value().Find("ids"), ids);
}

TEST(Samples, ComeBackAsTheyWereSaved) {
  const Model model = FromText(kLookUp);
  const Folder folder;
  const NamedTensors inputs = MakeInputs(model).value();
  ASSERT_THAT(SaveSample(folder / "set", "one", inputs), IsOk());
  const auto samples = FindSamples({folder / "set"}, model, Port::Role::kInput).value();
  ASSERT_EQ(samples.size(), 1U);
  EXPECT_EQ(samples[0].name, "one");
  EXPECT_EQ(*ReadInputs(model, samples[0]).value().Find("ids"), *inputs.Find("ids"));
  EXPECT_THAT(ReadNpz(folder / "none.npz"), FailsAs(kNotFound, "none.npz"));
}

TEST(TopClasses, RanksEachRow) {
  const auto top = TopClasses(Tensor::Of<float>({2, 3}, {1, 3, 2, 9, 0, 4}).value(), 2);
  ASSERT_EQ(top.size(), 2U);
  EXPECT_THAT(top[0], ElementsAre(testing::FieldsAre(1, 3), testing::FieldsAre(2, 2)));
  EXPECT_EQ(top[1][0].index, 0);
}

TEST(Verify, FollowsARenameAndCatchesAChangedWeight) {
  const Model original = FromText(kLookUp);
  Model model = original.Clone();
  const Lineage lineage(model);
  const auto passes = [&](Expectation expectation) {
    return Verify(original, model, expectation, {}, &lineage).value().passed;
  };
  ASSERT_THAT(RenameValues(model, {{"y", "found"}}), IsOk());
  EXPECT_EQ(lineage.OriginOf(*model.interface(Port::Role::kOutput)[0]), "y");
  EXPECT_TRUE(passes(Expectation::kSameResults));
  ASSERT_THAT(SetTensors(model, {{"table", "[1, 2.5, 3]"}}), IsOk());
  EXPECT_FALSE(passes(Expectation::kSameResults));
  EXPECT_TRUE(passes(Expectation::kRuns));
}

TEST(Comparison, OfNothingHasNotPassed) { EXPECT_FALSE(Comparison().passed()); }

}  // namespace
}  // namespace onnxedit
