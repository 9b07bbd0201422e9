#include "onnxedit/commands/runtime_options.h"

#include <algorithm>

#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/commands/format.h"
#include "onnxedit/session.h"

namespace onnxedit {

std::vector<Parameter> WithRunOptions(std::vector<Parameter> own) {
  own.insert(
      own.begin(),
      {Many("--input", "[NAME=]PATH",
            "A .npy, .npz, .pb or raw .bin file, or a folder of them. Other inputs are made up."),
       Many("--dims", "NAME=DIMS", "Sizes for open dims of made-up or raw inputs."),
       One("--seed", "N", "For made-up inputs (default 0).")});
  own.push_back(One("--provider", "NAME",
                    "An execution provider, such as cuda, of the build in ONNXEDIT_ORT_LIBRARY."));
  return own;
}

absl::StatusOr<CompareOptions> ReadRunOptions(const Model& model, const Arguments& arguments,
                                              Report& report) {
  CompareOptions options{.progress = report.Track("Running")};
  std::vector<std::string> names = NamesOf(model.required_inputs());
  for (const Value* input : model.graph().inputs()) {
    const auto names_it = [&](const std::string& source) {
      return source.starts_with(input->name() + "=");
    };
    if (input->has_data() && std::ranges::any_of(arguments.List("--input"), names_it))
      names.push_back(input->name());
  }
  ABSL_ASSIGN_OR_RETURN(options.samples, FindSamples(arguments.List("--input"), names));
  ABSL_ASSIGN_OR_RETURN(options.inputs.dims, arguments.DimsFor("--dims", model));
  ABSL_ASSIGN_OR_RETURN(const auto seed, arguments.Whole("--seed"));
  options.inputs.seed = seed.value_or(0);
  if (arguments.Has("--provider")) options.provider = arguments.Text("--provider");

  // A sample that cannot be read is reported when it is run.
  for (const std::string& given : NamesIn(options.samples[0]).value_or(names))
    std::erase(names, given);
  report.json["made_up"] = names;
  if (!names.empty())
    absl::StrAppend(&report.text, Bold(report, "note: "), "made up ", QuoteList(names, 4),
                    " (seed ", options.inputs.seed, ")\n");
  return options;
}

void FinishRunReport(const std::vector<absl::Status>& failures, Report& report) {
  report.json["runtime"] = {{"version", RuntimeVersion().value_or("")},
                            {"seconds", SecondsInRuntime()}};
  if (failures.size() == 1) report.failure = failures[0];
  if (failures.size() < 2) return;
  std::string message = absl::StrCat(failures.size(), " samples failed:");
  for (const absl::Status& failure : failures) absl::StrAppend(&message, "\n  ", failure.message());
  report.failure = Invalid(message);
}

Json ComparisonToJson(const Comparison& comparison) {
  Json json = {{"ok", comparison.passed()},
               {"samples", comparison.samples},
               {"outputs", Json::array()},
               {"notes", comparison.notes}};
  for (const OutputComparison& output : comparison.outputs) {
    Json& entry = json["outputs"].emplace_back(Json{{"name", output.name}});
    entry.update(DifferenceToJson(output.difference));
    entry["worst_sample"] = output.worst_sample;
    entry["top1_agreement"] =
        output.rows > 0
            ? Json(static_cast<double>(output.rows_agreeing) / static_cast<double>(output.rows))
            : Json();
  }
  json["inner_values"] = comparison.inner_values;
  Json& first = json["first_divergence"];
  if (const auto& divergence = comparison.divergence) {
    first = {{"node", divergence->node}, {"op", divergence->op}, {"value", divergence->value}};
    first.update(DifferenceToJson(divergence->difference));
  }
  return json;
}

}  // namespace onnxedit
