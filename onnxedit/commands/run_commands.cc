// run.
#include <algorithm>
#include <chrono>
#include <numeric>

#include "absl/strings/str_format.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/commands/format.h"
#include "onnxedit/commands/runtime_options.h"
#include "onnxedit/runtime/parts.h"
#include "onnxedit/session.h"

namespace onnxedit {
namespace {

constexpr int64_t kMostValuesInJson = 4096;

class Runner {
 public:
  Runner(const Model& model, const Arguments& arguments, Report& report)
      : model_(model), arguments_(arguments), report_(report) {}

  absl::Status Run() {
    ABSL_ASSIGN_OR_RETURN(const CompareOptions options,
                          ReadRunOptions(model_, arguments_, report_));
    ABSL_ASSIGN_OR_RETURN(top_, arguments_.Whole("--top", 1));
    ABSL_ASSIGN_OR_RETURN(repeat_, arguments_.Whole("--repeat", 1));
    if (arguments_.Has("--labels")) {
      ABSL_ASSIGN_OR_RETURN(labels_, ReadLabels(arguments_.Text("--labels")));
      top_ = top_.value_or(5);
    }
    // For a few runs, optimising costs more than it saves.
    const bool many_runs = repeat_ || options.samples.size() > 8;
    SessionOptions settings{.optimize = many_runs && !arguments_.Has("--no-optimize"),
                            .provider = options.provider};
    if (arguments_.Has("--outputs")) {
      ABSL_ASSIGN_OR_RETURN(const auto values, SelectValues(model_, arguments_.List("--outputs")));
      settings.outputs = NamesOf(values);
    }
    ABSL_ASSIGN_OR_RETURN(const Session session, Session::Create(model_, settings));
    report_.json["samples"] = Json::array();
    if (top_) table_.Add({"sample", "rank", "class", "score", labels_.empty() ? "" : "label"});
    std::vector<absl::Status> failures;
    for (size_t i = 0; i < options.samples.size(); ++i) {
      const Sample& sample = options.samples[i];
      Json& entry = report_.json["samples"].emplace_back(Json{{"name", sample.name}});
      const absl::StatusOr<NamedTensors> outputs =
          RunSample(session, sample, options.inputs, entry);
      if (outputs.ok()) {
        ABSL_RETURN_IF_ERROR(Show(sample, *outputs, entry));
      } else {
        failures.push_back(outputs.status());
        entry["error"] = outputs.status().message();
      }
      ABSL_RETURN_IF_ERROR(GoOn(options.progress, i + 1, options.samples.size()));
    }
    if (failures.size() < options.samples.size()) report_.text += table_.ToString();
    ShowLatency();
    report_.json["optimized"] = settings.optimize;
    FinishRunReport(failures, report_);
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<NamedTensors> RunSample(const Session& session, const Sample& sample,
                                         const InputOptions& options, Json& entry) {
    ABSL_ASSIGN_OR_RETURN(const NamedTensors inputs, ReadInputs(model_, sample, options));
    for (const auto& [name, tensor] : inputs)
      entry["inputs"][name] = {{"type", ElementTypeName(tensor.type())}, {"shape", tensor.dims()}};
    absl::StatusOr<NamedTensors> outputs = session.Run(inputs);
    if (!outputs.ok()) return WithContext("sample " + Quote(sample.name), outputs.status());
    // The run above was the warm-up.
    for (int64_t i = 0; i < repeat_.value_or(0); ++i) {
      const auto start = std::chrono::steady_clock::now();
      ABSL_RETURN_IF_ERROR(session.Run(inputs).status());
      milliseconds_.push_back(
          std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
              .count());
    }
    return outputs;
  }

  absl::Status Show(const Sample& sample, const NamedTensors& outputs, Json& entry) {
    if (arguments_.Has("--save"))
      ABSL_RETURN_IF_ERROR(SaveSample(arguments_.Text("--save"), sample.name, outputs));
    if (top_) return ShowClasses(sample, outputs, entry);
    for (const auto& [name, tensor] : outputs) {
      TensorStats stats;
      stats.Add(tensor);
      const std::string odd =
          stats.nans + stats.infinities > 0
              ? absl::StrCat(", ", stats.nans, " NaN, ", stats.infinities, " Inf")
              : "";
      const bool is_absent = !EmptinessOf(name).empty() && !model_.graph().Find(name);
      table_.Add({sample.name, name,
                  is_absent ? std::string(EmptinessOf(name))
                            : FormatTensorType(tensor.type(), tensor.dims()),
                  tensor.size() <= 64
                      ? tensor.ToString(64)
                      : absl::StrFormat("%s  min %.6g, max %.6g, mean %.6g%s", tensor.ToString(4),
                                        stats.min, stats.max, stats.mean(), odd)});
      if (!report_.wants_json) continue;
      Json& output = entry["outputs"][name] = {{"type", ElementTypeName(tensor.type())},
                                               {"shape", tensor.dims()},
                                               {"stats", StatsToJson(stats)}};
      if (tensor.size() <= kMostValuesInJson) output["values"] = TensorToJson(tensor);
    }
    return absl::OkStatus();
  }

  absl::Status ShowClasses(const Sample& sample, const NamedTensors& outputs, Json& entry) {
    // The first output that has classes, and as many as there are labels.
    const auto has_classes = [&](const auto& output) {
      const int64_t classes = BitsOf(output.second.type()) == 0 ? 0 : ClassCount(output.second);
      return labels_.empty() ? classes > 1 : classes == std::ssize(labels_);
    };
    const auto scores = std::ranges::find_if(outputs, has_classes);
    if (scores == outputs.end()) {
      if (labels_.empty() || outputs.empty())
        return Refused("no output holds scores for classes; choose one with --outputs");
      return Invalid(Quote(arguments_.Text("--labels")), " has ",
                     Count(std::ssize(labels_), "label"), ", but output ", Quote(outputs[0].first),
                     " has ", ClassCount(outputs[0].second),
                     " classes; it needs one label a line, with no header");
    }
    const auto rows = TopClasses(scores->second, top_.value_or(1));
    entry["output"] = scores->first;
    Json& list = entry["top"] = Json::array();
    for (size_t row = 0; row < rows.size(); ++row) {
      for (int rank = 1; const auto [index, score] : rows[row]) {
        const std::string label = labels_.empty() ? "" : labels_[index];
        table_.Add({rows.size() == 1 ? sample.name : absl::StrCat(sample.name, "[", row, "]"),
                    absl::StrCat(rank++), absl::StrCat(index), absl::StrFormat("%.6g", score),
                    label});
        list.push_back({{"row", row},
                        {"class", index},
                        {"score", NumberToJson(score)},
                        {"label", labels_.empty() ? Json() : Json(label)}});
      }
    }
    return absl::OkStatus();
  }

  void ShowLatency() {
    std::vector<double>& all = milliseconds_;
    if (all.empty()) return;
    std::ranges::sort(all);
    const double median = all[all.size() / 2];
    const double mean = std::reduce(all.begin(), all.end()) / static_cast<double>(all.size());
    report_.json["latency_ms"] = {{"runs", all.size()},
                                  {"min", all.front()},
                                  {"median", median},
                                  {"mean", mean},
                                  {"max", all.back()}};
    absl::StrAppendFormat(&report_.text,
                          "latency over %s: median %.3f ms, mean %.3f, min %.3f, max %.3f\n",
                          Count(std::ssize(all), "run"), median, mean, all.front(), all.back());
  }

  const Model& model_;
  const Arguments& arguments_;
  Report& report_;
  std::optional<int64_t> top_;
  std::optional<int64_t> repeat_;
  std::vector<std::string> labels_;
  std::vector<double> milliseconds_;
  Table table_;
};

}  // namespace

void AddRunCommands(std::vector<Command>& commands) {
  commands.push_back(
      {.name = "run",
       .group = Command::Group::kRun,
       .summary = "Run the model in ONNX Runtime, on files or made-up inputs.",
       .parameters = WithRunOptions(
           {Many("--outputs", "PATTERN", "Any values, in place of the outputs."),
            One("--save", "DIR", "Write DIR/SAMPLE/NAME.npy, which `compare --expect` reads."),
            One("--top", "K", "List each sample's K best classes."),
            One("--labels", "FILE", "Their names, one a line."),
            One("--repeat", "N", "Run N more times, and report the latency."),
            Flag("--no-optimize",
                 "Keep the runtime's graph optimisation off even with --repeat or over 8 "
                 "samples.")}),
       .example = "--input samples/ --top 5 --labels labels.txt",
       .read = [](const Model& model, const Arguments& arguments, Report& report) {
         return Runner(model, arguments, report).Run();
       }});
}

}  // namespace onnxedit
