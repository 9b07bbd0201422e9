#include "onnxedit/progress.h"

#include <utility>

namespace onnxedit {
namespace {

thread_local std::stop_token current;

}  // namespace

StopScope::StopScope(std::stop_token token) : outer_(std::exchange(current, std::move(token))) {}
StopScope::~StopScope() { current = std::move(outer_); }
const std::stop_token& StopScope::token() { return current; }

absl::Status GoOn(const Progress& progress, uint64_t done, uint64_t total) {
  const bool stops = current.stop_requested() || (progress && !progress(done, total));
  return stops ? absl::CancelledError("cancelled; nothing was changed") : absl::OkStatus();
}

}  // namespace onnxedit
