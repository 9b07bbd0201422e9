// Nodes, values and graphs as Python holds them.
#ifndef ONNXEDIT_PYTHON_HANDLES_H_
#define ONNXEDIT_PYTHON_HANDLES_H_

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "onnxedit/base/errors.h"
#include "onnxedit/python/shared_model.h"

namespace onnxedit::python {

inline bool IsGone(const Graph& graph) { return graph.is_removed(); }
inline bool IsGone(const Node& node) { return node.is_removed() || node.graph().is_removed(); }
// A faulty model may read a value that it never defines.
inline bool IsGone(const Value& value) {
  return (!value.is_defined() && value.is_unused()) || value.graph().is_removed();
}
std::string Describe(const Graph& graph);
std::string Describe(const Node& node);
std::string Describe(const Value& value);

template <typename Part>
struct Handle {
  bool is_removed() const { return model->Get(), IsGone(*part); }
  // These raise once it is removed.
  const Part& operator*() const {
    if (is_removed()) RaiseRemoved(Describe(*part));
    return *part;
  }
  const Part* operator->() const { return &**this; }

  std::shared_ptr<SharedModel> model;
  const Part* part;
};

using PyGraph = Handle<Graph>;
using PyNode = Handle<Node>;
using PyValue = Handle<Value>;

template <typename Part>
const Part& Own(const SharedModel& model, nb::handle object) {
  if (!nb::isinstance<Handle<Part>>(object)) RaiseWrongType("a name or a handle", object);
  const auto& handle = nb::cast<const Handle<Part>&>(object);
  if (handle.model.get() != &model) Raise(Invalid(Describe(*handle), " belongs to another model"));
  return *handle;
}

template <typename Part>
std::optional<Handle<Part>> IfAny(const std::shared_ptr<SharedModel>& model, const Part* part) {
  return part ? std::optional(Handle<Part>{model, part}) : std::nullopt;
}

// None for null.
template <typename Part>
nb::object Wrap(const std::shared_ptr<SharedModel>& model, const Part* part) {
  return part ? nb::cast(Handle<Part>{model, part}) : nb::none();
}

// A tuple, so that assigning to an item fails and does not pass for an edit.
template <typename Part>
using Tuple = nb::typed<nb::tuple, Part, nb::ellipsis>;

template <typename Element, typename Parts>
Tuple<Element> WrapAll(const std::shared_ptr<SharedModel>& model, const Parts& parts) {
  // Allocating may run finalizers, and so other threads.
  const SharedModel::Lease lease(*model, SharedModel::Lease::kGlance);
  auto tuple = nb::steal<Tuple<Element>>(PyTuple_New(std::ssize(parts)));
  if (!tuple.is_valid()) throw nb::python_error();
  for (Py_ssize_t i = 0; const auto* part : parts)
    PyTuple_SET_ITEM(tuple.ptr(), i++, Wrap(model, part).release().ptr());
  return tuple;
}

}  // namespace onnxedit::python

#endif  // ONNXEDIT_PYTHON_HANDLES_H_
