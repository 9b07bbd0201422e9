// Answers the page's requests. It holds all state, so a reload loses nothing.
#ifndef ONNXEDIT_EDITOR_EDITOR_H_
#define ONNXEDIT_EDITOR_EDITOR_H_

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "onnxedit/base/output_file.h"
#include "onnxedit/commands/command.h"
#include "onnxedit/editor/document.h"
#include "onnxedit/picture/scene.h"

namespace onnxedit {

// Thread-safe. page/src/types.ts has the forms of requests and answers.
class Editor {
 public:
  // `model` must outlive it.
  explicit Editor(const Model& model) : document_(model) {}

  // A failure is {"error": MESSAGE, "at": ID}.
  Json Answer(std::string_view route, const Json& request);
  absl::StatusOr<std::string> Picture(Theme theme);
  // An edit whose last word wants a tensor file, which `write` gives. The file is kept beside the
  // model, where a replay of the script finds it.
  Json SetFromFile(const Json& request, absl::FunctionRef<absl::Status(OutputFile&)> write);

  std::string script();
  bool has_unsaved_edits();

 private:
  absl::StatusOr<Json> Look(std::string_view route, const Json& request);
  absl::StatusOr<Json> Change(std::string_view route, const Json& request);
  absl::StatusOr<Json> Fold(const Json& request);
  absl::StatusOr<Json> SaveModel(const Json& request);
  absl::StatusOr<Json> SaveScript(const Json& request);
  absl::StatusOr<Json> State();
  absl::StatusOr<Scene> Draw();
  const Outline& outline();
  Json Failure(const absl::Status& error);

  // Guards the rest. A save does not hold it, so that the page stays alive meanwhile.
  std::mutex mutex_;
  Document document_;
  std::optional<Outline> outline_;
  Folding folding_;
  Router router_;
  std::string saved_script_;
  // Rises with each change to the model, so that a second tab cannot edit what it has not seen.
  int64_t version_ = 0;

  std::mutex saving_;
  std::atomic<double> saved_share_ = 0;
  std::atomic<bool> save_cancelled_ = false;
};

}  // namespace onnxedit

#endif  // ONNXEDIT_EDITOR_EDITOR_H_
