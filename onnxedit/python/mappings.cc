// model.tensors and node.attributes.
#include "absl/container/flat_hash_set.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/info.h"
#include "onnxedit/model/model_state.h"
#include "onnxedit/python/arguments.h"
#include "onnxedit/python/module.h"

namespace onnxedit::python {
namespace {

using Keys = Py<"collections.abc.Iterator[str]">;

// `keys` lists them. The rest of MutableMapping's methods build on the caller's.
template <typename Self, typename ListKeys>
nb::class_<Self> DefineMapping(nb::module_& module, const char* name, const char* signature,
                               const char* doc, ListKeys keys) {
  nb::class_<Self> type(module, name, nb::sig(signature), doc);
  type.def("__iter__", [keys](const Self& self) { return Keys{nb::iter(nb::cast(keys(self)))}; })
      .def("__len__", [keys](const Self& self) { return keys(self).size(); });
  // Unlike collections.abc, this is loaded at every start.
  const nb::object base = nb::module_::import_("_collections_abc").attr("MutableMapping");
  for (const char* method : {"get", "keys", "items", "values", "pop", "update", "__eq__"})
    type.attr(method) = base.attr(method);
  base.attr("register")(type);
  return type;
}

std::vector<std::string> TensorNames(const PyTensors& self) {
  absl::flat_hash_set<std::string_view> seen;
  return NamesOf(ListConstants(
      self.model->Get(), [&](const Value& value) { return seen.insert(value.name()).second; }));
}

// The main graph's, if several have the name. Null if there is none.
const Value* TensorNamed(const Model& model, const std::string& name) {
  const std::vector<const Value*> values = model.state().index->ValuesNamed(name);
  const auto found = std::ranges::find_if(values, &Value::has_data);
  return found == values.end() ? nullptr : *found;
}

// Keys are not patterns.
const Value& FindTensor(const Model& model, const std::string& name) {
  const Value* exact = TensorNamed(model, name);
  if (exact && exact->graph().is_main()) return *exact;
  if (!exact && FindConstants(model, name).ok())
    Raise(NotFound("no tensor is named ", Quote(name),
                   "; find_tensors and set_tensor take patterns"));
  return *OrRaise(FindConstant(model, name));
}

void DefineTensors(nb::module_& module) {
  DefineMapping<PyTensors>(
      module, "Tensors",
      "class Tensors(collections.abc.MutableMapping[str, numpy.typing.NDArray[typing.Any]])",
      "Initializers and Constant nodes of all graphs, by name.\n\n"
      "Reading gives a read-only view of the file, which later edits and saves do not change.\n"
      "Assigning copies, and keeps the tensor's dtype. Model.add_tensor adds a new one.",
      TensorNames)
      .def(
          "__contains__",
          [](const PyTensors& self, nb::handle key) {
            std::string name;
            return nb::try_cast(key, name) && TensorNamed(self.model->Get(), name) != nullptr;
          },
          "key"_a.none())
      .def("__getitem__",
           [](const PyTensors& self, const std::string& name) {
             return ReadArray(*self.model.shared, FindTensor(self.model->Get(), name));
           })
      .def("__setitem__",
           [](const PyTensors& self, const std::string& name, const ArrayLike& array) {
             AssignArray({self.model.shared, &FindTensor(self.model->Get(), name)}, array);
           })
      .def("__delitem__",
           [](const PyTensors& self, const std::string& name) {
             const std::string scope = FindTensor(self.model->Get(), name).graph().path();
             self.model->Edit([&](Model& model) { return RemoveTensor(model, name, scope); });
           })
      .def("__repr__", [](const PyTensors& self) {
        const std::vector<std::string> names = TensorNames(self);
        return absl::StrCat("<", Count(std::ssize(names), "tensor"), ": ", QuoteList(names, 4),
                            ">");
      });
}

nb::object AttributeToObject(const PyNode& node, const onnx::AttributeProto& attribute) {
  using Attribute = onnx::AttributeProto;
  const Model& model = node.model->Get();
  const auto list = [](const auto& field) {
    return nb::cast(std::vector(field.begin(), field.end()));
  };
  switch (attribute.has_ref_attr_name() ? Attribute::UNDEFINED : attribute.type()) {
    case Attribute::FLOAT:
      return nb::cast(attribute.f());
    case Attribute::INT:
      return nb::cast(attribute.i());
    case Attribute::STRING:
      return nb::cast(attribute.s());
    case Attribute::FLOATS:
      return list(attribute.floats());
    case Attribute::INTS:
      return list(attribute.ints());
    case Attribute::STRINGS:
      return list(attribute.strings());
    case Attribute::TENSOR:
      return ToArray(OrRaise(model.Read(attribute.t()))).object;
    case Attribute::GRAPH:
      for (const Graph* graph : node->subgraphs()) {
        if (graph->attribute_name() == attribute.name()) return Wrap(node.model, graph);
      }
      [[fallthrough]];
    default:
      return nb::cast(FormatAttribute(model, attribute));
  }
}

const onnx::AttributeProto& FindAttribute(const Node& node, const std::string& name) {
  if (!node.attribute(name)) Raise(NotFound(node.Describe(), " has no attribute ", Quote(name)));
  return *node.attribute(name);
}

void ChangeAttributes(const PyNode& node, const AttributeValues& values,
                      const std::vector<std::string>& remove) {
  const NodeFilter filter{.handles = {&*node}};
  node.model->Edit([&](Model& model) { return SetAttributes(model, filter, values, remove); });
}

void DefineAttributes(nb::module_& module) {
  DefineMapping<PyAttributes>(
      module, "Attributes", "class Attributes(collections.abc.MutableMapping[str, typing.Any])",
      "Those that a node spells out: numbers, strings, lists, arrays and graphs.\n\n"
      "A new value takes the type in the op's schema. Lists are copies.",
      [](const PyAttributes& self) {
        std::vector<std::string> names;
        for (const auto& attribute : self.node->proto().attribute())
          names.push_back(attribute.name());
        return names;
      })
      .def(
          "__contains__",
          [](const PyAttributes& self, nb::handle key) {
            std::string name;
            return nb::try_cast(key, name) && self.node->attribute(name) != nullptr;
          },
          "key"_a.none())
      .def("__getitem__",
           [](const PyAttributes& self, const std::string& name) {
             const SharedModel::Lease lease(*self.node.model);
             return Py<"typing.Any">{AttributeToObject(self.node, FindAttribute(*self.node, name))};
           })
      .def("__setitem__",
           [](const PyAttributes& self, const std::string& name, const Py<"typing.Any">& value) {
             ChangeAttributes(self.node, {{name, ToAttribute(value.object)}}, {});
           })
      .def("__delitem__", [](const PyAttributes& self,
                             const std::string& name) { ChangeAttributes(self.node, {}, {name}); })
      .def("__repr__", [](nb::handle self) {
        return nb::repr(nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(self));
      });
}

}  // namespace

void AssignArray(const PyValue& constant, const ArrayLike& array) {
  const TensorValue values = ToTensorValue(array.object);
  const std::string scope = constant->graph().path();
  const std::string name = constant->name();
  constant.model->Edit(
      [&](Model& model) { return SetTensors(model, {{name, values}}, {.scope = scope}); });
}

void DefineMappings(nb::module_& module) {
  DefineTensors(module);
  DefineAttributes(module);
}

}  // namespace onnxedit::python
