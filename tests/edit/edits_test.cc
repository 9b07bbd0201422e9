#include "onnxedit/shape/known_opsets.h"
#include "tests/support.h"

namespace onnxedit {
namespace {

constexpr std::string_view kChain = R"(g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> {
  a = Add(x, w)
  b = Relu(a)
  y = Neg(b)
})";

TEST(Dims, AreParsedFromEachSpelling) {
  EXPECT_THAT(ParseDims("1x3").value(), ElementsAre(1, 3));
  EXPECT_THAT(ParseDims("[N, _, -1]").value(), ElementsAre("N", "_", -1));
  EXPECT_EQ(ParseDims("1,,3").status().code(), kInvalidArgument);
}

TEST(SetDims, RepairsABakedBatch) {
  Model model = FromText(R"(g (float[1, 2, 3] x) => (float[1, 6] y) <int64[2] flat = {1, 6}> {
    y = Reshape(x, flat)
  })");
  const std::string before = Bytes(model);
  EXPECT_THAT(SetDims(model, {{"z", {4, 2, 3}}}), FailsAs(kNotFound, "\"z\""));
  EXPECT_THAT(SetDims(model, {{"x", {4, 2, 3}}}, {.keep_targets = true}),
              FailsAs(kFailedPrecondition, "Reshape"));
  EXPECT_EQ(Bytes(model), before);
  ASSERT_THAT(SetDims(model, {}, {.batch = "n"}), IsOk());
  EXPECT_EQ(TypeOf(model, "y"), "float32[n,6]");
  ASSERT_THAT(SetDims(model, {}, {.symbols = {{"n", 4}}}), IsOk());
  EXPECT_EQ(ValueShape::FromProto(*Named(model, "y").declared_type()).ToString(), "float32[4,6]");
}

TEST(RecordShapes, DeclaresInnerValues) {
  Model model = FromText(kChain);
  ASSERT_THAT(RecordShapes(model), IsOk());
  EXPECT_EQ(model.structure().graph().value_info_size(), 2);
}

TEST(SetClip, LeavesOtherReadersOfABoundAndAsksWhichClips) {
  Model model = FromText(
      R"(g (float[2] x) => (float[2] y) <float zero = {0}, float six = {6}, float ten = {10}> {
    a = Clip(x, zero, six)
    b = Add(a, six)
    y = Clip(b, zero, ten)
  })");
  EXPECT_EQ(SetClip(model, {.max = 3}).status().code(), kFailedPrecondition);
  ASSERT_THAT(SetClip(model, {.max = 3, .where_max = 6}), IsOk());
  EXPECT_THAT(Evaluate(model, {-1, 5}), ElementsAre(6, 9));
}

TEST(SetTensors, KeepsTheTypeOrRefuses) {
  Model model = FromText("g (int8[2] x) => (int8[2] y) <int8[2] w = {1, 2}> { y = Add(x, w) }");
  for (const char* value : {"[1, 128]", "[1, 0.5]", "[1, 2, 3]", "7"})
    EXPECT_THAT(SetTensors(model, {{"w", value}}), Not(IsOk())) << value;
  ASSERT_THAT(SetTensors(model, {{"w", "7"}}, {.fill = true}), IsOk());
  EXPECT_EQ(model.Read(Named(model, "w")).value(), Tensor::Vector<int8_t>({7, 7}));
}

TEST(Extract, KeepsWhatLiesBetween) {
  Model model = FromText(kChain);
  EXPECT_THAT(Extract(model, {.inputs = {"b"}, .outputs = {"a"}}), Not(IsOk()));
  ASSERT_THAT(Extract(model, {.inputs = {"a"}, .outputs = {"b"}}), IsOk());
  EXPECT_EQ(Ops(model), "Relu");
  EXPECT_THAT(ListConstants(model), IsEmpty());
  EXPECT_THAT(Check(model), IsEmpty());
  ExpectIndexIsTrue(model);
}

TEST(Extract, TakesConstantsWithTheirNodes) {
  Model model = FromText(kChain);
  ASSERT_THAT(ExtractNodes(model, {.op_types = {"Add"}}), IsOk());
  EXPECT_THAT(Evaluate(model, {-5, 5}), ElementsAre(-4, 7));
}

