// The parts of the module. Classes come first, so that signatures can name them.
#ifndef ONNXEDIT_PYTHON_MODULE_H_
#define ONNXEDIT_PYTHON_MODULE_H_

#include <optional>
#include <string>

#include "onnxedit/check.h"
#include "onnxedit/python/arrays.h"
#include "onnxedit/python/handles.h"

namespace onnxedit::python {

struct PyFault {
  std::string message;
  bool is_warning;
  std::optional<PyNode> node;
  std::optional<PyValue> value;
};

// The mappings model.tensors and node.attributes.
struct PyTensors {
  PyModel model;
};
struct PyAttributes {
  PyNode node;
};

void AssignArray(const PyValue& constant, const ArrayLike& array);

void DefineReports(nb::module_& module);
void DefineGraph(nb::module_& module);
void DefineMappings(nb::module_& module);
void DefineFiles(nb::module_& module, nb::class_<PyModel>& model);
void DefineReading(nb::module_& module, nb::class_<PyModel>& model);
void DefineEdits(nb::module_& module, nb::class_<PyModel>& model);
void DefineTransactions(nb::module_& module, nb::class_<PyModel>& model);
void DefineSurgery(nb::class_<PyModel>& model);
void DefineViewing(nb::class_<PyModel>& model);
void DefineRunning(nb::module_& module, nb::class_<PyModel>& model);

}  // namespace onnxedit::python

#endif  // ONNXEDIT_PYTHON_MODULE_H_
