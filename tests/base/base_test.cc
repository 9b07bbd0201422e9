#include "onnxedit/base/encoding.h"
#include "tests/support.h"

namespace onnxedit {
namespace {

absl::StatusOr<std::pair<int, int>> Divide(int a, int b) {
  if (b == 0) return absl::OutOfRangeError("by zero");
  return std::pair(a / b, a % b);
}

absl::StatusOr<int> Use(const absl::Status& first, int divisor) {
  ABSL_RETURN_IF_ERROR(first);
  ABSL_ASSIGN_OR_RETURN((const auto [quotient, rest]), Divide(7, divisor));
  ABSL_ASSIGN_OR_RETURN(const auto moved,
                        absl::StatusOr<std::unique_ptr<int>>(std::make_unique<int>(rest)));
  return (10 * quotient) + *moved;
}

TEST(StatusMacros, PassOnTheFirstErrorOrTheValue) {
  EXPECT_EQ(Use(absl::OkStatus(), 2).value(), 31);
  EXPECT_THAT(Use(absl::OkStatus(), 0), FailsAs(kOutOfRange, "by zero"));
  EXPECT_THAT(Use(absl::AbortedError("first"), 0), FailsAs(kAborted, "first"));
}

TEST(Encoding, TellsUtf8FromItsNearMisses) {
  const std::string edges = ToUtf8(U"\x7F\x80\x7FF\x800\xFFFF\x10000\x10FFFF");
  EXPECT_EQ(edges, "\x7F\xC2\x80\xDF\xBF\xE0\xA0\x80\xEF\xBF\xBF\xF0\x90\x80\x80\xF4\x8F\xBF\xBF");
  EXPECT_TRUE(IsUtf8(edges));
  for (const char* bad : {"\x80", "\xC3", "\xC3(", "\xC1\xBF", "\xE0\x9F\xBF", "\xED\xA0\x80",
                          "\xF0\x8F\xBF\xBF", "\xF4\x90\x80\x80", "\xF8\x88\x80\x80\x80"}) {
    EXPECT_FALSE(IsUtf8(bad)) << testing::PrintToString(bad);
  }
}

TEST(Encoding, GivesTheCheckValueOfCrc32c) { EXPECT_EQ(Crc32c("123456789"), 0xE3069283); }

TEST(Progress, CancelsWhenTheCallbackSaysSo) {
  const Progress first_half = [](uint64_t done, uint64_t total) { return 2 * done < total; };
  EXPECT_THAT(GoOn(first_half, 1, 4), IsOk());
  EXPECT_EQ(GoOn(first_half, 3, 4).code(), kCancelled);
}

TEST(StopScope, CancelsOnlyWhileItIsTheInnermost) {
  std::stop_source source;
  {
    const StopScope scope(source.get_token());
    EXPECT_THAT(GoOn(), IsOk());
    source.request_stop();
    {
      const StopScope inner{std::stop_token()};
      EXPECT_THAT(GoOn(), IsOk());
    }
    EXPECT_EQ(GoOn().code(), kCancelled);
  }
  EXPECT_THAT(GoOn(), IsOk());
}

}  // namespace
}  // namespace onnxedit
