// Python's arguments as the library's.
#ifndef ONNXEDIT_PYTHON_ARGUMENTS_H_
#define ONNXEDIT_PYTHON_ARGUMENTS_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "onnxedit/dims.h"
#include "onnxedit/python/arrays.h"
#include "onnxedit/python/handles.h"
#include "onnxedit/select.h"
#include "onnxedit/surgery.h"

namespace onnxedit::python {

using Strings = Py<"str | collections.abc.Iterable[str]">;
using ValueName = Py<"str | onnxedit.Value">;
using ValueNames = Py<"str | onnxedit.Value | collections.abc.Iterable[str | onnxedit.Value]">;
using NodeNames = Py<"str | onnxedit.Node | collections.abc.Iterable[str | onnxedit.Node]">;
using Texts = Py<"collections.abc.Mapping[str, str]">;
// Mapping is invariant in its keys, which are names or handles.
using Renames = Py<"collections.abc.Mapping[typing.Any, str | onnxedit.Value]">;
using DimsByName =
    Py<"collections.abc.Mapping[typing.Any, collections.abc.Iterable[typing.SupportsIndex | str]]">;
using ArraysByName =
    Py<"collections.abc.Mapping[typing.Any, numpy.typing.ArrayLike | os.PathLike[str]]">;
using AttributesByName = Py<"collections.abc.Mapping[str, typing.Any]">;

template <typename T>
using Optional = const std::optional<T>&;

template <typename T>
nb::object ObjectOf(const std::optional<T>& given) {
  return given ? given->object : nb::none();
}

std::string ToString(nb::handle text);
std::filesystem::path ToPath(nb::handle path);
int64_t ToInteger(nb::handle number);
// None is empty, and a string or a handle is a list of one.
std::vector<nb::object> ToItems(nb::handle items);
std::vector<std::string> ToStrings(nb::handle items);

// A string, or the name of a handle.
std::string ToName(nb::handle named);

// These take patterns and handles, which must be of `model`.
std::string ToValueName(const PyModel& model, nb::handle value);
std::vector<std::string> ToValueNames(const PyModel& model, nb::handle values);
// An empty list is an error: it does not mean all nodes.
NodeFilter ToNodeFilter(const PyModel& model, nb::handle nodes, nb::handle ops = nb::none());

// In the mapping's order. None is empty.
template <typename Convert>
auto ToPairs(nb::handle mapping, Convert convert) {
  std::vector<std::pair<std::string, decltype(convert(mapping))>> pairs;
  if (mapping.is_none()) return pairs;
  if (!nb::hasattr(mapping, "items")) RaiseWrongType("a dict", mapping);
  for (const nb::handle item : mapping.attr("items")())
    pairs.emplace_back(ToName(nb::object(item[0])), convert(nb::object(item[1])));
  return pairs;
}

DimSpec ToDimSpec(nb::handle dim);
NamedDims ToNamedDims(nb::handle mapping);
// As ToTensorValue; a dtype will do for `to`.
TensorValue ToAttribute(nb::handle value);

// An edit that takes only a list of values, as a method.
template <auto kEdit>
EditReport OnValues(const PyModel& self, const ValueNames& values) {
  const std::vector<std::string> names = ToValueNames(self, values.object);
  return self->Edit([&](Model& model) { return kEdit(model, names); });
}

template <typename Pairs>
nb::dict ToDict(const Pairs& pairs) {
  nb::dict dict;
  for (const auto& [key, value] : pairs) dict[nb::cast(key)] = nb::cast(value);
  return dict;
}

}  // namespace onnxedit::python

#endif  // ONNXEDIT_PYTHON_ARGUMENTS_H_
