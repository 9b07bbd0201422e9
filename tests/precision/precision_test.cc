#include <cmath>

#include "tests/support.h"

namespace onnxedit {
namespace {

// `y = MatMul(x, w)`, with 64 by 64 weights between -1 and 1.
Model Dense() {
  Model model =
      FromText("g (float[n, 64] x) => (float[n, 64] y) <float w = {0}> { y = MatMul(x, w) }");
  std::vector<float> weights(64 * 64);
  for (size_t i = 0; i < weights.size(); ++i) weights[i] = std::sin(static_cast<float>(i * i));
  EXPECT_THAT(SetTensors(model, {{"w", Tensor::Of<float>({64, 64}, weights).value()}}), IsOk());
  return model;
}

TEST(Float16, HalvesTheWeightsAndKeepsTheInterface) {
  const Model original = Dense();
  Model model = original.Clone();
  ASSERT_THAT(ConvertToFloat16(model), IsOk());
  EXPECT_EQ(Summarize(model).weight_bytes, 2U * 64 * 64);
  EXPECT_EQ(TypeOf(model, "y"), "float32[n,64]");
  EXPECT_TRUE(Verify(original, model, Expectation::kHalfPrecision).value().passed);
  ASSERT_THAT(ConvertToFloat32(model), IsOk());
  EXPECT_EQ(Summarize(model).weight_bytes, 4U * 64 * 64);
}

TEST(Float16, LeavesAWeightThatWouldOverflow) {
  Model model = FromText("g (float[1] x) => (float[1] y) <float w = {1e6}> { y = Mul(x, w) }");
  ASSERT_THAT(ConvertToFloat16(model), IsOk());
  EXPECT_EQ(TypeOf(model, "w"), "float32");
}

TEST(Convert, DoesAllOrNothing) {
  Model model = Dense();
  const std::string before = Bytes(model);
  EXPECT_THAT(Convert(model, {.opset = 13, .float16 = true, .ir_version = 99}),
              FailsAs(kInvalidArgument, "99"));
  EXPECT_EQ(Bytes(model), before);
  ASSERT_THAT(Convert(model, {.opset = 13, .float16 = true, .convert_io = true}), IsOk());
  EXPECT_EQ(model.opset(), 13);
  EXPECT_EQ(TypeOf(model, "x"), "float16[n,64]");
}

TEST(Quantize, StoresWeightsInEightBits) {
  const Model original = Dense();
  Model model = original.Clone();
  ASSERT_THAT(Quantize(model), IsOk());
  EXPECT_LT(Summarize(model).weight_bytes, Summarize(original).weight_bytes / 3);
  EXPECT_TRUE(Verify(original, model, Expectation::kQuantized).value().passed);
}

}  // namespace
}  // namespace onnxedit
