#ifndef ONNXEDIT_PROGRESS_H_
#define ONNXEDIT_PROGRESS_H_

#include <cstdint>
#include <functional>

namespace onnxedit {

// Called now and then during long work, from one thread at a time. Returning false cancels the
// work, which then fails with absl::StatusCode::kCancelled.
using Progress = std::function<bool(uint64_t done, uint64_t total)>;

}  // namespace onnxedit

#endif  // ONNXEDIT_PROGRESS_H_
