// Node, Value and Graph.
#include "absl/strings/str_join.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/info.h"
#include "onnxedit/model/model_state.h"
#include "onnxedit/python/arguments.h"
#include "onnxedit/python/module.h"
#include "onnxedit/shapes.h"

namespace onnxedit::python {
namespace {

// May be None. Saying so would have checkers demand a test at every use.
using Slot = Py<"onnxedit.Value | typing.Any">;

// Two handles to one part are equal, and hash alike.
template <typename Part, typename Show>
nb::class_<Handle<Part>> DefineHandle(nb::module_& module, const char* name, const char* doc,
                                      Show show) {
  using Self = Handle<Part>;
  return nb::class_<Self>(module, name, doc)
      .def(
          "__eq__",
          [](const Self& self, nb::handle other) {
            return nb::isinstance<Self>(other) && nb::cast<const Self&>(other).part == self.part;
          },
          "other"_a.none())
      .def("__hash__", [](const Self& self) { return std::hash<const Part*>()(self.part) >> 4; })
      .def("__repr__",
           [name, show](const Self& self) {
             return self.is_removed() ? absl::StrCat("<removed ", Describe(*self.part), ">")
                                      : absl::StrCat("<", name, " ", show(self), ">");
           })
      .def_prop_ro("is_removed", &Self::is_removed,
                   "Once it is, any other use raises RemovedError.");
}

std::string Listed(std::span<const Value* const> values) {
  return absl::StrJoin(values, ", ", [](std::string* out, const Value* value) {
    *out += value ? Escape(value->name()) : "_";
  });
}

ValueShape ShapeOf(const PyValue& self) {
  const Model& model = self.model->Get();
  // After each edit, the rest takes a pass over the graph.
  if (!model.IsFixed(*self)) return InferShapes(model)[*self];
  const auto [type, dims] = model.HeaderOf(*self);
  return {type, Shape(dims.begin(), dims.end())};
}

// One of Rewriter's edits, as a transaction.
template <typename Change>
EditReport Rewrite(SharedModel& shared, Change change) {
  return shared.Edit([&](Model& model) -> absl::StatusOr<EditReport> {
    Transaction edit(model);
    ABSL_RETURN_IF_ERROR(change(edit));
    return edit.Commit();
  });
}

EditReport SetInput(const PyNode& self, uint16_t slot, Optional<ValueName> given) {
  std::string name;
  if (given && nb::isinstance<nb::str>(given->object)) {
    name = ToString(given->object);
  } else if (given) {
    const Value& value = Own<Value>(*self.model, given->object);
    name = value.name();
    if (self->graph().Find(name) != &value)
      Raise(Refused(self->Describe(), " cannot see that ", Describe(value)));
  }
  const NodeFilter filter{.handles = {&*self}};
  return self.model->Edit([&](Model& model) { return SetInputs(model, filter, {{slot, name}}); });
}

void DefineNode(nb::module_& module) {
  DefineHandle<Node>(module, "Node", "A node of a model.",
                     [](const PyNode& self) {
                       return absl::StrCat(Quote(self->name()), ": ", Listed(self->outputs()),
                                           " = ", Escape(QualifiedOp(*self)), "(",
                                           Listed(self->inputs()), ")");
                     })
      .def_prop_rw(
          "name", [](const PyNode& self) { return self->name(); },
          [](const PyNode& self, const std::string& name) {
            const Node& node = *self;
            if (name.empty() ||
                (name != node.name() && !self.model->Get().state().index->NodesNamed(name).empty()))
              Raise(Refused("the name ", Quote(name), " is empty, or another node has it"));
            Rewrite(*self.model, [&](Transaction& edit) { return edit.RenameNode(node, name); });
          },
          "An unnamed node goes by its first output.")
      .def_prop_ro("op_type", [](const PyNode& self) { return self->op_type(); })
      .def_prop_ro("domain", [](const PyNode& self) { return self->proto().domain(); })
      .def_prop_ro("doc_string", [](const PyNode& self) { return self->proto().doc_string(); })
      .def_prop_ro(
          "inputs", [](const PyNode& self) { return WrapAll<Slot>(self.model, self->inputs()); },
          "None for an omitted one. set_input changes them.")
      .def_prop_ro(
          "outputs", [](const PyNode& self) { return WrapAll<Slot>(self.model, self->outputs()); },
          "None for an omitted one.")
      .def_prop_ro(
          "attributes", [](const PyNode& self) { return PyAttributes{{self.model, &*self}}; },
          "A mapping, which can be assigned to.")
      .def_prop_ro(
          "subgraphs",
          [](const PyNode& self) { return WrapAll<PyGraph>(self.model, self->subgraphs()); })
      .def_prop_ro("graph", [](const PyNode& self) { return PyGraph{self.model, &self->graph()}; })
      .def("set_input", SetInput, "slot"_a, "value"_a.none(),
           "Makes it read another value, or omits an optional input.")
      .def(
          "remove",
          [](const PyNode& self) {
            const NodeFilter filter{.handles = {&*self}};
            return self.model->Edit([&](Model& model) { return RemoveNodes(model, filter); });
          },
          "Removes it, and joins its input to its readers.");
}

nb::object DimToObject(const Dim& dim) {
  if (dim.is_constant()) return nb::int_(*dim.constant());
  return dim.origin() == Dim::Origin::kNamed ? nb::cast(dim.ToString()) : nb::none();
}

void DefineValue(nb::module_& module) {
  DefineHandle<Value>(module, "Value", "An input, a stored tensor or the output of a node.",
                      [](const PyValue& self) {
                        return absl::StrCat(Quote(self->name()), ": ",
                                            Escape(ShapeOf(self).ToString()));
                      })
      .def_prop_rw(
          "name", [](const PyValue& self) { return self->name(); },
          [](const PyValue& self, const std::string& name) {
            const Value& value = *self;
            Rewrite(*self.model, [&](Transaction& edit) { return edit.Rename(value, name); });
          })
      .def_prop_ro(
          "shape", [](const PyValue& self)->Py<"tuple[typing.Any, ...] | typing.Any"> {
            const std::optional<Shape> dims = ShapeOf(self).dims;
            if (!dims) return {nb::none()};
            nb::list sizes;
            for (const Dim& dim : *dims) sizes.append(DimToObject(dim));
            return {nb::tuple(sizes)};
          },
          "As inferred: numbers, symbols or formulas, and None for what is unknown.")
      .def_prop_ro(
          "dtype", [](const PyValue& self)->Py<"numpy.dtype[typing.Any] | None"> {
            const ElementType type = ShapeOf(self).element_type;
            return {type == 0 ? nb::none() : ToDtype(type)};
          },
          "None if it is unknown, or not a tensor.")
      .def_prop_ro(
          "type", [](const PyValue& self) { return ShapeOf(self).ToString(); },
          "As text, such as \"float32[batch,3]\".")
      .def_prop_ro(
          "producer",
          [](const PyValue& self) {
            return Py<"onnxedit.Node | typing.Any">{Wrap(self.model, self->producer())};
          },
          "None for an input or an initializer.")
      .def_prop_ro(
          "readers",
          [](const PyValue& self) {
            std::vector<const Node*> readers;
            for (const Use use : self->uses()) readers.push_back(use.node);
            std::ranges::sort(readers, {}, &Node::id);
            readers.erase(std::ranges::unique(readers).begin(), readers.end());
            return WrapAll<PyNode>(self.model, readers);
          },
          "The nodes that read it, in subgraphs too, each once.")
      .def_prop_ro("graph", [](const PyValue& self) { return PyGraph{self.model, &self->graph()}; })
      .def_prop_ro("is_input", [](const PyValue& self) { return self->is_input(); })
      .def_prop_ro("is_output", [](const PyValue& self) { return self->is_output(); })
      .def_prop_ro(
          "is_constant", [](const PyValue& self) { return self->has_data(); },
          "Whether it is an initializer, or the output of a Constant node.")
      .def_prop_rw(
          "array", [](const PyValue& self) { return ReadArray(*self.model, *self); }, AssignArray,
          "A constant's data, as in Model.tensors.")
      .def(
          "stats",
          [](const PyValue& self) {
            const Value& value = *self;
            const auto measure = [&](const Model& model) -> absl::StatusOr<TensorStats> {
              ABSL_RETURN_IF_ERROR(CheckStored(value));
              return ComputeStats(model, value);
            };
            // Starting a thread would take longer than a small tensor does.
            const Model& model = self.model->Get();
            const bool is_small =
                value.has_data() && ElementCount(model.HeaderOf(value).dims) < 1 << 16;
            return is_small ? OrRaise(measure(model)) : self.model->Read(measure);
          },
          "A constant's range and mean, in constant memory.");
}

}  // namespace

std::string Describe(const Graph& graph) { return "graph " + Quote(graph.path()); }
std::string Describe(const Node& node) { return node.Describe(); }
std::string Describe(const Value& value) { return "value " + Quote(value.name()); }

void DefineGraph(nb::module_& module) {
  DefineNode(module);
  DefineValue(module);
  DefineHandle<Graph>(module, "Graph", "The main graph, a subgraph, or the body of a function.",
                      [](const PyGraph& self) {
                        return absl::StrCat(Quote(self->path()), ": ",
                                            Count(std::ssize(self->nodes()), "node"));
                      })
      .def_prop_ro(
          "path", [](const PyGraph& self) { return self->path(); },
          "What `scope` arguments take, such as \"main\" or \"NODE/then_branch\".")
      .def_prop_ro("nodes",
                   [](const PyGraph& self) { return WrapAll<PyNode>(self.model, self->nodes()); })
      .def_prop_ro("inputs",
                   [](const PyGraph& self) { return WrapAll<PyValue>(self.model, self->inputs()); })
      .def_prop_ro(
          "outputs",
          [](const PyGraph& self) { return WrapAll<PyValue>(self.model, self->outputs()); })
      .def_prop_ro(
          "initializers",
          [](const PyGraph& self) { return WrapAll<PyValue>(self.model, self->initializers()); })
      .def_prop_ro(
          "owner", [](const PyGraph& self) { return IfAny(self.model, self->owner()); },
          "The node that holds a subgraph.");
}

}  // namespace onnxedit::python
