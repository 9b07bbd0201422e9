#include <array>

#include "tests/support.h"

namespace onnxedit {
namespace {

constexpr std::string_view kBranching =
    R"(g (float[2] x, bool c) => (float[2] y) <float[2] k = {1, 2}> {
  [abs] a = Abs(x)
  [branch] y = If(c) <then_branch = t () => (float[2] r) { tmp = Neg(a)  r = Add(tmp, k) },
                      else_branch = e () => (float[2] r) { r = Mul(a, a) }> })";

TEST(Index, KnowsWhatSubgraphsCapture) {
  const Model model = FromText(kBranching);
  EXPECT_EQ(Named(model, "a").uses().size(), 3);
  EXPECT_THAT(NamesOf(Named(model, "y").producer()->Dependencies()),
              testing::IsSupersetOf({"c", "a", "k"}));
  EXPECT_THAT(FindValue(model, "r"), FailsWith("branch/then_branch"));
  EXPECT_EQ(FindValue(model, "r", "else_branch").value()->producer()->op_type(), "Mul");
}

TEST(Rewriter, RefusesAtOnceAndChangesNothing) {
  Model model = FromText(kBranching);
  const std::string before = Bytes(model);
  {
    Transaction edit(model);
    const Value& a = Named(model, "a");
    EXPECT_THAT(edit.RemoveNode(*a.producer()), FailsWith("still read by"));
    EXPECT_THAT(edit.Rename(a, "tmp"), FailsWith("is taken in \"branch/then_branch\""));
    EXPECT_THAT(edit.SetInput(*a.producer(), 0, &Named(model, "tmp")), FailsWith("not visible"));
    EXPECT_THAT(edit.AddConstant(model.graph(), "k", Tensor()), FailsWith("is taken"));
    EXPECT_THAT(edit.RemoveValue(Named(model, "k")), FailsWith("still read"));
    EXPECT_THAT(edit.Commit(), IsOk());
  }
  EXPECT_EQ(Bytes(model), before);
}

TEST(Transaction, AWeightAndItsBiasChangeSizeTogether) {
  Model model = FromText(
      "g (float[1,1] x) => (float[1,2] y) <float[1,2] w = {1, 2}, float[2] b = {3, 4}> { y = "
      "Gemm(x, w, b) }");
  const std::string before = Bytes(model);
  EXPECT_THAT(SetTensors(model, {{"w", "[[1, 2, 3]]"}}), FailsWith("its bias does not fit"));
  EXPECT_EQ(Bytes(model), before);

  Transaction edit(model);
  ASSERT_THAT(SetTensors(model, {{"w", "[[1, 2, 3]]"}}), IsOk());
  EXPECT_THAT(SetTensors(model, {{"b", "[0, 0, 0]"}, {"nothing", "1"}}), FailsWith("nothing"));
  EXPECT_EQ(model.HeaderOf(Named(model, "b")).dims, Dims{2});
  ASSERT_THAT(SetTensors(model, {{"b", "[4, 5, 6]"}}), IsOk());
  const EditReport report = edit.Commit().value();
  EXPECT_EQ(report.changes.back().after, "float32[1,3]");
  EXPECT_THAT(Check(model), testing::IsEmpty());
}

TEST(Transaction, RollsBackWhenDropped) {
  Model model = FromText(kBranching);
  const std::string before = Bytes(model);
  const Node* added = nullptr;
  {
    Transaction edit(model);
    added = edit.AddOp(model.graph(), "Relu", std::array{&Named(model, "x")}, "relu")
                .value()
                ->producer();
    ASSERT_THAT(edit.ReplaceUses(Named(model, "a"), *added->output()), IsOk());
    ASSERT_THAT(Extract(model, {.outputs = {"relu"}}), IsOk());
    ASSERT_THAT(SetMetadata(model, {{"key", "value"}}), IsOk());
  }
  EXPECT_TRUE(added->is_removed());
  EXPECT_EQ(Bytes(model), before);
  ExpectIndexIsTrue(model);
}

TEST(Transaction, ARollbackRemovesTheNodesInsideAnAddedOne) {
  Model model = FromText(
      "g (bool c, float x) => (float y) { y = If(c) <then_branch = a () => (float p) { p = Neg(x) "
      "},"
      " else_branch = b () => (float q) { q = Abs(x) }> }");
  const Node* inner = nullptr;
  {
    Transaction edit(model);
    const Node& branch = *Named(model, "y").producer();
    inner = edit.ReplaceNode(branch, branch.proto()).value()->subgraphs()[0]->nodes()[0];
  }
  EXPECT_TRUE(inner->is_removed());
  ExpectIndexIsTrue(model);
}

TEST(Constants, AreListedFoundAddedAndRemoved) {
  Model model = FromText(
      "g (float x) => (float y) <float a = {1}, int64 b = {2}> { c = Constant<value_float = 3.0>() "
      " y = Clip(x, a, c) }");
  EXPECT_THAT(NamesOf(ListConstants(model)), ElementsAre("a", "b", "c"));
  EXPECT_THAT(NamesOf(ListConstants(model, [](const Value& value) { return value.is_unused(); })),
              ElementsAre("b"));
  EXPECT_EQ(InitializerAt(model, 1).value()->name(), "b");
  EXPECT_THAT(InitializerAt(model, 2), FailsWith("has 2"));
  EXPECT_EQ(model.Read(*FindConstant(model, "c").value()).value(), Tensor::Scalar(3.0F));
  EXPECT_THAT(RemoveTensor(model, "a"), FailsWith("still read"));
  ASSERT_THAT(RemoveTensor(model, "b"), IsOk());
  ASSERT_THAT(AddTensor(model, "d", Tensor::Vector<uint8_t>({1, 2})), IsOk());
  EXPECT_THAT(NamesOf(ListConstants(model)), ElementsAre("a", "d", "c"));
  ExpectIndexIsTrue(model);
}

TEST(Model, TheEscapeHatchIndexesAnew) {
  Model model = FromProto(AddWeights(4096)).value();
  const Model clone = model.Clone();
  ASSERT_THAT(model.EditProto([](onnx::ModelProto& proto) {
    proto.mutable_graph()->mutable_initializer(0)->set_name("v");
    proto.mutable_graph()->mutable_node(0)->set_input(1, "v");
  }),
              IsOk());
  EXPECT_EQ(model.Read(Named(model, "v")).value(), clone.Read(Named(clone, "w")).value());
  EXPECT_NE(model.generation(), clone.generation());
}

}  // namespace
}  // namespace onnxedit
