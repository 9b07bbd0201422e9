#include "onnxedit/commands/execute.h"

#include <filesystem>
#include <thread>

#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/commands/format.h"
#include "onnxedit/commands/runtime_options.h"
#include "onnxedit/shape/inference.h"

namespace onnxedit {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<fs::path> OutputPath(const Command& command, const Arguments& arguments) {
  fs::path input = arguments.Text("MODEL");
  if (arguments.Has("-o") && arguments.Has("--in-place"))
    return Invalid("choose either -o or --in-place");
  if (arguments.Has("-o")) return arguments.Text("-o");
  if (arguments.Has("--in-place")) return input;
  return input.replace_extension(absl::StrCat(command.name, ".onnx"));
}

void AddSaveReport(const SaveReport& saved, bool dry_run, Report& report) {
  report.json["dry_run"] = dry_run;
  report.json["written"] = Json::array();
  report.json["removed"] = Json::array();
  for (const SaveReport::File& file : saved.written) {
    report.json["written"].push_back({{"path", file.path.native()}, {"bytes", file.bytes}});
    absl::StrAppend(&report.text, dry_run ? "would write " : "wrote ", Escape(file.path.native()),
                    " (", FormatBytes(file.bytes), ")\n");
  }
  for (const fs::path& path : saved.removed) {
    report.json["removed"].push_back(path.native());
    absl::StrAppend(&report.text, "removed ", Escape(path.native()),
                    ", which nothing refers to now\n");
  }
}

absl::Status VerifyEdit(const Command& command, const Arguments& arguments, const Model& original,
                        const Model& edited, const Lineage& lineage, Report& report) {
  CompareOptions options{.progress = report.Track("Verifying")};
  ABSL_ASSIGN_OR_RETURN(options.samples,
                        FindSamplesForEdit(arguments.List("--input"), original, edited));
  ABSL_ASSIGN_OR_RETURN(options.tolerance, ReadTolerance(arguments));
  ABSL_ASSIGN_OR_RETURN(const Verification verified,
                        Verify(original, edited, command.Keeps(arguments), options, &lineage));
  report.json["verify"] = ComparisonToJson(verified.comparison);
  report.json["verify"].update(
      {{"ok", verified.passed}, {"compared", verified.compared}, {"summary", verified.summary}});
  absl::StrAppend(&report.text, Bold(report, "verify: "), verified.summary,
                  verified.passed ? "\n" : "; nothing was written\n");
  for (const std::string& note : verified.comparison.notes)
    absl::StrAppend(&report.text, Bold(report, "note: "), note, "\n");
  report.negative = !verified.passed;
  return absl::OkStatus();
}

absl::Status Edit(const Command& command, const Arguments& arguments, Model& model,
                  Report& report) {
  ABSL_ASSIGN_OR_RETURN(const fs::path output, OutputPath(command, arguments));
  SaveOptions options{.share_weights = arguments.Has("--share-weights"),
                      .dry_run = arguments.Has("--dry-run")};
  if (command.configure_save) ABSL_RETURN_IF_ERROR(command.configure_save(arguments, options));
  std::optional<Model> original;
  std::optional<Lineage> lineage;
  if (arguments.Has("--verify")) {
    original = model.Clone();
    lineage.emplace(model);
  }
  for (const std::string_view option : {"--input", "--atol", "--rtol"}) {
    if (original || !arguments.Has(option)) continue;
    const bool has_plural =
        std::ranges::count(command.parameters, absl::StrCat(option, "s"), &Parameter::name) > 0;
    return Invalid(option, " goes with --verify.",
                   has_plural ? absl::StrCat(" Did you mean \"", option, "s\"?") : "");
  }
  ABSL_ASSIGN_OR_RETURN(const EditReport edited, command.edit(model, arguments));
  AddEditReport(edited, report);
  if (edited.changes.empty() && !command.configure_save) report.text += "nothing to change\n";
  if (original) {
    ABSL_RETURN_IF_ERROR(VerifyEdit(command, arguments, *original, model, *lineage, report));
    if (report.negative) return absl::OkStatus();
  }
  options.progress = report.Track("Writing");
  ABSL_ASSIGN_OR_RETURN(const SaveReport saved, Save(model, output, options));
  AddSaveReport(saved, options.dry_run, report);
  return absl::OkStatus();
}

}  // namespace

absl::Status Execute(const Command& command, const Arguments& arguments,
                     std::optional<Model>& model, Report& report) {
  if (command.answer_alone && command.answer_alone(arguments, report)) return absl::OkStatus();
  if (!arguments.Has("MODEL"))
    return Invalid("MODEL is missing; see `onnxedit ", command.name, " --help`");
  std::jthread schemas;
  if (command.infers) schemas = std::jthread(LoadSchemas);
  // A command that only reads shows what it can of a model without its weights.
  ABSL_ASSIGN_OR_RETURN(model,
                        Load(arguments.Text("MODEL"),
                             {.allow_missing_data = command.group == Command::Group::kRead}));
  for (const DataFile& file : model->data_files()) report.failure.Update(file.fault);
  return command.edit ? Edit(command, arguments, *model, report)
                      : command.read(*model, arguments, report);
}

}  // namespace onnxedit
