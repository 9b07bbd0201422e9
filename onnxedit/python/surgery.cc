// Edits of nodes and names.
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/python/arguments.h"
#include "onnxedit/python/module.h"

namespace onnxedit::python {
namespace {

using Operands =
    Py<"collections.abc.Iterable[str | onnxedit.Value | numpy.typing.ArrayLike | None]">;
using Text = const std::string&;

OpSpec ToOpSpec(const PyModel& self, Text op, Optional<Operands> inputs,
                Optional<AttributesByName> attributes, Optional<std::string> domain) {
  OpSpec spec{.op = op, .attributes = ToPairs(ObjectOf(attributes), ToAttribute), .domain = domain};
  if (inputs && nb::hasattr(inputs->object, "__array__"))
    RaiseWrongType("a list of inputs", inputs->object);
  for (const nb::object& input : ToItems(ObjectOf(inputs))) {
    OpSpec::Input& added = spec.inputs.emplace_back();
    if (nb::isinstance<nb::str>(input) || nb::isinstance<PyValue>(input)) {
      added.name = ToValueName(self, input);
    } else if (!input.is_none()) {
      added.constant = ToTensorValue(input);
    }
  }
  return spec;
}

EditReport Rename(const PyModel& self, const Renames& names,
                  const Py<"typing.Literal['value', 'node', 'symbol']">& kind, Text scope) {
  const NamePairs pairs = ToPairs(names.object, ToString);
  const std::string what = ToString(kind.object);
  if (what != "value" && what != "node" && what != "symbol")
    Raise(Invalid("kind is \"value\", \"node\" or \"symbol\", not ", Quote(what)));
  return self->Edit([&](Model& model) {
    if (what == "value") return RenameValues(model, pairs, scope);
    return what == "node" ? RenameNodes(model, pairs, scope) : RenameSymbols(model, pairs);
  });
}

EditReport SetAttr(const PyModel& self, Optional<AttributesByName> attributes,
                   Optional<NodeNames> nodes, Optional<Strings> op, Optional<Strings> remove) {
  const AttributeValues values = ToPairs(ObjectOf(attributes), ToAttribute);
  const std::vector<std::string> removed = ToStrings(ObjectOf(remove));
  const NodeFilter filter = ToNodeFilter(self, ObjectOf(nodes), ObjectOf(op));
  return self->Edit([&](Model& model) { return SetAttributes(model, filter, values, removed); });
}

EditReport Insert(const PyModel& self, Text op, const ValueName& after, Optional<Operands> inputs,
                  Optional<AttributesByName> attributes, Optional<std::string> domain,
                  std::string scope) {
  const OpSpec spec = ToOpSpec(self, op, inputs, attributes, domain);
  std::string name;
  if (nb::isinstance<PyValue>(after.object)) {
    const Value& value = Own<Value>(*self.shared, after.object);
    name = value.name();
    scope = value.graph().path();
  } else {
    name = ToString(after.object);
  }
  return self->Edit([&](Model& model) { return InsertNode(model, name, spec, scope); });
}

}  // namespace

void DefineSurgery(nb::class_<PyModel>& model) {
  const auto none = nb::none();
  model
      .def("rename", Rename, "names"_a, nb::kw_only(), "kind"_a = "value", "scope"_a = "",
           "From old names to new ones, all at once, so that two may swap.")
      .def("set_attr", SetAttr, "attributes"_a = none, nb::kw_only(), "nodes"_a = none,
           "op"_a = none, "remove"_a = none,
           "Sets or removes attributes of the nodes with those names or ops.")
      .def(
          "set_type",
          [](const PyModel& self,
             const Py<"collections.abc.Mapping[typing.Any, numpy.typing.DTypeLike]">& types) {
            const auto pairs = ToPairs(types.object, ToElementType);
            return self->Edit([&](Model& edited) { return SetTypes(edited, pairs); });
          },
          "types"_a, "Gives inputs or outputs another dtype, through a Cast.")
      .def(
          "set_metadata",
          [](const PyModel& self, Optional<Texts> entries, Optional<Strings> remove) {
            const NamePairs pairs = ToPairs(ObjectOf(entries), ToString);
            const std::vector<std::string> removed = ToStrings(ObjectOf(remove));
            return self->Edit([&](Model& edited) { return SetMetadata(edited, pairs, removed); });
          },
          "entries"_a = none, nb::kw_only(), "remove"_a = none, "Sets or removes metadata entries.")
      .def(
          "remove_node",
          [](const PyModel& self, Optional<NodeNames> nodes, Optional<Strings> op,
             bool downstream) {
            const NodeFilter filter = ToNodeFilter(self, ObjectOf(nodes), ObjectOf(op));
            return self->Edit([&](Model& edited) {
              return (downstream ? RemoveDownstream : RemoveNodes)(edited, filter);
            });
          },
          "nodes"_a = none, nb::kw_only(), "op"_a = none, "downstream"_a = false,
          "Removes nodes, and joins each one's input to its readers.\n\n"
          "downstream: removes what depends on them instead.")
      .def("insert_node", Insert, "op"_a, nb::kw_only(), "after"_a, "inputs"_a = none,
           "attributes"_a = none, "domain"_a = none, "scope"_a = "",
           "Puts a node between a value and its readers. A graph output keeps its name.\n\n"
           "inputs: further ones, as names, values, new constants, or None to omit one.\n"
           "domain: \"DOMAIN[:VERSION]\" or \"\", for an op that ONNX does not know.")
      .def(
          "replace_node",
          [](const PyModel& self, Optional<NodeNames> nodes, Optional<Strings> op, Text to,
             Optional<Operands> inputs, Optional<AttributesByName> attributes,
             Optional<std::string> domain) {
            const OpSpec spec = ToOpSpec(self, to, inputs, attributes, domain);
            const NodeFilter filter = ToNodeFilter(self, ObjectOf(nodes), ObjectOf(op));
            return self->Edit([&](Model& edited) { return ReplaceNodes(edited, filter, spec); });
          },
          "nodes"_a = none, nb::kw_only(), "op"_a = none, "to"_a, "inputs"_a = none,
          "attributes"_a = none, "domain"_a = none,
          "Puts the op `to` in the place of nodes, on their first input; see insert_node.")
      .def(
          "add_node",
          [](const PyModel& self, Text text, Optional<std::string> domain, Text scope) {
            return self->Edit([&](Model& edited) { return AddNode(edited, text, scope, domain); });
          },
          "text"_a, nb::kw_only(), "domain"_a = none, "scope"_a = "",
          "Adds a node in ONNX text: \"y = Add(a, b)\".")
      .def(
          "add_input",
          [](const PyModel& self, Text name, Text type) {
            return self->Edit([&](Model& edited) { return AddInput(edited, name, type); });
          },
          "name"_a, "type"_a, "Adds an input, with a type such as \"float32[1,3,N]\".")
      .def("remove_input", OnValues<RemoveInputs>, "values"_a, "Removes inputs that nothing reads.")
      .def(
          "rewire",
          [](const PyModel& self, const Renames& values, Optional<NodeNames> nodes,
             Optional<Strings> op, Text scope) {
            const NamePairs pairs = ToPairs(values.object, ToName);
            const NodeFilter filter = ToNodeFilter(self, ObjectOf(nodes), ObjectOf(op));
            return self->Edit([&](Model& edited) { return Rewire(edited, pairs, filter, scope); });
          },
          "values"_a, nb::kw_only(), "nodes"_a = none, "op"_a = none, "scope"_a = "",
          "Readers of each old value read the new one; `nodes` and `op` limit the readers.");
}

}  // namespace onnxedit::python
