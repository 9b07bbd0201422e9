// The requests that write the model or its script.
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/commands/runtime_options.h"
#include "onnxedit/editor/editor.h"

namespace onnxedit {
namespace {

using Strings = std::vector<std::string>;

Json Question(const Strings& existing) { return {{"exists", existing}}; }

// Gives the verdict and its notes as one text, or fails with that. `samples` may be empty.
absl::StatusOr<std::string> VerifyBeforeSave(const Document& document, const Model& edited,
                                             Expectation keeps, const Lineage& lineage,
                                             const std::string& samples, const Progress& progress) {
  CompareOptions options{.progress = progress};
  if (!samples.empty()) {
    ABSL_ASSIGN_OR_RETURN(const auto path, document.folder().Resolve(samples));
    ABSL_ASSIGN_OR_RETURN(options.samples, FindSamplesForEdit({path}, document.original(), edited));
    // A link in a folder of samples must not lead out of the model's folder either.
    for (const Sample& sample : options.samples) {
      for (const Sample::File& file : sample.files)
        ABSL_RETURN_IF_ERROR(document.folder().Resolve(file.path).status());
    }
  }
  ABSL_ASSIGN_OR_RETURN(const Verification verified,
                        Verify(document.original(), edited, keeps, options, &lineage));
  std::string text = verified.summary;
  for (const std::string& note : verified.comparison.notes) absl::StrAppend(&text, "; ", note);
  if (!verified.passed) return Refused(text, "; nothing was written");
  return text;
}

}  // namespace

absl::StatusOr<Json> Editor::SaveModel(const Json& request) {
  const std::unique_lock saving(saving_, std::try_to_lock);
  if (!saving) return Refused("another save is under way");
  saved_share_ = 0;
  save_cancelled_ = false;
  ABSL_ASSIGN_OR_RETURN(
      const auto path,
      document_.folder().Target(request.at("name").get<std::string>(), {".onnx", ".onnxtxt"}));
  const auto [lines, files] = [&] {
    const std::scoped_lock lock(mutex_);
    return std::pair(document_.script(), document_.files());
  }();
  Model model = document_.original().Clone();
  std::optional<Lineage> lineage;
  if (request.value("verify", false)) lineage.emplace(model);
  ABSL_ASSIGN_OR_RETURN(const Expectation keeps, document_.Replay(lines, files, model));
  if (!request.value("replace", false)) {
    ABSL_ASSIGN_OR_RETURN(const SaveReport planned, Save(model, path, {.dry_run = true}));
    Strings existing;
    for (const SaveReport::File& file : planned.written) {
      if (Exists(file.path)) existing.push_back(file.path.filename());
    }
    if (!existing.empty()) return Question(existing);
  }
  const auto progress = [&](uint64_t done, uint64_t total) {
    saved_share_ = static_cast<double>(done) / static_cast<double>(std::max<uint64_t>(total, 1));
    return !save_cancelled_;
  };
  Json answer;
  if (lineage) {
    ABSL_ASSIGN_OR_RETURN(answer["verified"],
                          VerifyBeforeSave(document_, model, keeps, *lineage,
                                           request.value("samples", ""), progress));
  }
  ABSL_ASSIGN_OR_RETURN(const SaveReport saved, Save(model, path, {.progress = progress}));
  Strings written;
  for (const SaveReport::File& file : saved.written)
    written.push_back(
        absl::StrCat(file.path.filename().native(), " (", FormatBytes(file.bytes), ")"));
  const std::scoped_lock lock(mutex_);
  saved_script_ = lines;
  answer["written"] = written;
  return answer;
}

absl::StatusOr<Json> Editor::SaveScript(const Json& request) {
  const std::string name = request.at("name");
  ABSL_ASSIGN_OR_RETURN(const auto path, document_.folder().Target(name, {".txt"}));
  ABSL_RETURN_IF_ERROR(CheckSafeToOverwrite(document_.original(), path));
  if (Exists(path) && !request.value("replace", false)) return Question({name});
  ABSL_RETURN_IF_ERROR(WriteFile(path, {Blob(script())}));
  return Json{{"written", Strings{name}}};
}

}  // namespace onnxedit
