#include "tests/support.h"

namespace onnxedit {
namespace {

TEST(Session, RunsUnsavedEditsOfAnySizeInsideATransaction) {
  // Inside the proto, held in memory, and spilled to a scratch file.
  for (const int64_t size : {16, 1 << 19, 9 << 20}) {
    Model model = FromText(
        "g (float[1] x) => (float y) <float[1] w = {0}> { s = Add(x, w)  y = ReduceMax<keepdims = "
        "0>(s) }");
    Transaction edit(model);
    ASSERT_THAT(edit.SetConstant(Named(model, "w"), Tensor::Scalar(5.0F).Fill({size}).value()),
                IsOk());
    const NamedTensors outputs =
        Session::Create(model)->Run({{"x", Tensor::Vector<float>({2})}}).value();
    EXPECT_EQ(*outputs.Find("y"), Tensor::Scalar(7.0F));
  }
}

TEST(Session, OutputsOutliveTheSessionAndTheInputs) {
  const Folder folder;
  ASSERT_THAT(Save(FromProto(AddWeights(1 << 16)).value(), folder / "m.onnx"), IsOk());
  NamedTensors outputs;
  {
    const Model model = Load(folder / "m.onnx").value();
    ASSERT_THAT(Save(model, folder / "m.onnx"), IsOk());  // Its weights are in a nameless file now.
    outputs = Session::Create(model, {.outputs = {"w", "x", "y"}})
                  ->Run(MakeInputs(model).value())
                  .value();
  }
  EXPECT_EQ(outputs[0].second.At(1000), 1000);
  EXPECT_EQ(outputs[2].second.At(1000), static_cast<float>(outputs[1].second.At(1000)) + 1000.0F);
}

TEST(Compare, AndDiffNameAOneWeightEdit) {
  const Model original = FromText(
      "g (float[N,2] x) => (float[N,2] y) <float[2] w = {1, 2}> { a = Neg(x)  [scale] b = Mul(a, "
      "w)  y = Exp(b) }");
  Model edited = original.Clone();
  EXPECT_TRUE(Compare(original, edited)->passed());
  ASSERT_THAT(SetTensors(edited, {{"w", "[1, 2.02]"}}), IsOk());
  const Comparison comparison = Compare(original, edited, {.layers = true}).value();
  EXPECT_FALSE(comparison.passed());
  EXPECT_EQ(comparison.divergence.value_or(Divergence()).node, "scale");
  EXPECT_FALSE(Verify(original, edited, Expectation::kSameResults)->passed);
  const ModelDiff diff = Diff(original, edited).value();
  ASSERT_EQ(diff.entries.size(), 1);
  EXPECT_THAT(diff.entries[0].values.value_or(Difference()).max_absolute_at, ElementsAre(1));
}

}  // namespace
}  // namespace onnxedit
