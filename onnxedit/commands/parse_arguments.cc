// The one file that includes CLI11, which is slow to compile.
#include <algorithm>

#include "CLI/CLI.hpp"
#include "absl/strings/str_replace.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/commands/arguments.h"

namespace onnxedit {
namespace {

// CLI11 would split "[1,2]" into two values, and take "-inf" for an option.
constexpr char kShield = '\x01';

bool NeedsShield(std::string_view word) {
  return word.starts_with('[') || word.starts_with(kShield) || word == "-inf" || word == "-" ||
         word == "++" || word.empty() || word == "{}";
}

// An unquoted `x=[1, 3]` or `x=1, 3` comes from the shell in pieces.
void Rejoin(std::vector<std::string>& words) {
  std::vector<std::string> joined;
  for (std::string& word : words) {
    const bool continues =
        !joined.empty() && joined.back().ends_with(',') && !word.starts_with("--") &&
        joined.back().find_first_of("=[") != std::string::npos && word.find('=') == word.npos;
    continues ? joined.back() += word : joined.emplace_back(std::move(word));
  }
  words = std::move(joined);
}

absl::Status Unexpected(const std::string& word, std::span<const Parameter> parameters) {
  if (word == "-i")
    return Invalid("there is no -i: the model comes first, and --in-place replaces it");
  if (!word.starts_with('-')) {
    return Invalid("unexpected argument ", Quote(word),
                   word.find(".onnx") == word.npos ? "" : "; an output is given as -o OUT");
  }
  std::vector<std::string> names;
  for (const Parameter& parameter : parameters) {
    if (parameter.is_option())
      names.emplace_back(parameter.name.substr(parameter.name.rfind(',') + 1));
  }
  return Invalid(
      "there is no option ", Quote(word), ".",
      Suggest(absl::StrReplaceAll(word.substr(0, word.find('=')), {{"--fp", "--float"}}), names));
}

}  // namespace

absl::StatusOr<Arguments> Arguments::Parse(std::span<const Parameter> parameters,
                                           std::vector<std::string> words) {
  Rejoin(words);
  for (std::string& word : words) {
    const size_t value = word.starts_with("--") ? word.find('=') + 1 : 0;
    if (NeedsShield(word.substr(value))) word.insert(value, 1, kShield);
  }
  std::ranges::reverse(words);  // As CLI11 wants them.
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  std::vector<const CLI::Option*> options;
  Arguments arguments;
  try {
    for (const Parameter& parameter : parameters) {
      const std::string name =
          parameter.is_option() ? std::string(parameter.name) : absl::StrCat("p", options.size());
      CLI::Option* option = parameter.arity == Parameter::Arity::kFlag
                                ? app.add_flag(name)->disable_flag_override()
                                : app.add_option(name);
      if (parameter.arity == Parameter::Arity::kMany)
        option->expected(1, -1)->allow_extra_args()->take_all();
      options.push_back(option);
    }
    app.parse(words);
  } catch (const CLI::Error& error) {
    return Invalid(OneLine(error.what()));
  }
  for (const std::string& extra : app.remaining()) {
    if (extra != "--")
      return Unexpected(extra.substr(extra.starts_with(kShield) ? 1 : 0), parameters);
  }
  std::vector<size_t> taken(options.size());
  for (const CLI::Option* option : app.parse_order()) {
    const size_t i = std::ranges::find(options, option) - options.begin();
    if (taken[i] == option->results().size()) continue;
    const std::string name(parameters[i].name.substr(0, parameters[i].name.find(',')));
    const std::string& value = option->results()[taken[i]++];
    arguments.values_[name].push_back(
        arguments.in_order_.emplace_back(name, value.substr(value.starts_with(kShield) ? 1 : 0))
            .second);
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (taken[i] == 0 && parameters[i].required) return Invalid(parameters[i].name, " is missing");
  }
  return arguments;
}

}  // namespace onnxedit
