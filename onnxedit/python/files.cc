// Models from and to files, bytes, text and the onnx package.
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/io.h"
#include "onnxedit/io/splice.h"
#include "onnxedit/python/arguments.h"
#include "onnxedit/python/module.h"

namespace onnxedit::python {
namespace {

using Path = Py<"str | os.PathLike[str]">;
using PyProto = Py<"onnx.ModelProto">;

LoadOptions WithFolder(Optional<Path> folder) { return {folder ? ToPath(folder->object) : ""}; }

template <typename Message>
Message ParseMessage(nb::handle message) {
  const nb::bytes bytes(message.attr("SerializeToString")());
  Message parsed;
  if (bytes.size() > kLargestMessage || !parsed.ParseFromString({bytes.c_str(), bytes.size()}))
    Raise(Invalid("a part of the proto is over 2 GiB, or nested too deeply"));
  return parsed;
}

nb::bytes ToBytes(const google::protobuf::MessageLite& message) {
  const size_t size = message.ByteSizeLong();
  if (size > kLargestMessage)
    Raise(Refused("protobuf holds no more than 2 GiB in one piece; save it to a file"));
  nb::bytes bytes(nullptr, size);
  std::ignore = message.SerializeWithCachedSizesToArray(
      static_cast<uint8_t*>(const_cast<void*>(bytes.data())));
  return bytes;
}

nb::object Without(nb::handle message, std::string_view field) {
  nb::dict fields;
  for (const nb::handle entry : message.attr("ListFields")()) {
    if (ToString(entry[0].attr("name")) != field) fields[entry[0].attr("name")] = entry[1];
  }
  return message.type()(**fields);
}

// Protobuf serialises no more than 2 GiB at once.
onnx::ModelProto ParseInPieces(nb::handle proto) {
  auto parsed = ParseMessage<onnx::ModelProto>(Without(proto, "graph"));
  const nb::object graph = proto.attr("graph");
  *parsed.mutable_graph() = ParseMessage<onnx::GraphProto>(Without(graph, "initializer"));
  for (const nb::handle tensor : graph.attr("initializer"))
    *parsed.mutable_graph()->add_initializer() = ParseMessage<onnx::TensorProto>(tensor);
  return parsed;
}

PyModel FromPyProto(const PyProto& proto, Optional<Path> data_folder) {
  if (!nb::hasattr(proto.object, "opset_import") || !nb::hasattr(proto.object, "graph"))
    RaiseWrongType("an onnx.ModelProto", proto.object);
  const LoadOptions options = WithFolder(data_folder);
  std::optional<onnx::ModelProto> parsed;
  try {
    parsed = ParseMessage<onnx::ModelProto>(proto.object);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    parsed = ParseInPieces(proto.object);
  }
  return PyModel(Stoppably([&] { return FromProto(*std::move(parsed), options); }));
}

onnx::ModelProto Whole(const PyModel& self) {
  return self->Read([](const Model& model) { return ToProto(model); });
}

PyProto ToPyProto(const PyModel& self) {
  const nb::object result = nb::module_::import_("onnx").attr("ModelProto")();
  onnx::ModelProto proto = Whole(self);
  auto tensors = std::move(*proto.mutable_graph()->mutable_initializer());
  result.attr("ParseFromString")(ToBytes(proto));
  for (onnx::TensorProto& tensor : tensors) {
    result.attr("graph")
        .attr("initializer")
        .attr("add")()
        .attr("ParseFromString")(ToBytes(onnx::TensorProto(std::move(tensor))));
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }
  return {result};
}

SaveReport SaveModel(const PyModel& self, const Path& given, std::optional<bool> external,
                     bool share_weights, bool compact, bool dry_run) {
  const std::filesystem::path path = ToPath(given.object);
  SaveOptions options{.share_weights = share_weights, .compact = compact, .dry_run = dry_run};
  if (external)
    options.weights = *external ? SaveOptions::Weights::kExternal : SaveOptions::Weights::kEmbedded;
  return self->Read([&](const Model& model) { return Save(model, path, options); });
}

PyModel Copy(const PyModel& self) { return PyModel(self->Get().Clone()); }

}  // namespace

void DefineFiles(nb::module_& module, nb::class_<PyModel>& model) {
  module.def(
      "load",
      [](const Path& given, bool allow_missing_data) {
        const std::filesystem::path path = ToPath(given.object);
        return PyModel(
            WithoutGil([&] { return Load(path, {.allow_missing_data = allow_missing_data}); }));
      },
      "path"_a, nb::kw_only(), "allow_missing_data"_a = false,
      "Opens binary ONNX, or ONNX text if the name ends in .onnxtxt.\n\n"
      "Weights are read when needed. If their file has been overwritten by then, that is an "
      "Error.");
  module.def(
      "from_bytes",
      [](const nb::bytes& data, Optional<Path> data_folder) {
        const LoadOptions options = WithFolder(data_folder);
        return PyModel(Stoppably([&] { return LoadBytes({data.c_str(), data.size()}, options); }));
      },
      "data"_a, nb::kw_only(), "data_folder"_a = nb::none(),
      "Parses binary ONNX. External data lies in `data_folder`.");
  module.def(
      "from_text",
      [](const std::string& text) { return PyModel(Stoppably([&] { return LoadText(text); })); },
      "text"_a, "Parses ONNX text.");
  module.def(
      "from_proto", FromPyProto, "proto"_a, nb::kw_only(), "data_folder"_a = nb::none(),
      "Copies a model of the onnx package. Data that is still external lies in `data_folder`.");

  model
      .def("save", SaveModel, "path"_a, nb::kw_only(), "external"_a = nb::none(),
           "share_weights"_a = false, "compact"_a = false, "dry_run"_a = false,
           "Writes the model whole or not at all; ONNX text if the name ends in .onnxtxt.\n\n"
           "external: True puts the weights in PATH.data and False inside. By default each stays\n"
           "    as it was, unless the file would pass 2 GiB.\n"
           "share_weights: refers to the input's data files, in the same folder, and copies none.\n"
           "compact: over the input, rewrites its data files without their dead bytes.")
      .def("to_proto", ToPyProto, "A copy for the onnx package, with all weights inside.")
      .def(
          "to_bytes", [](const PyModel& self) { return ToBytes(Whole(self)); },
          "Binary ONNX with all weights inside, as onnxruntime.InferenceSession takes.")
      .def(
          "to_text",
          [](const PyModel& self, std::optional<int64_t> max_elements) {
            return self->Read([&](const Model& source) -> absl::StatusOr<std::string> {
              return max_elements ? Print(source, *max_elements) : ToText(source);
            });
          },
          nb::kw_only(), "max_elements"_a.none() = 64,
          "ONNX text, with larger tensors elided. With None it is whole, and from_text reads it.")
      .def("copy", Copy, "Copies the graph and shares the weights.")
      .def("__copy__", Copy)
      .def("__deepcopy__", [](const PyModel& self, nb::handle /*memo*/) { return Copy(self); });
}

}  // namespace onnxedit::python
