#include "onnxedit/commands/runtime_options.h"

#include <algorithm>

#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/commands/format.h"
#include "onnxedit/runtime/parts.h"
#include "onnxedit/session.h"

namespace onnxedit {

std::vector<Parameter> WithRunOptions(std::vector<Parameter> own) {
  own.insert(own.begin(),
             {Many("--input", "[NAME=]PATH",
                   "A .npy, .npz, .pb or raw .bin file, a folder of them, or ONNX's test data. "
                   "Other inputs are made up."),
              Many("--dims", "NAME=DIMS", "Sizes for open dims of made-up or raw inputs."),
              One("--seed", "N", "For made-up inputs (default 0).")});
  own.push_back(One("--provider", "NAME",
                    "An execution provider, such as cuda, of the build in ONNXEDIT_ORT_LIBRARY."));
  return own;
}

absl::StatusOr<CompareOptions> ReadRunOptions(const Model& model, const Arguments& arguments,
                                              Report& report) {
  CompareOptions options{.progress = report.Track("Running")};
  std::vector<std::string> sources = arguments.List("--input");
  // ONNX's test data has the inputs beside the expected outputs.
  if (sources.empty() && std::ranges::all_of(arguments.List("--expect"), HoldsTestData) &&
      !model.required_inputs().empty())
    sources = arguments.List("--expect");
  ABSL_ASSIGN_OR_RETURN(options.samples, FindSamples(sources, model, Port::Role::kInput));
  ABSL_ASSIGN_OR_RETURN(options.inputs.dims, arguments.DimsFor("--dims", model));
  ABSL_ASSIGN_OR_RETURN(const auto seed, arguments.Whole("--seed"));
  options.inputs.seed = seed.value_or(0);
  if (arguments.Has("--provider")) options.provider = arguments.Text("--provider");

  // A sample that cannot be read is reported when it is run.
  std::vector<std::string> names = NamesOf(model.required_inputs());
  for (const std::string& given : NamesIn(options.samples[0]).value_or(names)) {
    if (const Value* input = OwnerOf(given, model)) std::erase(names, input->name());
  }
  report.json["made_up"] = names;
  if (!names.empty())
    absl::StrAppend(&report.text, Bold(report, "note: "), "made up ", QuoteList(names, 4),
                    " (seed ", options.inputs.seed, ")\n");
  return options;
}

absl::StatusOr<Tolerance> ReadTolerance(const Arguments& arguments) {
  Tolerance tolerance;
  for (const auto& [name, field] :
       {std::pair("--atol", &tolerance.atol), std::pair("--rtol", &tolerance.rtol)}) {
    ABSL_ASSIGN_OR_RETURN(*field, arguments.Real(name));
    if (!(field->value_or(0) >= 0)) return Invalid(name, " cannot be negative");
  }
  return tolerance;
}

absl::StatusOr<std::vector<Sample>> FindSamplesForEdit(const std::vector<std::string>& sources,
                                                       const Model& original, const Model& edited) {
  absl::StatusOr<std::vector<Sample>> samples = FindSamples(sources, original, Port::Role::kInput);
  if (samples.ok()) return samples;
  absl::StatusOr<std::vector<Sample>> renamed = FindSamples(sources, edited, Port::Role::kInput);
  return renamed.ok() ? renamed : samples;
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
               {"notes", comparison.notes},
               {"never_taken", comparison.never_taken},
               {"broken", comparison.broken.empty() ? Json() : Json(comparison.broken)}};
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
