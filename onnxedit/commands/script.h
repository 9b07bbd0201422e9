#ifndef ONNXEDIT_COMMANDS_SCRIPT_H_
#define ONNXEDIT_COMMANDS_SCRIPT_H_

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "onnxedit/commands/command.h"

namespace onnxedit {

// Whether a shell, or a script, takes it as it is.
bool IsPlainWord(std::string_view word);

// Edit commands, one a line, without `onnxedit` and MODEL.
class Script {
 public:
  // `name` is for errors, which also give the line, unless it is empty.
  static absl::StatusOr<Script> Parse(std::string_view text, std::string name);

  // Paths that the working directory lacks are looked up beside the file.
  static absl::StatusOr<Script> Read(const std::filesystem::path& path);
  // The line that splits into these words. Words cannot hold line breaks.
  static absl::StatusOr<std::string> Line(std::span<const std::string> words);

  bool empty() const { return steps_.empty(); }
  // In one transaction.
  absl::StatusOr<EditReport> Apply(Model& model) const;
  // What all the lines keep.
  Expectation keeps() const;

 private:
  struct Step {
    size_t line;
    const Command* command;
    Arguments arguments;
  };

  absl::Status ApplyFirst(size_t count, Model& model) const;
  absl::Status AtLine(size_t line, const absl::Status& error) const;

  std::string name_;
  std::filesystem::path folder_;
  std::vector<Step> steps_;
};

}  // namespace onnxedit

#endif  // ONNXEDIT_COMMANDS_SCRIPT_H_
