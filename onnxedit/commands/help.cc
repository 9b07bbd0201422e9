#include <algorithm>
#include <array>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "onnxedit/commands/execute.h"
#include "onnxedit/commands/format.h"

namespace onnxedit {
namespace {

std::string Spelling(const Parameter& parameter) {
  std::string text = absl::StrReplaceAll(parameter.name, {{",", ", "}});
  if (!parameter.value_name.empty()) absl::StrAppend(&text, " ", parameter.value_name);
  return parameter.arity == Parameter::Arity::kMany ? text + "..." : text;
}

}  // namespace

std::vector<Parameter> AllParameters(const Command& command) {
  std::vector<Parameter> all = {
      One("MODEL", "", "An .onnx file, or ONNX text in an .onnxtxt file.")};
  all.insert(all.end(), command.parameters.begin(), command.parameters.end());
  if (command.edit) {
    all.insert(
        all.end(),
        {One("-o,--output", "OUT", "Where to write. Default: STEM.COMMAND.onnx beside the input."),
         Flag("--in-place", "Replace the input."),
         Flag("--share-weights",
              "Refer to the input's data files instead of copying them; OUT must "
              "be in their folder."),
         Flag("--dry-run", "Report, and write nothing."),
         Flag("--verify",
              "Run the result in ONNX Runtime, against the original, before writing it."),
         Many("--input", "[NAME=]PATH", "With --verify: real samples, as for `compare`."),
         One("--atol", "X", "With --verify: as for `compare`."),
         One("--rtol", "X", "With --verify: as for `compare`.")});
  }
  all.push_back(Flag("--json", "Print the report as one JSON document."));
  return all;
}

std::string Help(const Command& command) {
  std::string usage = absl::StrCat("Usage: onnxedit ", command.name, " MODEL");
  for (const Parameter& parameter : command.parameters) {
    if (parameter.required) absl::StrAppend(&usage, " ", Spelling(parameter));
    if (!parameter.required && !parameter.is_option())
      absl::StrAppend(&usage, " [", Spelling(parameter), "]");
  }
  Table table;
  for (const Parameter& parameter : AllParameters(command))
    table.Add({Spelling(parameter), std::string(parameter.help)});
  return absl::StrCat(command.summary, "\n\n", usage, " [OPTIONS]\n\n", table.ToString("  "),
                      "\nExample:\n  onnxedit ", command.name, " model.onnx",
                      command.example.empty() ? "" : " ", command.example, "\n");
}

std::string Overview() {
  constexpr std::array kTitles = {"Read", "Edit", "Run and look"};
  std::array<Table, kTitles.size()> groups;
  for (const Command& command : Commands()) {
    groups[static_cast<size_t>(command.group)].Add(
        {absl::StrFormat("%-13s", command.name), std::string(command.summary)});
  }
  std::string text =
      "onnxedit changes ONNX models of any size, and checks every change.\n\nUsage: onnxedit "
      "COMMAND MODEL [ARGS]\n";
  for (size_t i = 0; i < groups.size(); ++i) {
    if (!groups[i].empty())
      absl::StrAppend(&text, "\n", kTitles[i], ":\n", groups[i].ToString("  "));
  }
  return text +
         "\n`onnxedit COMMAND --help` has the options and an example.\n"
         "`onnxedit completion bash|zsh|fish` prints a script that completes commands and names.\n"
         "Exit status: 0 done; 1 the answer is no; 2 it could not be done.\n";
}

}  // namespace onnxedit
