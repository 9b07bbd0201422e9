// Edits of dims, tensors and whole models.
#include "onnxedit/base/errors.h"
#include "onnxedit/clip.h"
#include "onnxedit/commands/script.h"
#include "onnxedit/extract.h"
#include "onnxedit/merge.h"
#include "onnxedit/precision.h"
#include "onnxedit/python/arguments.h"
#include "onnxedit/python/module.h"
#include "onnxedit/simplify.h"

namespace onnxedit::python {
namespace {

using Batch = Optional<Py<"typing.SupportsIndex | str">>;
using Symbols = Optional<Py<"collections.abc.Mapping[str, int]">>;

std::optional<DimSpec> ToBatch(const Batch& batch) {
  return batch ? std::optional(ToDimSpec(batch->object)) : std::nullopt;
}

EditReport SetModelDims(const PyModel& self, Optional<DimsByName> dims, Batch batch,
                        Symbols symbols, bool keep_targets) {
  const NamedDims named = ToNamedDims(ObjectOf(dims));
  const SetDimsOptions options{ToPairs(ObjectOf(symbols), ToInteger), ToBatch(batch), keep_targets};
  return self->LongEdit([&](Model& model) { return SetDims(model, named, options); });
}

EditReport SimplifyModel(const PyModel& self, Optional<DimsByName> dims, Batch batch,
                         Symbols symbols, std::optional<int64_t> opset, Optional<Strings> skip) {
  const SimplifyOptions options{ToNamedDims(ObjectOf(dims)), ToPairs(ObjectOf(symbols), ToInteger),
                                ToBatch(batch), opset, ToStrings(ObjectOf(skip))};
  return self->LongEdit([&](Model& model) { return Simplify(model, options); });
}

EditReport SetModelClip(const PyModel& self, std::optional<double> min, std::optional<double> max,
                        Optional<NodeNames> nodes, std::optional<double> where_min,
                        std::optional<double> where_max, bool all) {
  const ClipOptions options{min,       max,       ToNodeFilter(self, ObjectOf(nodes)),
                            where_min, where_max, all};
  return self->Edit([&](Model& model) { return SetClip(model, options); });
}

EditReport ExtractPart(const PyModel& self, Optional<ValueNames> inputs,
                       Optional<ValueNames> outputs, Optional<NodeNames> nodes,
                       Optional<Strings> op) {
  const Cut cut{ToValueNames(self, ObjectOf(inputs)), ToValueNames(self, ObjectOf(outputs))};
  const NodeFilter filter = ToNodeFilter(self, ObjectOf(nodes), ObjectOf(op));
  if (!filter.empty() && (inputs || outputs)) Raise(Invalid("choose either values or nodes"));
  return self->Edit([&](Model& model) {
    return filter.empty() ? Extract(model, cut) : ExtractNodes(model, filter);
  });
}

EditReport ApplyScript(const PyModel& self, const Py<"str | os.PathLike[str]">& script) {
  if (nb::isinstance<nb::str>(script.object) &&
      ToString(script.object).find(' ') == std::string::npos &&
      ToString(script.object).find('.') != std::string::npos)
    Raise(Invalid("a str is the script itself; give a file as a pathlib.Path"));
  const Script parsed = OrRaise(nb::hasattr(script.object, "__fspath__")
                                    ? Script::Read(ToPath(script.object))
                                    : Script::Parse(ToString(script.object), "the script"));
  return self->LongEdit([&](Model& model) { return parsed.Apply(model); });
}

}  // namespace

void DefineEdits(nb::module_& module, nb::class_<PyModel>& model) {
  const auto none = nb::none();
  model
      .def("set_dims", SetModelDims, "dims"_a = none, nb::kw_only(), "batch"_a = none,
           "symbols"_a = none, "keep_targets"_a = false,
           "Sets the dims of inputs or outputs by name; inner shapes and baked-in sizes follow.\n\n"
           "A dim is a number, a symbol, -1 for a fresh symbol, or \"_\" to keep it.\n"
           "batch: axis 0 of the inputs that carry the batch.\n"
           "symbols: sizes for symbols, wherever they occur.\n"
           "keep_targets: repairs no sizes inside the graph.")
      .def("set_clip", SetModelClip, "min"_a = none, "max"_a = none, nb::kw_only(),
           "nodes"_a = none, "where_min"_a = none, "where_max"_a = none, "all"_a = false,
           "Sets the bounds of Clip nodes, however they are stored.\n\n"
           "If their present bounds differ, one of the other arguments must say which are meant.")
      .def(
          "set_tensor",
          [](const PyModel& self, const ArraysByName& values, bool fill, bool all,
             const std::string& scope) {
            const auto pairs = ToPairs(values.object, ToTensorValue);
            return self->Edit(
                [&](Model& edited) { return SetTensors(edited, pairs, {fill, all, scope}); });
          },
          "values"_a, nb::kw_only(), "fill"_a = false, "all"_a = false, "scope"_a = "",
          "Replaces tensors by name or glob, at once. Each keeps its dtype; a Path is a tensor "
          "file.\n\n"
          "fill: lets one number stand for all elements.\n"
          "all: lets a glob match tensors that feed different ops or slots.")
      .def(
          "add_tensor",
          [](const PyModel& self, const std::string& name, const ArrayLike& value,
             Optional<DtypeLike> dtype) {
            const TensorValue tensor = ToTensorValue(value.object);
            const auto type = dtype ? std::optional(ToElementType(dtype->object)) : std::nullopt;
            return self->Edit([&](Model& edited) { return AddTensor(edited, name, tensor, type); });
          },
          "name"_a, "value"_a, nb::kw_only(), "dtype"_a = none,
          "Adds an initializer. Python's floats become float32, and its ints int64.")
      .def("extract", ExtractPart, "inputs"_a = none, "outputs"_a = none, nb::kw_only(),
           "nodes"_a = none, "op"_a = none,
           "Cuts the model down to what lies between those values, or to those nodes.\n\n"
           "A side that is left out is the model's own. Call copy() first to keep the whole.")
      .def("add_output", OnValues<AddOutputs>, "values"_a, "Makes inner values outputs too.")
      .def("remove_output", OnValues<RemoveOutputs>, "values"_a,
           "Drops outputs, with what only they needed.")
      .def(
          "infer_shapes", [](const PyModel& self) { return self->Edit(RecordShapes); },
          "Records every value's type and shape in the model. Value.shape does not need it.")
      .def("simplify", SimplifyModel, nb::kw_only(), "dims"_a = none, "batch"_a = none,
           "symbols"_a = none, "opset"_a = none, "skip"_a = none,
           "Gets the same results from fewer nodes. Dims, as by set_dims, and `opset` are set "
           "first.\n\n"
           "skip: names of simplify_rules(), or globs.")
      .def(
          "convert",
          [](const PyModel& self, std::optional<int64_t> opset, std::optional<int64_t> ir_version,
             bool float16, bool float32, bool convert_io, bool inline_functions) {
            return self->LongEdit([&](Model& edited) {
              return Convert(edited,
                             {inline_functions, opset, float16, float32, convert_io, ir_version});
            });
          },
          nb::kw_only(), "opset"_a = none, "ir_version"_a = none, "float16"_a = false,
          "float32"_a = false, "convert_io"_a = false, "inline_functions"_a = false,
          "Changes the opset, IR version or float type, or inlines functions.\n\n"
          "Inputs and outputs keep their types unless `convert_io`.")
      .def(
          "quantize", [](const PyModel& self) { return self->LongEdit(Quantize); },
          "Stores MatMul, Gemm and Gather weights in 8 bits; activations are quantised as it runs.")
      .def(
          "merge",
          [](const PyModel& self, const PyModel& second, Optional<Renames> connect) {
            const NamePairs connections = ToPairs(ObjectOf(connect), ToName);
            const Model fed = second->Get().Clone();
            return self->LongEdit([&](Model& edited) { return Merge(edited, fed, connections); });
          },
          "second"_a, "connect"_a = none,
          "Appends a model that this one feeds, which is left as it is.\n\n"
          "connect: from values here to its inputs. Default: namesakes, or the only ones.")
      .def("apply", ApplyScript, "script"_a,
           "Runs edit commands, one a line, as one transaction: a str of them, or a Path to a "
           "file.");

  module.def(
      "simplify_rules",
      [] {
        nb::dict rules;
        for (const Rule& rule : StandardRules()) rules[rule.name.c_str()] = rule.summary;
        return Py<"dict[str, str]">{rules};
      },
      "What each rule of Model.simplify does, by name.");
}

}  // namespace onnxedit::python
