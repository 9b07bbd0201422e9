// A model under a growing script.
#ifndef ONNXEDIT_EDITOR_DOCUMENT_H_
#define ONNXEDIT_EDITOR_DOCUMENT_H_

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "onnxedit/compare.h"
#include "onnxedit/editor/folder.h"
#include "onnxedit/transaction.h"

namespace onnxedit {

// `apply` runs a script in one transaction, so this does too. Each step is a transaction inside the
// one before, which stays open: undoing it is rolling it back.
class Document {
 public:
  // `original` must outlive it.
  explicit Document(const Model& original);
  Document(const Document&) = delete;
  Document& operator=(const Document&) = delete;
  ~Document();

  const Model& original() const { return original_; }
  const Model& model() const { return model_; }
  const Folder& folder() const { return folder_; }
  std::vector<std::string> steps() const;
  // The next to redo comes last.
  const std::vector<std::string>& undone() const { return undone_; }
  std::string script() const;

  // A step is one or more lines. One that fails changes nothing.
  absl::StatusOr<EditReport> Do(std::string_view lines);
  absl::Status Undo();
  absl::StatusOr<EditReport> Redo();

  // What the steps read, by when it was last written.
  using Files = std::map<std::filesystem::path, std::filesystem::file_time_type>;
  Files files() const;

  // Applies `script` to `model`, a copy of the original, as the command would, and says what its
  // lines keep. Fails if one of `files` has changed, since the result would not be the model on
  // view. Thread-safe.
  absl::StatusOr<Expectation> Replay(const std::string& script, const Files& files,
                                     Model& model) const;

 private:
  struct Step {
    std::string lines;
    std::unique_ptr<Transaction> transaction;
    // All that the checks had to say after it.
    std::vector<std::string> notes;
    Files files;
  };

  absl::StatusOr<EditReport> Run(std::string lines);

  const Model& original_;
  const Folder folder_;
  Model model_;
  Transaction whole_;
  std::vector<Step> steps_;
  std::vector<std::string> undone_;
};

}  // namespace onnxedit

#endif  // ONNXEDIT_EDITOR_DOCUMENT_H_
