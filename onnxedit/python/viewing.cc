// The editor and pictures.
#include "onnxedit/editor/server.h"
#include "onnxedit/picture/scene.h"
#include "onnxedit/python/module.h"

namespace onnxedit::python {
namespace {

std::string ViewModel(const PyModel& self, int port, bool browser) {
  const Model model = self->Get().Clone();
  absl::StatusOr<ViewResult> result;
  try {
    RunStoppably([&] { result = View(model, {port, browser}); });
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_KeyboardInterrupt)) throw;
  }
  return OrRaise(std::move(result)).script;
}

}  // namespace

void DefineViewing(nb::class_<PyModel>& model) {
  model
      .def("view", ViewModel, nb::kw_only(), "port"_a = 0, "browser"_a = true,
           "Serves the editor on a copy of the model, and prints its URL.\n\n"
           "At Ctrl-C it returns the edits made there, as a script for apply.")
      .def(
          "to_svg",
          [](const PyModel& self, bool expand, bool dark) {
            return self->Read([&](const Model& drawn) {
              return DrawSvg(drawn, expand, dark ? Theme::kDark : Theme::kLight);
            });
          },
          nb::kw_only(), "expand"_a = false, "dark"_a = false,
          "A picture of the graph. A large one has its groups closed, unless `expand`.");
}

}  // namespace onnxedit::python
