#include "tests/support.h"

namespace onnxedit {
namespace {

class Surgery : public testing::Test {
 protected:
  void TearDown() override {
    EXPECT_THAT(Check(model), IsEmpty());
    ExpectIndexIsTrue(model);
  }

  Model model = FromText(R"(g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> {
    a = Add(x, w)
    b = LeakyRelu<alpha = 0.5>(a)
    y = Neg(b)
  })");
};

TEST_F(Surgery, SwapsNamesButMakesNoneTwice) {
  EXPECT_THAT(RenameValues(model, {{"a", "b"}}), FailsWith("\"b\""));
  ASSERT_THAT(RenameValues(model, {{"a", "b"}, {"b", "a"}}), IsOk());
  EXPECT_EQ(Named(model, "b").producer()->op_type(), "Add");
}

TEST_F(Surgery, ReadsAttributesByTheSchema) {
  EXPECT_THAT(SetAttributes(model, {.names = {"b"}}, {{"alfa", "2"}}), FailsWith("alpha"));
  ASSERT_THAT(SetAttributes(model, {.names = {"b"}}, {{"alpha", "2"}}), IsOk());
  EXPECT_THAT(Evaluate(model, {-5, 5}), ElementsAre(8, -7));
}

TEST_F(Surgery, ChangesAnOutputsTypeThroughACast) {
  ASSERT_THAT(SetTypes(model, {{"y", kElementTypeOf<double>}}), IsOk());
  EXPECT_EQ(Ops(model), "Add LeakyRelu Neg Cast");
  EXPECT_EQ(TypeOf(model, "y"), "float64[2]");
}

TEST_F(Surgery, SetsAndRemovesMetadata) {
  ASSERT_THAT(SetMetadata(model, {{"a", "1"}, {"b", "2"}}), IsOk());
  ASSERT_THAT(SetMetadata(model, {{"b", "3"}}, {"a"}), IsOk());
  ASSERT_EQ(model.structure().metadata_props_size(), 1);
  EXPECT_EQ(model.structure().metadata_props(0).value(), "3");
}

TEST_F(Surgery, RemovesANodeWithItsWeight) {
  const Node* add = Named(model, "a").producer();
  ASSERT_THAT(RemoveNodes(model, {.handles = {add}}), IsOk());
  EXPECT_TRUE(add->is_removed());
  EXPECT_THAT(ListConstants(model), IsEmpty());
  EXPECT_THAT(Evaluate(model, {-4, 4}), ElementsAre(2, -4));
}

TEST_F(Surgery, MakesAnOutputOfWhatARemovedTailRead) {
  ASSERT_THAT(RemoveDownstream(model, {.names = {"b"}}), IsOk());
  EXPECT_THAT(NamesOf(model.graph().outputs()), ElementsAre("a"));
}

TEST_F(Surgery, InsertsBeforeAnOutputWhichKeepsItsName) {
  EXPECT_THAT(InsertNode(model, "y", {.op = "Mull"}), FailsWith("\"Mul\""));
  ASSERT_THAT(InsertNode(model, "y", {.op = "Mul", .inputs = {{.constant = "10"}}}), IsOk());
  EXPECT_EQ(Named(model, "y").producer()->op_type(), "Mul");
  EXPECT_THAT(Evaluate(model, {-5, 5}), ElementsAre(20, -70));
}

TEST_F(Surgery, ReplacesANodeOnlyByOneThatFits) {
  EXPECT_THAT(ReplaceNodes(model, {.names = {"b"}}, {.op = "Not"}),
              FailsAs(kFailedPrecondition, "Not"));
  ASSERT_THAT(ReplaceNodes(model, {.names = {"b"}}, {.op = "Abs"}), IsOk());
  EXPECT_EQ(Ops(model), "Add Abs Neg");
}

TEST_F(Surgery, WiresInANewInputAndNode) {
  ASSERT_THAT(AddInput(model, "z", "float32[2]"), IsOk());
  ASSERT_THAT(AddNode(model, "c = Sub(b, z)"), IsOk());
  ASSERT_THAT(Rewire(model, {{"b", "c"}}), IsOk());
  EXPECT_EQ(Ops(model), "Add LeakyRelu Sub Neg");
  EXPECT_THAT(RemoveInputs(model, {"z"}), FailsAs(kFailedPrecondition, "\"z\""));
  ASSERT_THAT(SetInputs(model, {.names = {"c"}}, {{1, "w"}}), IsOk());
  ASSERT_THAT(RemoveInputs(model, {"z"}), IsOk());
  EXPECT_THAT(Evaluate(model, {-5, 5}), ElementsAre(3, -5));
}

TEST_F(Surgery, RefusesACycle) {
  const std::string before = Bytes(model);
  EXPECT_THAT(SetInputs(model, {.names = {"a"}}, {{0, "b"}}),
              FailsAs(kFailedPrecondition, "cycle"));
  EXPECT_EQ(Bytes(model), before);
}

}  // namespace
}  // namespace onnxedit
