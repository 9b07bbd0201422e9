// model.tensors and node.attributes.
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
  // A failed lookup would spend its time on suggestions.
  type.def(
      "get",
      [](nb::handle self, nb::handle key, nb::handle otherwise) -> nb::object {
        return PySequence_Contains(self.ptr(), key.ptr()) == 0 ? nb::borrow(otherwise)
                                                               : nb::object(self[key]);
      },
      "key"_a.none(), "default"_a.none() = nb::none());
  // Unlike collections.abc, this is loaded at every start.
  const nb::object base = nb::module_::import_("_collections_abc").attr("MutableMapping");
  for (const char* method : {"keys", "items", "values", "pop", "popitem", "clear", "update",
                             "setdefault", "__eq__", "_MutableMapping__marker"})
    type.attr(method) = base.attr(method);
  base.attr("register")(type);
  return type;
}

constexpr std::string_view kIn = " (in ";

std::vector<const Value*> TensorsNamed(const Model& model, std::string_view name) {
  std::vector<const Value*> values = model.state().index->ValuesNamed(name);
  std::erase_if(values, [](const Value* value) { return !value->has_data(); });
  return values;
}

// "NAME", or "NAME (in SCOPE)" for one of a subgraph that has a namesake.
std::string KeyOf(const Model& model, const Value& tensor) {
  if (tensor.graph().is_main() || TensorsNamed(model, tensor.name()).size() == 1)
    return tensor.name();
  return absl::StrCat(tensor.name(), kIn, tensor.graph().path(), ")");
}

std::vector<std::string> TensorNames(const PyTensors& self) {
  const Model& model = self.model->Get();
  std::vector<std::string> keys;
  for (const Value* tensor : ListConstants(model)) keys.push_back(KeyOf(model, *tensor));
  return keys;
}

// By its key or its handle. Null if there is none.
const Value* TensorAt(const PyTensors& self, nb::handle given) {
  if (nb::isinstance<PyValue>(given)) {
    const Value& value = Own<Value>(*self.model.shared, given);
    return value.has_data() ? &value : nullptr;
  }
  std::string key;
  if (!nb::try_cast(given, key)) return nullptr;
  const Model& model = self.model->Get();
  for (const std::string& name : {key, key.substr(0, key.find(kIn))}) {
    for (const Value* tensor : TensorsNamed(model, name)) {
      if (KeyOf(model, *tensor) == key) return tensor;
    }
  }
  return nullptr;
}

// Keys are not patterns.
const Value& FindTensor(const PyTensors& self, const ValueName& key) {
  if (const Value* found = TensorAt(self, key.object)) return *found;
  const std::string name = ToName(key.object);
  Raise(NotFound("no tensor has the key ", Quote(name), ".", Suggest(name, TensorNames(self)),
                 " find_tensors takes patterns, and add_tensor adds one."));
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
          [](const PyTensors& self, nb::handle key) { return TensorAt(self, key) != nullptr; },
          "key"_a.none())
      .def("__getitem__",
           [](const PyTensors& self, const ValueName& key) {
             return ReadArray(*self.model.shared, FindTensor(self, key));
           })
      .def("__setitem__",
           [](const PyTensors& self, const ValueName& key, const ArrayLike& array) {
             AssignArray({self.model.shared, &FindTensor(self, key)}, array);
           })
      .def("__delitem__",
           [](const PyTensors& self, const ValueName& key) {
             const std::string name = FindTensor(self, key).name();
             const std::string scope = FindTensor(self, key).graph().path();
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
             const SharedModel::Lease lease(*self.node.model, SharedModel::Lease::kGlance);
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
