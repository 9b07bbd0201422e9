#include "onnxedit/editor/document.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/commands/script.h"

namespace onnxedit {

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
  const PathRule confined(folder_.ReadRule());
  Step step{std::move(lines), std::make_unique<Transaction>(model_)};
  ABSL_ASSIGN_OR_RETURN(EditReport report, script.Apply(model_));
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

absl::StatusOr<Model> Document::Replay(const std::string& script) const {
  ABSL_ASSIGN_OR_RETURN(const Script parsed, Script::Parse(script, "the script"));
  const PathRule confined(folder_.ReadRule());
  Model model = original_.Clone();
  ABSL_RETURN_IF_ERROR(parsed.Apply(model).status());
  return model;
}

}  // namespace onnxedit
