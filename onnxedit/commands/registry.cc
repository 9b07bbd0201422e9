#include <algorithm>

#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/commands/command.h"

namespace onnxedit {

namespace {

std::vector<Command>& Registry() {
  static std::vector<Command> all = [] {
    std::vector<Command> commands;
    AddModelCommands(commands);
    AddTensorCommands(commands);
    AddEditCommands(commands);
    AddSimplifyCommand(commands);
    AddSurgeryCommands(commands);
    AddConvertCommands(commands);
    AddApplyCommand(commands);
    AddRunCommands(commands);
    AddCompareCommands(commands);
    std::ranges::stable_sort(commands, {}, &Command::group);
    return commands;
  }();
  return all;
}

}  // namespace

std::span<const Command> Commands() { return Registry(); }
void AddCommand(Command command) { Registry().push_back(std::move(command)); }

absl::StatusOr<const Command*> FindCommand(std::string_view name) {
  std::vector<std::string> names;
  for (const Command& command : Commands()) {
    if (command.name == name) return &command;
    names.emplace_back(command.name);
  }
  // What other tools call them.
  static const auto* const kMeant =
      new absl::flat_hash_map<std::string_view, std::string_view>{{"cut", "extract"},
                                                                  {"split", "extract"},
                                                                  {"optimize", "simplify"},
                                                                  {"slim", "simplify"},
                                                                  {"float16", "convert --float16"},
                                                                  {"fp16", "convert --float16"},
                                                                  {"verify", "compare"},
                                                                  {"edit", "view"}};
  const auto meant = kMeant->find(name);
  const std::string hint = meant == kMeant->end()
                               ? Suggest(name, names)
                               : absl::StrCat(" Did you mean ", Quote(meant->second), "?");
  return NotFound("there is no command ", Quote(name), ".",
                  hint.empty() ? " `onnxedit --help` lists them." : hint);
}

}  // namespace onnxedit
