// nanobind, with the conversions that all of the module's files share.
#ifndef ONNXEDIT_PYTHON_CASTERS_H_
#define ONNXEDIT_PYTHON_CASTERS_H_

#include <algorithm>
#include <string>
#include <string_view>

#include "nanobind/nanobind.h"
#include "nanobind/stl/filesystem.h"  // IWYU pragma: export
#include "nanobind/stl/optional.h"    // IWYU pragma: export
#include "nanobind/stl/pair.h"        // IWYU pragma: export
#include "nanobind/stl/shared_ptr.h"  // IWYU pragma: export
#include "nanobind/stl/vector.h"      // IWYU pragma: export

namespace onnxedit::python {

namespace nb = nanobind;
using nb::literals::operator""_a;

template <size_t N>
struct Annotation {
  // NOLINTNEXTLINE(*-explicit-constructor)
  constexpr Annotation(const char (&source)[N]) { std::copy_n(source, N, text); }
  char text[N];
};

// Any object, under that annotation. The function converts it, and so can say what is wrong.
template <Annotation kAnnotation>
struct Py {
  nb::object object;
};

}  // namespace onnxedit::python

namespace nanobind::detail {

template <onnxedit::python::Annotation kAnnotation>
struct type_caster<onnxedit::python::Py<kAnnotation>> {
  NB_TYPE_CASTER(onnxedit::python::Py<kAnnotation>, const_name(kAnnotation.text))

  bool from_python(handle source, uint8_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    value.object = borrow(source);
    return true;
  }
  static handle from_cpp(const Value& source, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return source.object.inc_ref();
  }
};

// A model's names need not be UTF-8. Other bytes travel as they do in file names.
template <>
struct type_caster<std::string> {
  NB_TYPE_CASTER(std::string, const_name("str"))

  bool from_python(handle source, uint8_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    const object encoded =
        steal(PyUnicode_AsEncodedString(source.ptr(), "utf-8", "surrogateescape"));
    if (!encoded.is_valid()) {
      PyErr_Clear();
      return false;
    }
    value.assign(PyBytes_AsString(encoded.ptr()), PyBytes_Size(encoded.ptr()));
    return true;
  }
  static handle from_cpp(std::string_view text, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape");
  }
};

}  // namespace nanobind::detail

#endif  // ONNXEDIT_PYTHON_CASTERS_H_
