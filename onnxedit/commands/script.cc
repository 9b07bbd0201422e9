#include "onnxedit/commands/script.h"

#include <algorithm>
#include <iostream>
#include <iterator>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/base/text_file.h"

namespace onnxedit {
namespace {

absl::StatusOr<Script> ScriptOf(const Arguments& arguments) {
  const std::string& path = arguments.Text("SCRIPT");
  if (path == "-") {
    // It is asked for twice with --verify, and can be read once.
    static const std::string kTyped(std::istreambuf_iterator<char>(std::cin), {});
    return Script::Parse(kTyped, "standard input");
  }
  return Script::Read(path);
}

absl::StatusOr<EditReport> ApplyCommand(Model& model, const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const Script script, ScriptOf(arguments));
  return script.Apply(model);
}

Expectation WhatScriptKeeps(const Arguments& arguments) {
  const absl::StatusOr<Script> script = ScriptOf(arguments);
  return script.ok() ? script->keeps() : Expectation::kRuns;
}

struct SplitLine {
  std::vector<std::string> words;
  char open_quote = 0;
  bool continues = false;  // It ends in a backslash that escapes the line break.
};

// As a POSIX shell splits it, with no expansion; `#` starts a comment.
SplitLine Split(std::string_view line) {
  SplitLine result;
  auto& [words, quote, continues] = result;
  bool in_word = false;
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (quote == 0 && (c == ' ' || c == '\t')) {
      in_word = false;
      continue;
    }
    if (!in_word && c == '#') break;
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (c == quote || (quote == 0 && (c == '"' || c == '\''))) {
      quote = quote == 0 ? c : '\0';
    } else if (c == '\\' && i + 1 < line.size() &&
               (quote == 0 ||
                (quote == '"' && std::string_view("\"\\$`").find(line[i + 1]) != line.npos))) {
      words.back() += line[++i];
    } else {
      continues = c == '\\' && i + 1 == line.size() && quote != '\'';
      words.back() += c;
    }
  }
  return result;
}

}  // namespace

absl::StatusOr<Script> Script::Parse(std::string_view text, std::string name) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> lines, SplitLines(text, name));
  Script script;
  script.name_ = std::move(name);
  for (size_t i = 0; i < lines.size(); ++i) {
    const size_t number = i + 1;
    std::string line = lines[i];
    SplitLine split = Split(line);
    while (i + 1 < lines.size() && split.continues)
      split = Split(line.replace(line.size() - 1, 1, lines[++i]));
    const auto parse = [&]() -> absl::Status {
      if (split.open_quote != 0)
        return Invalid("a closing ", std::string(1, split.open_quote), " is missing");
      std::vector<std::string>& words = split.words;
      if (words.empty()) return absl::OkStatus();
      if (words[0] == "onnxedit") return Invalid("leave out `onnxedit` and the model's name");
      ABSL_ASSIGN_OR_RETURN(const Command* command, FindCommand(words[0]));
      if (!command->edit || command->configure_save || command->edit == ApplyCommand) {
        return Invalid("`", command->name, "` has no place in a script, which holds only edits");
      }
      words.erase(words.begin());
      ABSL_ASSIGN_OR_RETURN(Arguments arguments,
                            Arguments::Parse(command->parameters, std::move(words)));
      if (Report unused; command->answer_alone && command->answer_alone(arguments, unused))
        return Invalid("that asks a question, and a script holds only edits");
      script.steps_.push_back({number, command, std::move(arguments)});
      return absl::OkStatus();
    };
    ABSL_RETURN_IF_ERROR(script.AtLine(number, parse()));
  }
  return script;
}

absl::StatusOr<Script> Script::Read(const std::filesystem::path& path) {
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  ABSL_ASSIGN_OR_RETURN(Script script, Parse(text, path));
  script.folder_ = path.parent_path();
  return script;
}

bool IsPlainWord(std::string_view word) {
  return !word.empty() && std::ranges::all_of(word, [](char c) {
    return absl::ascii_isalnum(c) ||
           std::string_view("_-./:=,@+").find(c) != std::string_view::npos;
  });
}

absl::StatusOr<std::string> Script::Line(std::span<const std::string> words) {
  std::vector<std::string> quoted;
  for (const std::string& word : words) {
    if (word.find_first_of("\r\n") != word.npos)
      return Invalid(Quote(word), " has a line break, which a line of a script cannot hold");
    quoted.push_back(IsPlainWord(word)
                         ? word
                         : absl::StrCat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'"));
  }
  return absl::StrJoin(quoted, " ");
}

absl::Status Script::AtLine(size_t line, const absl::Status& error) const {
  return error.ok() || name_.empty()
             ? error
             : WithContext(absl::StrCat(Escape(name_), ", line ", line), error);
}

absl::Status Script::ApplyFirst(size_t count, Model& model) const {
  for (const Step& step : std::span(steps_).first(count)) {
    ABSL_RETURN_IF_ERROR(AtLine(step.line, step.command->edit(model, step.arguments).status()));
  }
  return absl::OkStatus();
}

absl::StatusOr<EditReport> Script::Apply(Model& model) const {
  std::optional<PathRule> beside_script;
  if (!folder_.empty()) {
    beside_script.emplace([&](const std::filesystem::path& path) {
      return !FileId::Of(path) && FileId::Of(folder_ / path) ? folder_ / path : path;
    });
  }
  absl::StatusOr<EditReport> report;
  {
    Transaction edit(model);
    ABSL_RETURN_IF_ERROR(ApplyFirst(steps_.size(), model));
    report = edit.Commit();
  }
  if (report.ok() || absl::IsCancelled(report.status())) return report;
  // The checks come at the end, so the line to blame is found by halving: the one that brings
  // this fault in.
  const auto is_that_fault = [&](const absl::Status& error) {
    // By place or by reason, since later lines may rename the one or reword the other.
    using Parts = std::pair<std::string_view, std::string_view>;
    const Parts found = absl::StrSplit(error.message(), absl::MaxSplits("\": ", 1));
    const Parts wanted = absl::StrSplit(report.status().message(), absl::MaxSplits("\": ", 1));
    return found.first == wanted.first || (!found.second.empty() && found.second == wanted.second);
  };
  size_t good = 0;
  for (size_t bad = steps_.size(); good + 1 < bad;) {
    const size_t middle = (good + bad) / 2;
    Model trial = model.Clone();
    Transaction edit(trial);
    const absl::Status status = ApplyFirst(middle, trial);
    (status.ok() && is_that_fault(edit.Commit().status()) ? bad : good) = middle;
  }
  return AtLine(steps_[good].line, report.status());
}

Expectation Script::keeps() const {
  Expectation all = Expectation::kSameResults;
  for (const Step& step : steps_) {
    const Expectation own = step.command->Keeps(step.arguments);
    if (own == Expectation::kRuns) return own;
    all = std::max(all, own);
  }
  return all;
}

void AddApplyCommand(std::vector<Command>& commands) {
  commands.push_back({.name = "apply",
                      .group = Command::Group::kEdit,
                      .summary = "Run a script of edits, with one load and one save.",
                      .parameters = {Required(One("SCRIPT", "",
                                                  "A file, or - for standard input: edit commands "
                                                  "without `onnxedit` and MODEL, one a line."))},
                      .example = "edits.txt",
                      .edit = ApplyCommand,
                      .keeps_given = WhatScriptKeeps});
}

}  // namespace onnxedit
