// The requests that write the model or its script.
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/editor/editor.h"

namespace onnxedit {
namespace {

using Strings = std::vector<std::string>;

Json Question(const Strings& existing) { return {{"exists", existing}}; }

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
  ABSL_ASSIGN_OR_RETURN(const Model model, document_.Replay(lines, files));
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
  ABSL_ASSIGN_OR_RETURN(const SaveReport saved, Save(model, path, {.progress = progress}));
  Strings written;
  for (const SaveReport::File& file : saved.written)
    written.push_back(
        absl::StrCat(file.path.filename().native(), " (", FormatBytes(file.bytes), ")"));
  const std::scoped_lock lock(mutex_);
  saved_script_ = lines;
  return Json{{"written", written}};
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
