// tensors, get-tensor and set-tensor.
#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "onnxedit/base/blob.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/commands/format.h"
#include "onnxedit/constants.h"
#include "onnxedit/info.h"

namespace onnxedit {
namespace {

// The first reader, and how many more there are.
std::string Readers(const Value& value) {
  if (value.uses().empty()) return value.is_output() ? "(output)" : "(none)";
  const Node& first = *value.uses()[0].node;
  return absl::StrCat(first.op_type(), " ", first.name(),
                      value.uses().size() > 1 ? absl::StrCat(" +", value.uses().size() - 1) : "");
}

struct Listed {
  const Value* value;
  std::optional<int64_t> index;
  TensorHeader header;
  std::optional<Tensor> values;
  std::optional<TensorStats> stats;
};

Json AsJson(const Listed& entry) {
  const Value& value = *entry.value;
  Json readers = Json::array();
  for (const Use use : value.uses())
    readers.push_back(
        {{"node", use.node->name()}, {"op", use.node->op_type()}, {"slot", use.slot}});
  Json json = {{"index", entry.index ? Json(*entry.index) : Json()},
               {"name", value.name()},
               {"scope", value.graph().path()},
               {"kind", value.producer()      ? "constant"
                        : value.initializer() ? "initializer"
                                              : "sparse"},
               {"type", ElementTypeName(entry.header.type)},
               {"shape", entry.header.dims},
               {"readers", std::move(readers)}};
  if (entry.values) json["values"] = TensorToJson(*entry.values);
  if (entry.stats) json["stats"] = StatsToJson(*entry.stats);
  return json;
}

std::vector<std::string> AsRow(const Listed& entry) {
  const Value& value = *entry.value;
  std::vector<std::string> row = {entry.index ? absl::StrCat(*entry.index) : "-", value.name(),
                                  value.graph().path(),
                                  FormatTensorType(entry.header.type, entry.header.dims)};
  if (const auto& stats = entry.stats) {
    for (const double figure : {stats->min, stats->max, stats->mean()}) {
      row.push_back(stats->finite > 0 ? absl::StrFormat("%.6g", figure) : "-");
    }
    row.insert(row.end(), {absl::StrCat(stats->nans), absl::StrCat(stats->infinities)});
  }
  row.insert(row.end(), {Readers(value), entry.values ? entry.values->ToString() : ""});
  return row;
}

absl::Status Tensors(const Model& model, const Arguments& arguments, Report& report) {
  const std::string& scope = arguments.Text("--scope");
  ABSL_ASSIGN_OR_RETURN(const auto constants,
                        arguments.Has("PATTERN")
                            ? FindConstants(model, arguments.Text("PATTERN"), scope)
                            : KeepScope(model, ListConstants(model), scope));
  absl::flat_hash_map<const Value*, int64_t> indices;
  for (const Value* value : model.graph().initializers()) {
    if (value->initializer()) indices.emplace(value, indices.size());
  }
  const bool with_stats = arguments.Has("--stats");
  Table table;
  table.Add(with_stats
                ? std::vector<std::string>{"index", "name", "scope", "type", "min", "max", "mean",
                                           "nan", "inf", "readers", "values"}
                : std::vector<std::string>{"index", "name", "scope", "type", "readers", "values"});
  Json& list = report.json["tensors"] = Json::array();
  const Progress progress = with_stats ? report.Track("Reading") : nullptr;
  for (size_t i = 0; i < constants.size(); ++i) {
    const Value& value = *constants[i];
    Listed entry{.value = &value, .header = model.HeaderOf(value)};
    if (indices.contains(&value)) entry.index = indices[&value];
    if (ElementCount(entry.header.dims) <= kSmallTensor) {
      if (const absl::StatusOr<Tensor> values = model.Read(value); values.ok())
        entry.values = *values;
    }
    if (with_stats) {
      const absl::StatusOr<TensorStats> stats = ComputeStats(model, value);
      report.failure.Update(stats.status());
      entry.stats = stats.value_or(TensorStats());
    }
    report.wants_json ? list.push_back(AsJson(entry)) : table.Add(AsRow(entry));
    ABSL_RETURN_IF_ERROR(GoOn(progress, i + 1, constants.size()));
  }
  report.text = table.ToString();
  return absl::OkStatus();
}

absl::Status GetTensor(const Model& model, const Arguments& arguments, Report& report) {
  constexpr int64_t kMostPrinted = 1 << 20;
  ABSL_ASSIGN_OR_RETURN(const auto index, arguments.Whole("--index"));
  if (index.has_value() == arguments.Has("NAME")) return Invalid("give either a NAME or --index");
  ABSL_ASSIGN_OR_RETURN(const Value* constant, index ? InitializerAt(model, *index)
                                                     : FindConstant(model, arguments.Text("NAME"),
                                                                    arguments.Text("--scope")));
  const KeepInFiles streamed;
  ABSL_ASSIGN_OR_RETURN(const Tensor tensor, model.Read(*constant));
  const std::string type = FormatTensorType(tensor.type(), tensor.dims());
  report.json = {{"name", constant->name()},
                 {"type", ElementTypeName(tensor.type())},
                 {"shape", tensor.dims()}};
  if (arguments.Has("-o")) {
    const std::string& path = arguments.Text("-o");
    ABSL_RETURN_IF_ERROR(CheckSafeToOverwrite(model, path));
    ABSL_RETURN_IF_ERROR(WriteTensorFile(path, tensor, constant->name()));
    report.json["written"] = path;
    report.text = absl::StrCat("wrote ", Escape(path), " (", type, ")\n");
  } else if (tensor.size() > kMostPrinted) {
    return Refused(Quote(constant->name()), " is ", type,
                   ", too large to print; write it with -o F.npy, or see `tensors --stats`");
  } else if (report.wants_json) {
    report.json["values"] = TensorToJson(tensor);
  } else {
    report.text = absl::StrCat(Bold(report, Escape(constant->name())), "  ", type, "\n",
                               tensor.ToString(kMostPrinted), "\n");
  }
  return absl::OkStatus();
}

absl::StatusOr<EditReport> SetTensor(Model& model, const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const Assignments pairs,
                        arguments.Pairs("PATTERN=VALUE", [&](std::string_view left) {
                          return NamesAny(left, ListConstants(model));
                        }));
  return SetTensors(model, {pairs.begin(), pairs.end()},
                    {.fill = arguments.Has("--fill"),
                     .all = arguments.Has("--all"),
                     .scope = arguments.Text("--scope")});
}

}  // namespace

