#ifndef ONNXEDIT_TRANSACTION_H_
#define ONNXEDIT_TRANSACTION_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "onnxedit/model.h"
#include "onnxedit/rewriter.h"

namespace onnxedit {

struct EditReport {
  struct Change {
    static Change OfNodeCount(int64_t before, int64_t after);

    std::string kind;  // "input", "output", "tensor", "node", ...
    std::string name;
    // Empty for what was added, or removed.
    std::string before;
    std::string after;
  };

  std::vector<Change> changes;
  // What the user should know: what was left alone, or could not be told.
  std::vector<std::string> notes;
};

// Edits that stand or fall together:
//
//   Transaction edit(model);
//   ABSL_RETURN_IF_ERROR(edit.SetConstant(weight, wider_weight));
//   ABSL_RETURN_IF_ERROR(edit.SetConstant(bias, wider_bias));
//   ABSL_ASSIGN_OR_RETURN(EditReport report, edit.Commit());
//
// Every editing function of this library opens one. While another is open on the model, it joins
// that: its own failure takes back only its own changes, and the checks wait for the outermost.
class Transaction : public Rewriter {
 public:
  explicit Transaction(Model& model);
  // Rolls back, unless committed.
  ~Transaction();

  // Sorts the nodes, brings declared shapes up to date in every scope, and checks the model. If the
  // edits introduced a fault, it rolls back and names that. Faults that the model had do not count.
  // Costs one pass over the graph. The transaction is over either way.
  absl::StatusOr<EditReport> Commit();
  // What the outermost Commit would say now, with its notes. Changes and ends nothing.
  absl::StatusOr<std::vector<std::string>> Check();

  // These end up in the report, which lists changes to inputs and outputs by itself.
  void Report(EditReport::Change change) { report_.changes.push_back(std::move(change)); }
  void Note(std::string note) { report_.notes.push_back(std::move(note)); }

  // Takes the faults that a node has now as given, such as being a plugin that ONNX does not know.
  void Excuse(const Node& node);

  struct RefreshOptions {
    // The edits since the last refresh changed no value. Sizes that only the file knows, such as
    // those behind an unknown op, then still hold.
    bool same_results = false;
    // Also makes definite those declared dims that the edits did not change.
    bool all = false;
  };
  // Brings declared shapes up to date now, as Commit would. Free if nothing has changed.
  void RefreshShapes(const RefreshOptions& options);
  void RefreshShapes() { RefreshShapes(RefreshOptions()); }

 private:
  struct Outermost;

  absl::Status SortAndJudge();
  void RollBack();
  void Close();

  Transaction* parent_;
  std::unique_ptr<Outermost> outermost_;
  size_t savepoint_;
  bool open_ = true;
  EditReport report_;
};

}  // namespace onnxedit

#endif  // ONNXEDIT_TRANSACTION_H_
