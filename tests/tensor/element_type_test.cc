#include <cmath>

#include "tests/support.h"

namespace onnxedit {
namespace {

TEST(ElementType, AgreesWithOnnxOnEveryTypeThatItHas) {
  for (ElementType type = 1; type <= onnx::TensorProto::DataType_MAX; ++type) {
    const std::string name(onnx::TensorProto::DataType_Name(type));
    EXPECT_EQ(ParseElementType(name).value(), type) << name;
    EXPECT_EQ(ParseElementType(ElementTypeName(type)).value(), type) << name;
  }
  EXPECT_EQ(ElementTypeName(kElementTypeOf<Float8E8M0>), "float8e8m0");
  EXPECT_EQ(ElementTypeName(kElementTypeOf<UInt2x4>), "uint2");
  EXPECT_EQ(ElementTypeName(kElementTypeOf<Int2x4>), "int2");
  EXPECT_EQ(BitsOf(kElementTypeOf<Int4x2>), 4);
  EXPECT_TRUE(IsFloat(kElementTypeOf<BFloat16>));
  EXPECT_FALSE(IsInteger(kElementTypeOf<bool>));
}

TEST(ElementType, KnowsNothingOfALaterOne) {
  EXPECT_EQ(KindOf(99), ElementKind::kUnknown);
  EXPECT_EQ(BitsOf(99), 0);
  EXPECT_THAT(ParseElementType("flaot32"), FailsAs(kInvalidArgument, "Did you mean \"float32\""));
}

TEST(Number, HoldsEveryInteger) {
  const Tensor largest = Tensor::Parse("18446744073709551615", kElementTypeOf<uint64_t>).value();
  EXPECT_THAT(largest.ToVector<uint64_t>(), ElementsAre(UINT64_MAX));
  EXPECT_THAT(Tensor::Scalar(INT64_MIN + 1).ToVector<int64_t>(), ElementsAre(INT64_MIN + 1));
}

TEST(Difference, HoldsFloatsToATolerance) {
  const Tensor reference = Tensor::Vector<float>({1, 2, 4});
  EXPECT_TRUE(Measure(Tensor::Vector<float>({1, 2, 4.000001F}), reference).passed());
  const Tensor off = Tensor::Vector<float>({1, 2.5, 4});
  const Difference difference = Measure(off, reference);
  EXPECT_EQ(difference.outside, 1);
  EXPECT_EQ(difference.max_absolute, 0.5);
  EXPECT_EQ(difference.max_relative, 0.25);
  EXPECT_THAT(difference.max_absolute_at, ElementsAre(1));
  EXPECT_TRUE(Measure(off, reference, {.atol = 0.5, .rtol = 0}).passed());
  EXPECT_FALSE(Measure(off, reference, {.atol = 0.49, .rtol = 0}).passed());
}

TEST(Difference, ExcusesNoIntegerShapeOrNan) {
  EXPECT_FALSE(Measure(Tensor::Scalar(INT64_MAX), Tensor::Scalar(INT64_MAX - 1)).passed());
  const Tensor one = Tensor::Vector<float>({1});
  EXPECT_NE(Measure(Tensor::Vector<float>({1, 1}), one, {.atol = 9}).mismatch, "");
  EXPECT_NE(Measure(Tensor::Vector<float>({NAN}), one, {.atol = 9}).mismatch, "");
}

}  // namespace
}  // namespace onnxedit
