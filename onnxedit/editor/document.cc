#include "onnxedit/editor/document.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/commands/script.h"

namespace onnxedit {

namespace {

namespace fs = std::filesystem;

fs::file_time_type WrittenAt(const fs::path& path) {
  std::error_code ignored;
  return fs::last_write_time(path, ignored);
}

}  // namespace

Document::Document(const Model& original)
    : original_(original), folder_(original), model_(original.Clone()), whole_(model_) {}

Document::~Document() {
  while (!steps_.empty()) steps_.pop_back();
}

std::vector<std::string> Document::steps() const {
  std::vector<std::string> lines;
  for (const Step& step : steps_) lines.push_back(step.lines);
  return lines;
}

std::string Document::script() const {
  std::string text;
  for (const Step& step : steps_) absl::StrAppend(&text, step.lines, "\n");
  return text;
}

absl::StatusOr<EditReport> Document::Run(std::string lines) {
  ABSL_ASSIGN_OR_RETURN(const Script script,
                        Script::Parse(lines, absl::StrContains(lines, '\n') ? "these edits" : ""));
  if (script.empty()) return Invalid("there is no edit in that");
  Step step{std::move(lines), std::make_unique<Transaction>(model_)};
  const PathRule confined([&](const fs::path& given) {
    const absl::StatusOr<fs::path> path = folder_.Resolve(given);
    if (path.ok()) step.files[*path] = WrittenAt(*path);
    return path;
  });
  const int64_t nodes = std::ssize(model_.nodes());
  const std::vector<const Value*> inputs = model_.required_inputs();
  ABSL_ASSIGN_OR_RETURN(EditReport report, script.Apply(model_));
  // Edits drop what they leave unused, which may be out of sight.
  const int64_t left = std::ssize(model_.nodes());
  if (left != nodes && std::ranges::count(report.changes, "graph", &EditReport::Change::kind) == 0)
    report.changes.push_back(EditReport::Change::OfNodeCount(nodes, left));
  for (const Value* input : inputs) {
    if (!input->is_input()) report.changes.push_back({"input", input->name(), "unused", ""});
  }
  ABSL_ASSIGN_OR_RETURN(step.notes, step.transaction->Check());
  std::ranges::copy_if(step.notes, std::back_inserter(report.notes), [&](const std::string& note) {
    return steps_.empty() || std::ranges::count(steps_.back().notes, note) == 0;
  });
  steps_.push_back(std::move(step));
  return report;
}

absl::StatusOr<EditReport> Document::Do(std::string_view lines) {
  while (WithoutByteOrderMark(lines) != lines || absl::StripAsciiWhitespace(lines) != lines)
    lines = absl::StripAsciiWhitespace(WithoutByteOrderMark(lines));
  // In the script it would run into the next step.
  if (lines.ends_with('\\')) return Invalid("the last line ends in a backslash");
  ABSL_ASSIGN_OR_RETURN(EditReport report, Run(std::string(lines)));
  undone_.clear();
  return report;
}

absl::Status Document::Undo() {
  if (steps_.empty()) return Refused("there is nothing to undo");
  undone_.push_back(std::move(steps_.back().lines));
  steps_.pop_back();
  return absl::OkStatus();
}

absl::StatusOr<EditReport> Document::Redo() {
  if (undone_.empty()) return Refused("there is nothing to redo");
  ABSL_ASSIGN_OR_RETURN(EditReport report, Run(undone_.back()));
  undone_.pop_back();
  return report;
}

Document::Files Document::files() const {
  Files all;
  for (const Step& step : steps_) all.insert(step.files.begin(), step.files.end());
  return all;
}

absl::StatusOr<Expectation> Document::Replay(const std::string& script, const Files& files,
                                             Model& model) const {
  for (const auto& [path, written] : files) {
    if (WrittenAt(path) != written)
      return Refused(Quote(path.filename().native()),
                     " has changed or gone since a step read it; undo that step, and redo it");
  }
  ABSL_ASSIGN_OR_RETURN(const Script parsed, Script::Parse(script, "the script"));
  const PathRule confined([&](const fs::path& given) { return folder_.Resolve(given); });
  ABSL_RETURN_IF_ERROR(parsed.Apply(model).status());
  return parsed.keeps();
}

}  // namespace onnxedit
