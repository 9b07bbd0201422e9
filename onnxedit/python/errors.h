// Statuses as exceptions.
#ifndef ONNXEDIT_PYTHON_ERRORS_H_
#define ONNXEDIT_PYTHON_ERRORS_H_

#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "onnxedit/python/casters.h"

namespace onnxedit::python {

void DefineErrors(nb::module_& module);

[[noreturn]] void Raise(const absl::Status& error);
// `what` is as in `Relu node "a"`.
[[noreturn]] void RaiseRemoved(std::string_view what);
// "expected WANTED, not TYPE".
[[noreturn]] void RaiseWrongType(std::string_view wanted, nb::handle given);

inline void OrRaise(const absl::Status& status) {
  if (!status.ok()) Raise(status);
}
template <typename T>
T OrRaise(absl::StatusOr<T> result) {
  OrRaise(result.status());
  return *std::move(result);
}

}  // namespace onnxedit::python

#endif  // ONNXEDIT_PYTHON_ERRORS_H_
