// info, nodes, print and check.
#include <algorithm>
#include <filesystem>

#include "absl/strings/str_join.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/check.h"
#include "onnxedit/commands/format.h"
#include "onnxedit/info.h"
#include "onnxedit/model/domains.h"
#include "onnxedit/shape/value_shape.h"

namespace onnxedit {
namespace {

uint64_t FileSize(const Model& model) {
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(model.path(), error);
  return error ? 0 : size;
}

void InfoAsJson(const Model& model, const ModelInfo& info, Json& json) {
  const onnx::ModelProto& proto = model.structure();
  json["ir_version"] = proto.ir_version();
  json["producer"] = {{"name", proto.producer_name()}, {"version", proto.producer_version()}};
  for (const char* key : {"opsets", "metadata", "ops"}) json[key] = Json::object();
  for (const auto& import : proto.opset_import())
    json["opsets"][DomainName(import.domain())] = import.version();
  for (const auto& entry : proto.metadata_props()) json["metadata"][entry.key()] = entry.value();
  for (const auto& [op, count] : info.ops) json["ops"][op] = count;
  for (const auto& [key, role] :
       {std::pair("inputs", Port::Role::kInput), std::pair("outputs", Port::Role::kOutput)}) {
    Json list = Json::array();
    for (const Port* port : model.interface(role)) {
      Json& entry = list.emplace_back(Json{{"name", port->listed().name()}});
      entry.update(TypeToJson(port->proto().type()));
      if (role == Port::Role::kInput) entry["has_default"] = port->listed().has_data();
    }
    json[key] = std::move(list);
  }
  json.update({{"nodes", info.nodes},
               {"functions", proto.functions_size()},
               {"constants", info.constants},
               {"parameters", info.parameters},
               {"weight_bytes", info.weight_bytes},
               {"file_bytes", FileSize(model)}});
  Json& files = json["data_files"] = Json::array();
  for (const DataFile& file : model.data_files()) {
    files.push_back({{"location", file.location},
                     {"bytes", file.bytes},
                     {"tensors", file.tensors},
                     {"readable", file.fault.ok()}});
  }
}

absl::Status Info(const Model& model, const Arguments& /*arguments*/, Report& report) {
  const ModelInfo info = Summarize(model);
  if (report.wants_json) {
    InfoAsJson(model, info, report.json);
    return absl::OkStatus();
  }
  const onnx::ModelProto& proto = model.structure();
  const auto section = [&](std::string_view title, const Table& table) {
    if (!table.empty())
      absl::StrAppend(&report.text, Bold(report, title), "\n", table.ToString("  "));
  };
  Table header;
  header.Add({"IR version", absl::StrCat(proto.ir_version())});
  header.Add({"opsets",
              absl::StrJoin(proto.opset_import(), ", ", [](std::string* out, const auto& import) {
                absl::StrAppend(out, DomainName(import.domain()), " ", import.version());
              })});
  if (!proto.producer_name().empty())
    header.Add({"producer", absl::StrCat(proto.producer_name(), " ", proto.producer_version())});
  header.Add({"nodes", WithCommas(info.nodes)});
  if (proto.functions_size() > 0) header.Add({"functions", WithCommas(proto.functions_size())});
  header.Add({"parameters",
              absl::StrCat(WithCommas(info.parameters), " in ", Count(info.constants, "tensor"),
                           ", ", FormatBytes(info.weight_bytes))});
  header.Add({"file", FormatBytes(FileSize(model))});
  section("Model", header);
  for (const auto& [title, role] :
       {std::pair("Inputs", Port::Role::kInput), std::pair("Outputs", Port::Role::kOutput)}) {
    Table ports;
    for (const Port* port : model.interface(role)) {
      const bool has_default = role == Port::Role::kInput && port->listed().has_data();
      ports.Add({port->listed().name(), FormatType(port->proto().type()),
                 has_default ? "has a default" : ""});
    }
    section(title, ports);
  }
  Table metadata;
  for (const auto& entry : proto.metadata_props()) {
    metadata.Add(
        {entry.key(), entry.value().substr(0, 200) + (entry.value().size() > 200 ? "..." : "")});
  }
  section("Metadata", metadata);
  Table files;
  for (const DataFile& file : model.data_files()) {
    files.Add({file.location, file.fault.ok() ? FormatBytes(file.bytes) : "unreadable",
               Count(file.tensors, "tensor")});
  }
  section("Data files", files);
  Table ops;
  for (const auto& [op, count] : info.ops) ops.Add({op, WithCommas(count)});
  section("Ops", ops);
  return absl::OkStatus();
}

std::optional<Tensor> SmallConstant(const Model& model, const Value& value) {
  if (!value.has_data() || ElementCount(model.HeaderOf(value).dims) > kSmallTensor)
    return std::nullopt;
  const absl::StatusOr<Tensor> tensor = model.Read(value);
  return tensor.ok() ? std::optional(*tensor) : std::nullopt;
}

Json NodeAsJson(const Model& model, const Shapes& shapes, const Node& node) {
  const auto values = [&](std::span<const Value* const> list) {
    Json entries = Json::array();
    for (const Value* value : list) {
      Json& entry = entries.emplace_back();
      if (value == nullptr) continue;
      entry["name"] = value->name();
      entry.update(TypeToJson(shapes[*value].ToProto()));
      if (const std::optional<Tensor> tensor = SmallConstant(model, *value))
        entry["value"] = TensorToJson(*tensor);
    }
    return entries;
  };
  Json attributes = Json::object();
  for (const auto& attribute : node.proto().attribute())
    attributes[attribute.name()] = AttributeToJson(model, attribute);
  return {{"name", node.name()},
          {"op", node.op_type()},
          {"domain", node.proto().domain()},
          {"scope", node.graph().path()},
          {"attributes", std::move(attributes)},
          {"inputs", values(node.inputs())},
          {"outputs", values(node.outputs())}};
}

void AppendNode(const Model& model, const Shapes& shapes, const Node& node, Report& report) {
  std::string& text = report.text;
  absl::StrAppend(&text, Bold(report, Escape(node.name())), "  ", Escape(QualifiedOp(node)));
  for (const auto& attribute : node.proto().attribute()) {
    absl::StrAppend(&text, " ", Escape(attribute.name()), "=", FormatAttribute(model, attribute));
  }
  if (!node.graph().is_main()) absl::StrAppend(&text, "  (in ", Escape(node.graph().path()), ")");
  text += '\n';
  Table table;
  for (const auto& [label, values] :
       {std::pair("in", node.inputs()), std::pair("out", node.outputs())}) {
    for (const Value* value : values) {
      if (value == nullptr) {
        table.Add({label, "(omitted)"});
        continue;
      }
      const std::optional<Tensor> tensor =
          value->producer() == &node ? std::nullopt : SmallConstant(model, *value);
      table.Add({label, value->name(),
                 shapes[*value].ToString() + (tensor ? " = " + tensor->ToString() : "")});
    }
  }
  text += table.ToString("  ");
}

absl::Status Nodes(const Model& model, const Arguments& arguments, Report& report) {
  ABSL_ASSIGN_OR_RETURN(const auto nodes, SelectNodes(model, arguments.Nodes()));
  const Shapes shapes = InferShapes(model);
  Json& list = report.json["nodes"] = Json::array();
  for (const Node* node : nodes) {
    report.wants_json ? list.push_back(NodeAsJson(model, shapes, *node))
                      : AppendNode(model, shapes, *node, report);
  }
  return absl::OkStatus();
}

absl::Status PrintModel(const Model& model, const Arguments& arguments, Report& report) {
  ABSL_ASSIGN_OR_RETURN(const auto most, arguments.Whole("--max-elements"));
  const std::string text = Print(model, most.value_or(64));
  if (report.wants_json) {
    report.json["text"] = text;
  } else {
    report.text = EscapeLines(text);
  }
  return absl::OkStatus();
}

absl::Status CheckModel(const Model& model, const Arguments& /*arguments*/, Report& report) {
  const std::vector<Fault> faults = Check(model);
  const int64_t errors = std::ranges::count(faults, false, &Fault::is_warning);
  report.failure = absl::OkStatus();  // To this command, a missing data file is a finding.
  report.negative = errors > 0;
  report.json = {{"ok", errors == 0}, {"faults", Json::array()}, {"warnings", Json::array()}};
  for (const Fault& fault : faults) {
    absl::StrAppend(&report.text, Bold(report, fault.is_warning ? "warning: " : "fault: "),
                    fault.message, "\n");
    if (!report.wants_json) continue;
    report.json[fault.is_warning ? "warnings" : "faults"].push_back(
        {{"message", fault.message},
         {"node", fault.node ? Json(fault.node->name()) : Json()},
         {"value", fault.value ? Json(fault.value->name()) : Json()}});
  }
  absl::StrAppend(&report.text, errors == 0 ? "No faults" : Count(errors, "fault"), " found.\n");
  return absl::OkStatus();
}

}  // namespace

void AddModelCommands(std::vector<Command>& commands) {
  constexpr auto kRead = Command::Group::kRead;
  commands.push_back({.name = "info",
                      .group = kRead,
                      .summary = "Show inputs, outputs, opsets, metadata, op counts and sizes.",
                      .read = Info,
                      .infers = false});
  commands.push_back({.name = "nodes",
                      .group = kRead,
                      .summary = "List nodes with their attributes, inputs and outputs.",
                      .parameters = {NodesOption(), OpOption(), ScopeOption()},
                      .example = "--op Clip",
                      .read = Nodes});
  commands.push_back(
      {.name = "print",
       .group = kRead,
       .summary = "Print the model as ONNX text, with large tensors elided.",
       .parameters = {One("--max-elements", "N",
                          "Show the values of tensors up to this size (default 64).")},
       .read = PrintModel,
       .infers = false});
  commands.push_back({.name = "check",
                      .group = kRead,
                      .summary = "List every fault: ONNX's full check, and what that misses.",
                      .read = CheckModel});
}

}  // namespace onnxedit
