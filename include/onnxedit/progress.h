#ifndef ONNXEDIT_PROGRESS_H_
#define ONNXEDIT_PROGRESS_H_

#include <cstdint>
#include <functional>
#include <stop_token>

#include "absl/status/status.h"

namespace onnxedit {

// Called now and then during long work, from one thread at a time. Returning false cancels the
// work, which then fails with absl::StatusCode::kCancelled.
using Progress = std::function<bool(uint64_t done, uint64_t total)>;

// While it lives, long work on this thread is cancelled in the same way soon after a stop is
// requested, also in the middle of a run. A cancelled edit or save changes nothing.
class StopScope {
 public:
  explicit StopScope(std::stop_token token);
  StopScope(const StopScope&) = delete;
  StopScope& operator=(const StopScope&) = delete;
  ~StopScope();

  // The innermost scope's; one that never stops if there is none.
  static const std::stop_token& token();

 private:
  std::stop_token outer_;
};

// Tells `progress`, if there is one, and fails if the work is to be cancelled.
absl::Status GoOn(const Progress& progress = {}, uint64_t done = 0, uint64_t total = 0);

}  // namespace onnxedit

#endif  // ONNXEDIT_PROGRESS_H_
