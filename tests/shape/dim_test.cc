#include <array>
#include <random>

#include "tests/support.h"

namespace onnxedit {
namespace {

TEST(Dim, EqualSizesCompareEqual) {
  const Dim n = Dim::Symbol("n");
  const Dim m = Dim::Symbol("m");
  EXPECT_EQ((n + m) * (n - m), (n * n) - (m * m));
  EXPECT_EQ(FloorDiv(n * m * 768, m * 12), n * 64);
  EXPECT_EQ(FloorDiv((n * 4) + 5, 2), (n * 2) + 2);
  EXPECT_EQ(Min(n, n + m), n);
  EXPECT_EQ(Max(n, m), Max(m, n));
  EXPECT_NE(FloorDiv(n, 2) * 2, n);
  EXPECT_NE(n, Dim::Symbol("n", Dim::Origin::kOpaque));
  EXPECT_FALSE((Dim(int64_t{1} << 62) * 4).is_known());
}

TEST(Dim, AgreesWithPlainIntegers) {
  std::mt19937 random(1);
  int known = 0;
  for (int round = 0; round < 2000; ++round) {
    const std::array<int64_t, 2> sizes = {static_cast<int64_t>(random() % 6),
                                          static_cast<int64_t>(random() % 50)};
    std::vector<std::pair<Dim, int64_t>> terms = {
        {Dim::Symbol("a"), sizes[0]}, {Dim::Symbol("b"), sizes[1]}, {1, 1}, {2, 2}, {3, 3}};
    for (int step = 0; step < 5; ++step) {
      const auto [x, i] = terms[random() % terms.size()];
      const auto [y, j] = terms[random() % terms.size()];
      if (x.IsAtLeast(y)) {
        ASSERT_GE(i, j) << x.ToString() << " and " << y.ToString();
      }
      const size_t op = random() % 6;
      if (op == 0) terms.emplace_back(x + y, i + j);
      if (op == 1) terms.emplace_back(x - y, i - j);
      if (op == 2) terms.emplace_back(x * y, i * j);
      if (op == 3) terms.emplace_back(Min(x, y), std::min(i, j));
      if (op == 4) terms.emplace_back(Max(x, y), std::max(i, j));
      if (op == 5 && j > 0) terms.emplace_back(FloorDiv(x, y), (i / j) - (i % j < 0 ? 1 : 0));
    }
    for (const auto& [dim, expected] : terms) {
      if (!dim.is_known()) continue;
      ++known;
      const Dim value =
          dim.Substitute([&](const Dim& symbol) { return sizes[*symbol.symbol() == "b" ? 1 : 0]; });
      ASSERT_EQ(value.constant(), expected) << dim.ToString();
    }
  }
  EXPECT_GT(known, 18000);
}

}  // namespace
}  // namespace onnxedit
