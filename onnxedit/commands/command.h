// A command's arguments, help and report, declared once for every front end.
#ifndef ONNXEDIT_COMMANDS_COMMAND_H_
#define ONNXEDIT_COMMANDS_COMMAND_H_

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "nlohmann/json.hpp"
#include "onnxedit/commands/arguments.h"
#include "onnxedit/compare.h"
#include "onnxedit/io.h"
#include "onnxedit/model.h"
#include "onnxedit/progress.h"
#include "onnxedit/transaction.h"

namespace onnxedit {

using Json = nlohmann::ordered_json;

// What a command says. It need fill only the form that was asked for.
struct Report {
  bool wants_json = false;
  bool wants_colour = false;
  // Makes a progress bar with that label; may be null.
  std::function<Progress(std::string_view label)> track;

  Progress Track(std::string_view label) const { return track ? track(label) : nullptr; }

  std::string text;
  Json json = Json::object();
  // The answer is no: exit status 1.
  bool negative = false;
  // A part could not be done, though the rest is reported: exit status 2.
  absl::Status failure;
};

struct Command {
  enum class Group : uint8_t { kRead, kEdit, kRun };

  Expectation Keeps(const Arguments& arguments) const {
    return keeps_given ? keeps_given(arguments) : keeps;
  }

  std::string_view name;
  Group group;
  std::string_view summary;
  std::vector<Parameter> parameters;
  // Its arguments in an example, after the model.
  std::string_view example;

  // A command has one of these.
  absl::Status (*read)(const Model&, const Arguments&, Report&) = nullptr;
  absl::StatusOr<EditReport> (*edit)(Model&, const Arguments&) = nullptr;

  // Whether it infers shapes, which can be made ready while the model loads.
  bool infers = true;
  // What --verify holds the result to.
  Expectation keeps = Expectation::kRuns;
  // Where that depends on the arguments.
  Expectation (*keeps_given)(const Arguments&) = nullptr;
  // Lets an edit choose how it is saved. Such an edit has no place in a script.
  absl::Status (*configure_save)(const Arguments&, SaveOptions&) = nullptr;
  // Answers without a model, if the arguments ask for that.
  bool (*answer_alone)(const Arguments&, Report&) = nullptr;
};

// In the order of the help.
std::span<const Command> Commands();
absl::StatusOr<const Command*> FindCommand(std::string_view name);
// For a front end, before any other use.
void AddCommand(Command command);

// Each file adds its own.
void AddModelCommands(std::vector<Command>& commands);
void AddTensorCommands(std::vector<Command>& commands);
void AddEditCommands(std::vector<Command>& commands);
void AddSimplifyCommand(std::vector<Command>& commands);
void AddSurgeryCommands(std::vector<Command>& commands);
void AddConvertCommands(std::vector<Command>& commands);
void AddApplyCommand(std::vector<Command>& commands);
void AddRunCommands(std::vector<Command>& commands);
void AddCompareCommands(std::vector<Command>& commands);

}  // namespace onnxedit

#endif  // ONNXEDIT_COMMANDS_COMMAND_H_
