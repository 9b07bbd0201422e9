#ifndef ONNXEDIT_BASE_SAME_BYTES_H_
#define ONNXEDIT_BASE_SAME_BYTES_H_

#include <algorithm>

#include "onnxedit/base/blob.h"
#include "onnxedit/progress.h"

namespace onnxedit {

// In constant memory. False also if either cannot be read, or the work is cancelled.
inline bool SameBytes(const Blob& a, const Blob& b) {
  constexpr uint64_t kPiece = 64 << 10;
  if (a.size() != b.size()) return false;
  for (uint64_t at = 0; at < a.size(); at += kPiece) {
    const uint64_t size = std::min(kPiece, a.size() - at);
    const absl::StatusOr<Blob> x = a.Slice(at, size).Load();
    const absl::StatusOr<Blob> y = b.Slice(at, size).Load();
    if (!x.ok() || !y.ok() || x->view() != y->view() || !GoOn().ok()) return false;
  }
  return true;
}

}  // namespace onnxedit

#endif  // ONNXEDIT_BASE_SAME_BYTES_H_
