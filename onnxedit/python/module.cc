#include "onnxedit/python/module.h"

#include "onnxedit/python/arrays.h"

NB_MODULE(onnxedit, module) {
  namespace py = onnxedit::python;
  module.doc() = R"(Reads, edits and runs ONNX models of any size. Every edit is checked.

    model = onnxedit.load("in.onnx")
    model.set_dims({"input": [1, 3, 224, 224]})
    model.save("out.onnx"))";
  module.attr("__version__") = ONNXEDIT_VERSION;
  // Daemon threads and tracebacks may hold handles until the very end.
  nanobind::set_leak_warnings(false);
  nanobind::class_<py::PyModel> model(
      module, "Model", nanobind::is_weak_referenceable(),
      "An ONNX model, whose large weights stay in their files.\n\n"
      "Edits change it in place and return a report. One that fails changes nothing.");
  py::GuardForks();
  py::DefineErrors(module);
  py::DefineArrays(module);
  py::DefineReports(module);
  py::DefineGraph(module);
  py::DefineMappings(module);
  py::DefineFiles(module, model);
  py::DefineReading(module, model);
  py::DefineEdits(module, model);
  py::DefineTransactions(module, model);
  py::DefineSurgery(model);
  py::DefineRunning(module, model);
  py::DefineViewing(model);
}
