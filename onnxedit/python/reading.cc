// What a model tells without changing.
#include "absl/strings/str_join.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/diff.h"
#include "onnxedit/info.h"
#include "onnxedit/python/arguments.h"
#include "onnxedit/python/module.h"
#include "onnxedit/shape/value_shape.h"

namespace onnxedit::python {
namespace {

Tuple<PyValue> Interface(const PyModel& self, Port::Role role) {
  std::vector<const Value*> values;
  for (const Port* port : self->Get().interface(role)) values.push_back(&port->listed());
  return WrapAll<PyValue>(self.shared, values);
}

std::string Repr(const PyModel& self) {
  constexpr size_t kMostShown = 3;
  const Model& model = self->Get();
  const auto side = [&](Port::Role role) {
    const std::vector<const Port*> ports = model.interface(role);
    std::vector<std::string> shown;
    for (const Port* port : std::span(ports).first(std::min(ports.size(), kMostShown)))
      shown.push_back(
          Escape(absl::StrCat(port->listed().name(), ": ", FormatType(port->proto().type()))));
    if (ports.size() > kMostShown)
      shown.push_back(absl::StrCat(ports.size() - kMostShown, " more"));
    return absl::StrJoin(shown, ", ");
  };
  const ModelInfo info = Summarize(model);
  return absl::StrCat(
      "<Model ", model.path().empty() ? "" : Quote(model.path().filename().native()) + " ", "(",
      side(Port::Role::kInput), ") -> (", side(Port::Role::kOutput), "), opset ", model.opset(),
      ", ", Count(info.nodes, "node"), ", ", FormatBytes(info.weight_bytes), " of weights>");
}

// So that assigning to it fails and does not pass for an edit.
template <typename List, typename Key, typename Item>
nb::object ReadOnlyDict(const List& list, Key key, Item item) {
  std::vector<std::pair<std::string, std::decay_t<decltype(std::invoke(item, list[0]))>>> pairs;
  for (const auto& entry : list)
    pairs.emplace_back(std::invoke(key, entry), std::invoke(item, entry));
  return nb::steal(PyDictProxy_New(ToDict(pairs).ptr()));
}

std::vector<PyFault> CheckModel(const PyModel& self) {
  std::vector<PyFault> faults;
  for (Fault& fault : self->Read(
           [](const Model& model) { return absl::StatusOr<std::vector<Fault>>(Check(model)); })) {
    faults.push_back({std::move(fault.message), fault.is_warning, IfAny(self.shared, fault.node),
                      IfAny(self.shared, fault.value)});
  }
  return faults;
}

PyNode OneNode(const PyModel& self, const std::string& name) {
  const std::vector<const Node*> nodes = OrRaise(SelectNodes(self->Get(), {.names = {name}}));
  if (nodes.size() > 1)
    Raise(Refused(Quote(name), " means ", nodes.size(), " nodes; see find_nodes"));
  return {self.shared, nodes[0]};
}

}  // namespace

void DefineReading(nb::module_& module, nb::class_<PyModel>& model) {
  using Entry = onnx::StringStringEntryProto;
  using Import = onnx::OperatorSetIdProto;
  model.def("__repr__", Repr)
      .def_prop_ro(
          "path",
          [](const PyModel& self) {
            return self->Get().path().empty() ? std::nullopt : std::optional(self->Get().path());
          },
          "The file that it was loaded from.")
      .def_prop_ro(
          "data_files",
          [](const PyModel& self) {
            const std::span<const DataFile> files = self->Get().data_files();
            return std::vector(files.begin(), files.end());
          },
          nb::rv_policy::move)
      .def_prop_ro("ir_version",
                   [](const PyModel& self) { return self->Get().structure().ir_version(); })
      .def_prop_ro(
          "opset", [](const PyModel& self) { return self->Get().opset(); },
          "Of the standard domain.")
      .def_prop_ro(
          "opsets", [](const PyModel& self)->Py<"collections.abc.Mapping[str, int]"> {
            return {ReadOnlyDict(self->Get().structure().opset_import(), &Import::domain,
                                 &Import::version)};
          },
          "By domain.")
      .def_prop_ro(
          "producer",
          [](const PyModel& self) {
            const onnx::ModelProto& proto = self->Get().structure();
            return std::pair(proto.producer_name(), proto.producer_version());
          },
          "Its name and version.")
      .def_prop_ro(
          "metadata",
          [](const PyModel& self) -> Texts {
            return {
                ReadOnlyDict(self->Get().structure().metadata_props(), &Entry::key, &Entry::value)};
          },
          "set_metadata changes it.")
      .def_prop_ro("inputs",
                   [](const PyModel& self) { return Interface(self, Port::Role::kInput); })
      .def_prop_ro("outputs",
                   [](const PyModel& self) { return Interface(self, Port::Role::kOutput); })
      .def_prop_ro(
          "nodes",
          [](const PyModel& self) { return WrapAll<PyNode>(self.shared, self->Get().nodes()); },
          "Of the main graph, then of subgraphs and functions. A loop over them may edit.")
      .def_prop_ro(
          "tensors", [](const PyModel& self) { return PyTensors{self}; },
          "Initializers and Constant nodes, as arrays by name.")
      .def_prop_ro(
          "graph", [](const PyModel& self) { return PyGraph{self.shared, &self->Get().graph()}; },
          "The main graph.")
      .def_prop_ro("functions",
                   [](const PyModel& self) {
                     return WrapAll<PyGraph>(self.shared, self->Get().functions());
                   })
      .def("node", OneNode, "name"_a, "The node of that name, in any graph.")
      .def(
          "value",
          [](const PyModel& self, const std::string& name, const std::string& scope) {
            return PyValue{self.shared, OrRaise(FindValue(self->Get(), name, scope))};
          },
          "name"_a, nb::kw_only(), "scope"_a = "", "The value of that name, in any graph.")
      .def(
          "find_nodes",
          [](const PyModel& self, Optional<Strings> pattern, Optional<Strings> op) {
            NodeFilter filter = ToNodeFilter(self, ObjectOf(pattern), ObjectOf(op));
            filter.may_miss = true;
            return WrapAll<PyNode>(self.shared, OrRaise(SelectNodes(self->Get(), filter)));
          },
          "pattern"_a = nb::none(), nb::kw_only(), "op"_a = nb::none(),
          "By name or glob, and by op. Empty if there are none.")
      .def(
          "find_tensors",
          [](const PyModel& self, const std::string& pattern, const std::string& scope) {
            if (!scope.empty()) OrRaise(SelectScopes(self->Get(), scope));
            return WrapAll<PyValue>(
                self.shared,
                FindConstants(self->Get(), pattern, scope).value_or(std::vector<const Value*>()));
          },
          "pattern"_a = "*", nb::kw_only(), "scope"_a = "",
          "Constants by name or glob. Empty if there are none.")
      .def(
          "info", [](const PyModel& self) { return Summarize(self->Get()); },
          "Counts ops and parameters.")
      .def("check", CheckModel,
           "Every fault and warning: ONNX's full check, and what that misses.");

  module.def(
      "diff",
      [](const PyModel& a, const PyModel& b) {
        const SharedModel::Lease lease(*b.shared);
        const Model& second = b->Get();
        return a->Read([&](const Model& first) { return Diff(first, second); });
      },
      "a"_a, "b"_a, "What differs between two models, weights included.");
}

}  // namespace onnxedit::python
