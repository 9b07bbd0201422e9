#include <cmath>

#include "tests/support.h"

namespace onnxedit {
namespace {

using Proto = onnx::TensorProto;

TEST(Tensor, ViewsOnlyAsItsOwnType) {
  const Tensor tensor = Tensor::Of<int32_t>({2, 2}, {1, 2, 3, 4}).value();
  EXPECT_THAT(tensor.View<int32_t>().value(), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(tensor.View<float>(), FailsWith("holds int32"));
  EXPECT_THAT(Tensor::Of<float>({3}, {1, 2}), FailsWith("needs 12 bytes"));
  const Tensor packed = Tensor::Parse("[1, -2, 7]", Proto::INT4).value();
  EXPECT_THAT(packed.View<Int4x2>().value(), ElementsAre(Int4x2{0xE1}, Int4x2{0x07}));
  const Tensor words = Tensor::Parse(R"(["a,b", "\"c\""])", Proto::STRING).value();
  EXPECT_THAT(words.View<std::string>().value(), ElementsAre("a,b", "\"c\""));
}

TEST(Tensor, EveryPatternOfEverySmallTypeSurvivesARoundTrip) {
  for (ElementType type = 1; type <= kElementTypeOf<Int2x4>; ++type) {
    const int bits = BitsOf(type);
    if (bits == 0 || bits > 16 || type == Proto::BOOL) continue;
    for (int pattern = 0; pattern < (1 << bits); pattern += bits == 16 ? 7 : 1) {
      const std::string bytes(reinterpret_cast<const char*>(&pattern), (bits + 7) / 8);
      const Tensor original = Tensor::FromBytes(type, {}, bytes).value();
      if (std::isnan(original.At(0))) continue;
      ASSERT_EQ(original.Cast(Proto::DOUBLE)->Cast(type).value(), original)
          << ElementTypeName(type) << " " << pattern;
      ASSERT_EQ(Tensor::Parse(original.ToString(), type).value(), original) << original.ToString();
    }
  }
}

TEST(Tensor, RefusesWhatWouldBecomeAnotherValue) {
  EXPECT_THAT(Tensor::Parse("1.5", Proto::INT32), FailsWith("does not fit"));
  EXPECT_THAT(Tensor::Parse("65520", Proto::FLOAT16), FailsWith("does not fit"));
  EXPECT_THAT(Tensor::Parse("inf", Proto::FLOAT8E4M3FN), FailsWith("does not fit"));
  EXPECT_THAT(Tensor::Parse("[[1, 2], [3]]", Proto::FLOAT), FailsWith("differ in length"));
  EXPECT_THAT(Tensor::Parse("[1, [2]]", Proto::FLOAT), FailsWith("differ in length"));
  EXPECT_EQ(Tensor::Parse("65519", Proto::FLOAT16)->At(0), 65504);
  EXPECT_EQ(Tensor::Parse("18446744073709551615", Proto::UINT64)->ToString(),
            "18446744073709551615");
}

TEST(Tensor, GoesThroughEachKindOfFile) {
  const Folder folder;
  const Tensor tensor = Tensor::Parse("[[1+2j, 3], [-1e-3j, 0]]", Proto::COMPLEX64).value();
  for (const char* name : {"t.npy", "t.pb", "t.bin"}) {
    ASSERT_THAT(WriteTensorFile(folder / name, tensor), IsOk());
    EXPECT_EQ(ReadTensorFile(folder / name, tensor.type(), tensor.dims()).value(), tensor);
  }
}

}  // namespace
}  // namespace onnxedit
