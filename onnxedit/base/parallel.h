#ifndef ONNXEDIT_BASE_PARALLEL_H_
#define ONNXEDIT_BASE_PARALLEL_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace onnxedit {

// Calls `work` with 0, 1, ... on all cores. The calls start in that order.
inline void ParallelFor(uint64_t count, absl::FunctionRef<void(uint64_t)> work) {
  constexpr uint64_t kMostThreads = 16;  // Memory is the limit before that.
  static const uint64_t kCores = std::thread::hardware_concurrency();
  std::atomic<uint64_t> next = 0;
  const auto take_turns = [&] {
    for (uint64_t index = next++; index < count; index = next++) work(index);
  };
  std::vector<std::jthread> helpers;
  while (helpers.size() + 1 < std::min({count, kCores, kMostThreads}))
    helpers.emplace_back(take_turns);
  take_turns();
}

}  // namespace onnxedit

#endif  // ONNXEDIT_BASE_PARALLEL_H_
