// compare and diff.
#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/commands/format.h"
#include "onnxedit/commands/runtime_options.h"
#include "onnxedit/diff.h"

namespace onnxedit {
namespace {

std::string At(double figure, const Dims& position) {
  return figure == 0 ? "0" : absl::StrFormat("%.3g at [%s]", figure, absl::StrJoin(position, ","));
}

std::string Verdict(const Difference& difference) {
  if (!difference.mismatch.empty()) return "DIFFERS: " + difference.mismatch;
  if (difference.passed()) return difference.elements == 0 ? "empty" : "ok";
  return absl::StrFormat("DIFFERS: %s of %s past atol %.3g, rtol %.3g",
                         WithCommas(difference.outside), WithCommas(difference.elements),
                         difference.atol, difference.rtol);
}

void Show(const Comparison& comparison, bool layers, Report& report) {
  Table table;
  table.Add({"output", "max abs", "max rel", "cosine", "top-1", "result"});
  for (const OutputComparison& output : comparison.outputs) {
    const Difference& difference = output.difference;
    if (difference.elements == 0) {
      table.Add({output.name, "-", "-", "-", "-", Verdict(difference)});
      continue;
    }
    const std::string where =
        comparison.samples > 1 && difference.unequal > 0 ? " of " + output.worst_sample : "";
    table.Add({output.name, At(difference.max_absolute, difference.max_absolute_at) + where,
               At(difference.max_relative, difference.max_relative_at),
               absl::StrFormat("%.6f", difference.cosine()),
               output.rows > 0 ? absl::StrCat(output.rows_agreeing, "/", output.rows) : "-",
               Verdict(difference)});
  }
  if (!comparison.outputs.empty()) report.text += table.ToString();
  for (const std::string& note : comparison.notes)
    absl::StrAppend(&report.text, Bold(report, "note: "), note, "\n");
  if (const auto& first = comparison.divergence) {
    absl::StrAppend(
        &report.text, "The first node that diverges is ", Escape(first->op), " ",
        Quote(first->node), ": its output ", Quote(first->value), " ",
        first->difference.mismatch.empty()
            ? "is off by " + At(first->difference.max_absolute, first->difference.max_absolute_at)
            : "is " + first->difference.mismatch,
        ".\n");
  } else if (layers) {
    absl::StrAppend(&report.text, Count(comparison.inner_values, "inner value"),
                    " compared; none diverges.\n");
  }
  if (!comparison.broken.empty()) {
    absl::StrAppend(&report.text,
                    "The second model fails where the first runs: ", comparison.broken, "\n");
    return;
  }
  const bool any = comparison.passed() ||
                   std::ranges::any_of(comparison.outputs, [](const OutputComparison& output) {
                     return output.difference.elements > 0 || !output.difference.passed();
                   });
  const std::string nothing =
      comparison.outputs.empty()
          ? "There is nothing in common to compare; outputs are matched by name"
          : "There is nothing to compare, since all outputs are empty";
  absl::StrAppend(
      &report.text,
      !any ? nothing
           : absl::StrCat(comparison.passed() ? "The results agree" : "The results do not agree",
                          " on ", Count(comparison.samples, "sample")),
      ".\n");
}

absl::Status CompareCommand(const Model& model, const Arguments& arguments, Report& report) {
  if (arguments.Has("OTHER") == arguments.Has("--expect"))
    return Invalid("give either a second model or --expect");
  ABSL_ASSIGN_OR_RETURN(CompareOptions options, ReadRunOptions(model, arguments, report));
  ABSL_ASSIGN_OR_RETURN(options.tolerance, ReadTolerance(arguments));
  options.layers = arguments.Has("--layers");
  Comparison comparison;
  if (arguments.Has("OTHER")) {
    ABSL_ASSIGN_OR_RETURN(const Model other, Load(arguments.Text("OTHER")));
    ABSL_ASSIGN_OR_RETURN(comparison, Compare(model, other, options));
  } else {
    ABSL_ASSIGN_OR_RETURN(const std::vector<Sample> expected,
                          FindSamples(arguments.List("--expect"), model, Port::Role::kOutput));
    ABSL_ASSIGN_OR_RETURN(comparison, Compare(model, expected, options));
  }
  report.negative = !comparison.passed();
  report.json.update(ComparisonToJson(comparison));
  Show(comparison, options.layers, report);
  if (report.negative && arguments.Has("--expect") && options.samples[0].files.empty()) {
    report.text +=
        "The inputs were made up; give those that the expected outputs came from with --input.\n";
  }
  FinishRunReport(comparison.failures, report);
  return absl::OkStatus();
}

absl::Status DiffCommand(const Model& model, const Arguments& arguments, Report& report) {
  ABSL_RETURN_IF_ERROR(report.failure);
  ABSL_ASSIGN_OR_RETURN(const Model other, Load(arguments.Text("OTHER")));
  ABSL_ASSIGN_OR_RETURN(const ModelDiff diff, Diff(model, other, report.Track("Reading")));
  report.negative = !diff.same();
  report.json = {{"same", diff.same()}, {"differences", Json::array()}, {"renamed", diff.renamed}};
  Table table;
  for (const auto& [kind, name, before, after, values] : diff.entries) {
    std::string what = before == after ? before : FormatChange(before, after);
    Json& entry =
        report.json["differences"].emplace_back(ChangeToJson({kind, name, before, after}));
    if (values) {
      absl::StrAppend(&what, ": ", WithCommas(values->unequal), " of ",
                      WithCommas(values->elements), " differ, by up to ",
                      At(values->max_absolute, values->max_absolute_at));
      entry.update({{"unequal", values->unequal},
                    {"max_abs", NumberToJson(values->max_absolute)},
                    {"max_abs_at", values->max_absolute_at}});
    }
    table.Add({kind, name, what});
  }
  report.text = table.ToString();
  if (diff.renamed > 0)
    absl::StrAppend(&report.text, Bold(report, "note: "), Count(diff.renamed, "node"),
                    " matched by structure under other names\n");
  absl::StrAppend(&report.text,
                  diff.same() ? "No differences" : Count(std::ssize(diff.entries), "difference"),
                  ".\n");
  return absl::OkStatus();
}

}  // namespace

void AddCompareCommands(std::vector<Command>& commands) {
  commands.push_back({.name = "diff",
                      .group = Command::Group::kRead,
                      .summary = "List what differs between two models, weights included.",
                      .parameters = {Required(One("OTHER", "", "The second model."))},
                      .example = "edited.onnx",
                      .read = DiffCommand,
                      .infers = false});
  commands.push_back(
      {.name = "compare",
       .group = Command::Group::kRun,
       .summary = "Compare the results of two models, or of one with saved outputs.",
       .parameters = WithRunOptions(
           {One("OTHER", "", "The second model; the first is the reference."),
            Many("--expect", "[NAME=]PATH",
                 "Saved outputs: files, what `run --save` writes, or ONNX's test data."),
            One("--atol", "X",
                "Default: by each channel's scale and the model's rounding noise; with --rtol, "
                "rtol times the output's root mean square."),
            One("--rtol", "X", "Default: 1e-4 for float32, 4e-3 for float16, 0 for integers."),
            Flag("--layers", "Compare inner values too, and name the first node that diverges.")}),
       .example = "edited.onnx --layers",
       .read = CompareCommand});
}

}  // namespace onnxedit
