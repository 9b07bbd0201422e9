#include "tests/support.h"

namespace onnxedit {
namespace {

constexpr std::string_view kBranches = R"(
  g (float[2] x, bool c, float[2] d) => (float[2] y) <float[2] w = {1, 2}, float[2] d = {0, 0}> {
    ["first"] a1 = Add(x, w)
    ["second"] a2 = Add(a1, d)
    ["choice"] y = If(c) <then_branch = yes () => (float[2] t) { t = Relu(a2) },
                          else_branch = no () => (float[2] e) { e = Neg(a2) }>
  })";

TEST(Select, TakesNodesByNameOutputOpAndScope) {
  const Model model = FromText(kBranches);
  const Node* first = Named(model, "a1").producer();
  EXPECT_THAT(SelectNodes(model, {.names = {"f*"}}).value(), ElementsAre(first));
  EXPECT_THAT(SelectNodes(model, {.names = {"a1"}}).value(), ElementsAre(first));
  EXPECT_EQ(SelectNodes(model, {.op_types = {"Add"}}).value().size(), 2U);
  EXPECT_THAT(SelectNodes(model, {.scope = "else_branch"}).value(),
              ElementsAre(Named(model, "e").producer()));
  EXPECT_THAT(SelectNodes(model, {.names = {"frist"}}), FailsAs(kNotFound, "\"first\""));
  EXPECT_THAT(SelectNodes(model, {.names = {"frist"}, .may_miss = true}).value(), IsEmpty());
}

TEST(Select, GivesValuesInTheOrderOfThePatternsEachOnce) {
  const Model model = FromText(kBranches);
  const std::vector<std::string> patterns = {"a2", "a?", "x"};
  EXPECT_THAT(NamesOf(SelectValues(model, patterns).value()), ElementsAre("a2", "a1", "x"));
  EXPECT_THAT(FindValue(model, "t", "then_branch"), IsOk());
  EXPECT_THAT(FindValue(model, "z"), FailsAs(kNotFound, "\"z\""));
}

TEST(Graph, LooksOutwardsForNames) {
  const Model model = FromText(kBranches);
  const Graph& branch = Named(model, "t").graph();
  EXPECT_EQ(branch.path(), "choice/then_branch");
  EXPECT_EQ(branch.parent(), &model.graph());
  EXPECT_EQ(branch.Find("w"), &Named(model, "w"));
  EXPECT_EQ(branch.Find("e"), nullptr);
  EXPECT_EQ(model.graph().Find("t"), nullptr);
  EXPECT_TRUE(model.graph().Encloses(branch));
  EXPECT_FALSE(branch.Encloses(model.graph()));
}

TEST(Model, TellsADefaultFromAFixedWeight) {
  const Model model = FromText(kBranches);
  EXPECT_THAT(NamesOf(model.required_inputs()), ElementsAre("x", "c"));
  EXPECT_TRUE(model.IsFixed(Named(model, "w")));
  EXPECT_FALSE(model.IsFixed(Named(model, "d")));
  EXPECT_EQ(model.opset(model.graph(), "ai.onnx"), 17);
  EXPECT_EQ(model.opset(model.graph(), "com.microsoft"), std::nullopt);
}

TEST(Model, ACloneIsEditedAlone) {
  const Model model = FromText(kBranches);
  const std::string before = Bytes(model);
  Model clone = model.Clone();
  ASSERT_THAT(SetTensors(clone, {{"w", "[3, 4]"}}), IsOk());
  EXPECT_EQ(Bytes(model), before);
  EXPECT_NE(Bytes(clone), before);
}

TEST(Text, ReadsBackAsTheSameModel) {
  const Model model = FromText(kBranches);
  EXPECT_EQ(Bytes(LoadText(ToText(model).value()).value()), Bytes(model));
  EXPECT_THAT(Print(model, 1), HasSubstr("{...}"));
  EXPECT_EQ(LoadText("g (float x) => (").status().code(), kInvalidArgument);
}

}  // namespace
}  // namespace onnxedit
