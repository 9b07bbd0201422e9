// ABSL_RETURN_IF_ERROR(status) and ABSL_ASSIGN_OR_RETURN(variable, status_or), on any Abseil.
#ifndef ONNXEDIT_STATUS_MACROS_H_
#define ONNXEDIT_STATUS_MACROS_H_

#include <utility>

#include "absl/base/config.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"

// By version, since a newer Abseil's header may lie further along the include path.
#if !defined(ABSL_LTS_RELEASE_VERSION) || ABSL_LTS_RELEASE_VERSION >= 20260526
#include "absl/status/status_macros.h"  // IWYU pragma: export
#endif

// Before that version Abseil has neither. These take no `<< "context"` and no third argument.
#ifndef ABSL_RETURN_IF_ERROR
#define ABSL_RETURN_IF_ERROR(...)                                              \
  do {                                                                         \
    if (::absl::Status onnxedit_status = (__VA_ARGS__); !onnxedit_status.ok()) \
      return onnxedit_status;                                                  \
  } while (false)
#endif

#ifndef ABSL_ASSIGN_OR_RETURN
#define ABSL_ASSIGN_OR_RETURN(variable, expression) \
  ONNXEDIT_ASSIGN_OR_RETURN(ONNXEDIT_JOIN(onnxedit_result_, __COUNTER__), variable, expression)
#define ONNXEDIT_ASSIGN_OR_RETURN(result, variable, expression) \
  auto result = (expression);                                   \
  if (!result.ok()) return std::move(result).status();          \
  ONNXEDIT_JOIN(ONNXEDIT_DROP_, ONNXEDIT_UNWRAP variable) = *std::move(result)

// A variable with a comma comes in brackets, as in `(auto [a, b])`. With or without them,
// `ONNXEDIT_UNWRAP variable` starts with that word, which the join turns into an empty macro.
#define ONNXEDIT_UNWRAP(...) ONNXEDIT_UNWRAP __VA_ARGS__
#define ONNXEDIT_DROP_ONNXEDIT_UNWRAP
#define ONNXEDIT_JOIN(first, ...) ONNXEDIT_JOIN_EXPANDED(first, __VA_ARGS__)
#define ONNXEDIT_JOIN_EXPANDED(first, ...) first##__VA_ARGS__
#endif

#endif  // ONNXEDIT_STATUS_MACROS_H_
