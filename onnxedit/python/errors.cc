#include "onnxedit/python/errors.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "onnxedit/base/errors.h"

namespace onnxedit::python {
namespace {

// The module holds them for good.
struct {
  nb::handle base, invalid, not_found, refused, removed;
} errors;

// The library names the command's options: "pass --keep-targets" becomes "pass keep_targets=".
std::string InPythonWords(std::string_view original) {
  const std::string reworded =
      absl::StrReplaceAll(original, {{"--list-rules", "simplify_rules()"},
                                     {"`onnxedit --help`", "The command's help"},
                                     {"pass --fill", "call set_tensor with fill=True"}});
  const std::string_view message = reworded;
  std::string text;
  bool quoted = false;
  for (size_t i = 0; i < message.size(); ++i) {
    quoted ^= message[i] == '"';
    if (quoted || !message.substr(i).starts_with("--") ||
        (i > 0 && absl::ascii_isalnum(message[i - 1]))) {
      text += message[i];
      continue;
    }
    const size_t end = std::min(
        message.find_first_not_of("-abcdefghijklmnopqrstuvwxyz0123456789", i), message.size());
    absl::StrAppend(&text, absl::StrReplaceAll(message.substr(i + 2, end - i - 2), {{"-", "_"}}),
                    "=");
    i = end - 1;
  }
  return text;
}

[[noreturn]] void Throw(nb::handle type, const nb::object& value) {
  PyErr_SetObject(type.ptr(), value.ptr());
  throw nb::python_error();
}

}  // namespace

void DefineErrors(nb::module_& module) {
  const auto define = [&](const char* name, const char* doc, const nb::tuple& bases) {
    const nb::handle type = PyErr_NewExceptionWithDoc(absl::StrCat("onnxedit.", name).c_str(), doc,
                                                      bases.ptr(), nullptr);
    module.attr(name) = type;
    return type;
  };
  const auto also = [](PyObject* builtin) {
    return nb::make_tuple(errors.base, nb::handle(builtin));
  };
  errors.base = define("Error", "The base of this module's errors. Trouble with files is OSError.",
                       nb::make_tuple(nb::handle(PyExc_Exception)));
  errors.invalid =
      define("InvalidError", "An argument or a file is malformed.", also(PyExc_ValueError));
  errors.not_found =
      define("NotFoundError", "The model has nothing of that name.", also(PyExc_KeyError));
  // KeyError would show the sentence as a repr.
  errors.not_found.attr("__str__") = nb::handle(PyExc_Exception).attr("__str__");
  errors.refused = define("RefusedError", "This model does not allow that; nothing was changed.",
                          nb::make_tuple(errors.base));
  errors.removed = define("RemovedError", "An edit has removed that node, value or graph.",
                          also(PyExc_ReferenceError));
}

void Raise(const absl::Status& error) {
  const nb::object message = nb::cast(InPythonWords(error.message()));
  if (const auto number = error.GetPayload(kErrnoPayload))
    Throw(PyExc_OSError, nb::make_tuple(std::stoi(std::string(*number)), message));
  switch (error.code()) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kOutOfRange:
    case absl::StatusCode::kDataLoss:
      Throw(errors.invalid, message);
    case absl::StatusCode::kNotFound:
      Throw(errors.not_found, message);
    case absl::StatusCode::kFailedPrecondition:
    case absl::StatusCode::kAlreadyExists:
      Throw(errors.refused, message);
    default:
      Throw(errors.base, message);
  }
}

void RaiseRemoved(std::string_view what) {
  Throw(errors.removed, nb::cast(absl::StrCat(what, " is no longer in the model")));
}

void RaiseWrongType(std::string_view wanted, nb::handle given) {
  Throw(PyExc_TypeError,
        nb::cast(absl::StrCat("expected ", wanted, ", not ", nb::inst_name(given).c_str())));
}

}  // namespace onnxedit::python