TEST(Outputs, GoWithWhatOnlyTheyNeed) {
  Model model = FromText(kChain);
  EXPECT_THAT(RemoveOutputs(model, {"y"}), Not(IsOk()));
  ASSERT_THAT(AddOutputs(model, {"a"}), IsOk());
  EXPECT_THAT(NamesOf(model.graph().outputs()), ElementsAre("y", "a"));
  ASSERT_THAT(RemoveOutputs(model, {"y"}), IsOk());
  EXPECT_EQ(Ops(model), "Add");
}

TEST(Merge, KeepsNamesApartAndTakesTheHigherOpset) {
  Model model = FromText(kChain, 13);
  const std::string before = Bytes(model);
  EXPECT_THAT(Merge(model, FromText("g (int64[2] i) => (int64[2] o) { o = Neg(i) }")),
              FailsAs(kFailedPrecondition, "int64"));
  EXPECT_EQ(Bytes(model), before);
  ASSERT_THAT(
      Merge(
          model,
          FromText("g (float[2] i) => (float[2] o) <float w = {10}> { a = Mul(i, w) o = Abs(a) }")),
      IsOk());
  EXPECT_EQ(model.opset(), 17);
  EXPECT_THAT(Evaluate(model, {-5, 5}), ElementsAre(0, 70));
  ExpectIndexIsTrue(model);
}

TEST(ConvertOpset, MovesAParameterBothWays) {
  Model model = FromText("g (float[2] x) => (float[1] y) { y = ReduceSum<axes = [0]>(x) }", 11);
  for (const int opset : {18, 11}) {
    ASSERT_THAT(ConvertOpset(model, opset), IsOk());
    EXPECT_EQ(model.opset(), opset);
    EXPECT_EQ(Named(model, "y").producer()->attribute("axes") != nullptr, opset == 11);
    EXPECT_THAT(Evaluate(model, {3, 4}), ElementsAre(7));
  }
}

TEST(ConvertOpset, RefusesWhatTheOpsetOrTheBuildLacks) {
  Model model = FromText("g (float[2, 2] x) => (float y) { y = Det(x) }");
  EXPECT_THAT(ConvertOpset(model, 10), FailsAs(kFailedPrecondition, "Det"));
  EXPECT_THAT(ConvertOpset(model, NewestOpset() + 1), FailsAs(kInvalidArgument, "no opset"));
}

TEST(AnOpsetNewerThanTheBuild, IsRefusedByEditsThatRelyOnWhatOpsMean) {
  Model model = FromText(kChain, static_cast<int>(NewestOpset()) + 1);
  for (const auto& result :
       {ConvertOpset(model, 17), SetDims(model, {{"x", {2}}}), RecordShapes(model), Simplify(model),
        ConvertToFloat16(model), Quantize(model)}) {
    EXPECT_THAT(result, FailsAs(kFailedPrecondition, "this build knows only"));
  }
  EXPECT_THAT(Check(model).at(0).message, HasSubstr("this build knows only"));
  EXPECT_THAT(SetTensors(model, {{"w", "[3, 4]"}}), IsOk());
  Model newest = FromText(kChain, static_cast<int>(NewestOpset()));
  EXPECT_THAT(Simplify(newest), IsOk());
}

TEST(InlineFunctions, LetsTheIrVersionGoDown) {
  Model model = LoadText(R"(<ir_version: 8, opset_import: ["" : 13, "own" : 1]>
    g (float[2] x) => (float[2] y) { y = own.Twice(x) }
    <domain: "own", opset_import: ["" : 13]> Twice (a) => (b) { b = Add(a, a) })")
                    .value();
  EXPECT_THAT(ConvertIrVersion(model, 7), FailsAs(kFailedPrecondition, "functions"));
  EXPECT_THAT(ConvertIrVersion(model, onnx::IR_VERSION + 1), FailsAs(kInvalidArgument, "newer"));
  ASSERT_THAT(InlineFunctions(model), IsOk());
  ASSERT_THAT(ConvertIrVersion(model, 7), IsOk());
  EXPECT_THAT(model.functions(), IsEmpty());
  EXPECT_THAT(Evaluate(model, {1, 2}), ElementsAre(2, 4));
}

}  // namespace
}  // namespace onnxedit
