#include "onnxedit/python/arguments.h"

#include "onnxedit/base/errors.h"
#include "onnxedit/model/model_state.h"

namespace onnxedit::python {
std::string ToString(nb::handle text) {
  std::string result;
  if (!nb::try_cast(text, result)) RaiseWrongType("a str", text);
  return result;
}

std::filesystem::path ToPath(nb::handle path) {
  // This also refuses a path with a null byte, which the system would cut short.
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(path.ptr(), static_cast<void*>(&encoded)) == 0)
    throw nb::python_error();
  return nb::steal<nb::bytes>(encoded).c_str();
}

int64_t ToInteger(nb::handle number) {
  if (PyBool_Check(number.ptr()) || PyIndex_Check(number.ptr()) == 0)
    RaiseWrongType("an int", number);
  const int64_t result = PyLong_AsLongLong(number.ptr());
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  return result;
}

std::vector<nb::object> ToItems(nb::handle items) {
  if (items.is_none()) return {};
  if (nb::isinstance<nb::str>(items) || !nb::hasattr(items, "__iter__")) return {nb::borrow(items)};
  std::vector<nb::object> list;
  for (const nb::handle item : items) list.push_back(nb::borrow(item));
  return list;
}

std::vector<std::string> ToStrings(nb::handle items) {
  std::vector<std::string> strings;
  for (const nb::object& item : ToItems(items)) strings.push_back(ToString(item));
  return strings;
}

std::string ToName(nb::handle named) {
  if (nb::isinstance<PyNode>(named)) return nb::cast<const PyNode&>(named)->name();
  if (!nb::isinstance<PyValue>(named)) return ToString(named);
  const auto& value = nb::cast<const PyValue&>(named);
  if (!value->graph().is_main() &&
      value.model->Get().state().index->ValuesNamed(value->name()).size() > 1)
    Raise(Refused(Describe(*value), " has a namesake in another graph; set its name first"));
  return value->name();
}

std::string ToValueName(const PyModel& model, nb::handle value) {
  if (!nb::isinstance<nb::str>(value)) Own<Value>(*model.shared, value);
  return ToName(value);
}

std::vector<std::string> ToValueNames(const PyModel& model, nb::handle values) {
  std::vector<std::string> names;
  for (const nb::object& item : ToItems(values)) names.push_back(ToValueName(model, item));
  return names;
}

NodeFilter ToNodeFilter(const PyModel& model, nb::handle nodes, nb::handle ops) {
  NodeFilter filter{.op_types = ToStrings(ops)};
  for (const nb::object& item : ToItems(nodes)) {
    nb::isinstance<PyNode>(item) ? filter.handles.push_back(&Own<Node>(*model.shared, item))
                                 : filter.names.push_back(ToString(item));
  }
  if ((!nodes.is_none() && filter.names.empty() && filter.handles.empty()) ||
      (!ops.is_none() && filter.op_types.empty()))
    Raise(Invalid("the list of nodes or ops is empty"));
  return filter;
}

DimSpec ToDimSpec(nb::handle dim) {
  if (dim.is_none()) Raise(Invalid("a dim cannot be None: -1 leaves it open, and \"_\" keeps it"));
  if (!nb::isinstance<nb::str>(dim)) return ToInteger(dim);
  const std::vector<DimSpec> parsed = OrRaise(ParseDims(ToString(dim)));
  return parsed.size() == 1 ? parsed[0] : DimSpec(ToString(dim));
}

NamedDims ToNamedDims(nb::handle mapping) {
  return ToPairs(mapping, [](nb::handle dims) {
    if (nb::isinstance<nb::str>(dims)) return OrRaise(ParseDims(ToString(dims)));
    std::vector<DimSpec> specs;
    for (const nb::handle dim : dims) specs.push_back(ToDimSpec(dim));
    return specs;
  });
}

TensorValue ToAttribute(nb::handle value) {
  const bool is_dtype = PyType_Check(value.ptr()) || nb::hasattr(value, "isbuiltin");
  return is_dtype ? ElementTypeName(ToElementType(value)) : ToTensorValue(value);
}

}  // namespace onnxedit::python
