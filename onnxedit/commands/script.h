#ifndef ONNXEDIT_COMMANDS_SCRIPT_H_
#define ONNXEDIT_COMMANDS_SCRIPT_H_

#include <string>
#include <string_view>
#include <vector>

#include "onnxedit/commands/command.h"

namespace onnxedit {

// Edit commands, one a line, without `onnxedit` and MODEL.
class Script {
 public:
  // `name` is for errors, which also give the line.
  static absl::StatusOr<Script> Parse(std::string_view text, std::string name);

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
  std::vector<Step> steps_;
};

}  // namespace onnxedit

#endif  // ONNXEDIT_COMMANDS_SCRIPT_H_