void AddTensorCommands(std::vector<Command>& commands) {
  commands.push_back({.name = "tensors",
                      .group = Command::Group::kRead,
                      .summary = "List initializers and Constant nodes.",
                      .parameters = {One("PATTERN", "", "A name, or a glob with * and ?."),
                                     Flag("--stats", "Add min, max, mean, and NaN and Inf counts."),
                                     ScopeOption()},
                      .example = "'*.weight' --stats",
                      .read = Tensors,
                      .infers = false});
  commands.push_back({.name = "get-tensor",
                      .group = Command::Group::kRead,
                      .summary = "Print one tensor, or write it to a file.",
                      .parameters = {One("NAME", "", "The tensor."),
                                     One("--index", "N", "graph.initializer[N], in place of NAME."),
                                     One("-o,--output", "FILE",
                                         "Write F.npy, F.pb (a TensorProto) or F.bin (raw bytes)."),
                                     ScopeOption()},
                      .example = "fc.bias -o bias.npy",
                      .read = GetTensor,
                      .infers = false});
  commands.push_back(
      {.name = "set-tensor",
       .group = Command::Group::kEdit,
       .summary = "Replace the values of tensors, which keep their element type.",
       .parameters =
           {Required(Many("PATTERN=VALUE", "",
                          "VALUE is 6, [1,2,3], [[1,2],[3,4]], @F.npy, @F.pb or @F.bin.")),
            Flag("--fill", "Let one number stand for all elements."),
            Flag("--all", "Let a pattern match tensors that feed different ops or slots."),
            ScopeOption()},
       .example = "fc.bias=0 --fill",
       .edit = SetTensor});
}

}  // namespace onnxedit
