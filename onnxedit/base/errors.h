#ifndef ONNXEDIT_BASE_ERRORS_H_
#define ONNXEDIT_BASE_ERRORS_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "onnxedit/status_macros.h"  // IWYU pragma: export

namespace onnxedit {

// Where an error of the operating system keeps its number.
inline constexpr absl::string_view kErrnoPayload = "onnxedit/errno";

// The caller passed something malformed.
template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// The request is well formed, but this model does not allow it.
template <typename... Parts>
absl::Status Refused(const Parts&... parts) {
  return absl::FailedPreconditionError(absl::StrCat(parts...));
}

template <typename... Parts>
absl::Status NotFound(const Parts&... parts) {
  return absl::NotFoundError(absl::StrCat(parts...));
}

// Puts "CONTEXT: " in front of an error, and passes success through.
inline absl::Status WithContext(std::string_view context, const absl::Status& status) {
  if (status.ok()) return status;
  absl::Status placed(status.code(), absl::StrCat(context, ": ", status.message()));
  if (auto number = status.GetPayload(kErrnoPayload)) placed.SetPayload(kErrnoPayload, *number);
  return placed;
}

}  // namespace onnxedit

#endif  // ONNXEDIT_BASE_ERRORS_H_
