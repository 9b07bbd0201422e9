// Tensors as NumPy arrays. NumPy is imported only when one is needed.
#ifndef ONNXEDIT_PYTHON_ARRAYS_H_
#define ONNXEDIT_PYTHON_ARRAYS_H_

#include "onnxedit/constants.h"
#include "onnxedit/python/shared_model.h"
#include "onnxedit/tensor.h"

namespace onnxedit::python {

using Array = Py<"numpy.typing.NDArray[typing.Any]">;
using Arrays = Py<"dict[str, numpy.typing.NDArray[typing.Any]]">;
using ArrayLike = Py<"numpy.typing.ArrayLike | os.PathLike[str]">;
using DtypeLike = Py<"numpy.typing.DTypeLike">;

void DefineArrays(nb::module_& module);

nb::object ToDtype(ElementType type);
// From a name, or whatever numpy.dtype takes.
ElementType ToElementType(nb::handle dtype);

// A read-only view. Strings and the 4- and 2-bit types are copied, as NumPy lays them out
// otherwise.
Array ToArray(const Tensor& tensor);
// For the results of a run, which nothing else holds.
Arrays ToWritableArrays(const NamedTensors& tensors);
// Read-only, and independent of the model and its files.
Array ReadArray(SharedModel& model, const Value& constant);

// Copies whatever numpy.asarray takes.
Tensor ToTensor(nb::handle array);
// Arrays as they are, paths as files, and Python's numbers, strings and lists as literals.
TensorValue ToTensorValue(nb::handle value);

}  // namespace onnxedit::python

#endif  // ONNXEDIT_PYTHON_ARRAYS_H_
