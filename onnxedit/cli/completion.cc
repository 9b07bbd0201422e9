#include "onnxedit/cli/completion.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_split.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/commands/execute.h"
#include "onnxedit/commands/script.h"
#include "onnxedit/constants.h"
#include "onnxedit/simplify.h"

namespace onnxedit {
namespace {

using Words = std::vector<std::string>;

// Bash splits words at : and =, which names have, so the line is split anew.
constexpr std::string_view kBash = R"(_onnxedit() {
  local line=${COMP_LINE:0:COMP_POINT} words
  read -ra words <<<"$line"
  [[ $line == *' ' ]] && words+=('')
  local typed=${words[-1]}
  mapfile -t COMPREPLY < <("${words[0]}" --complete "${words[@]:1}" 2>/dev/null)
  COMPREPLY=("${COMPREPLY[@]#"${typed%"${typed##*[:=]}"}"}")
  [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace 2>/dev/null
  return 0
}
complete -o default -F _onnxedit onnxedit
)";

constexpr std::string_view kZsh = R"zsh(_onnxedit() {
  local -a found=(${(f)"$($words[1] --complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  (($#found)) || { compset -P '*[=@]'; _files; return }
  compadd -S '' -- ${(M)found:#*=}
  compadd -- ${found:#*=}
}
compdef _onnxedit onnxedit
)zsh";

constexpr std::string_view kFish =
    "complete -c onnxedit -a '(onnxedit --complete (commandline -opc)[2..] (commandline -ct | "
    "string collect -a))'\n";

// The option that the last word belongs to, or else the positional parameter.
std::string_view ParameterAt(const Command& command, std::span<const std::string> words) {
  const std::vector<Parameter> parameters = AllParameters(command);
  for (size_t i = words.size() - 1; i-- > 1;) {
    if (!words[i].starts_with('-')) continue;
    const auto option = std::ranges::find_if(parameters, [&](const Parameter& parameter) {
      return std::ranges::count(Words(absl::StrSplit(parameter.name, ',')), words[i]) > 0;
    });
    if (option != parameters.end() &&
        (option->arity == Parameter::Arity::kMany ||
         (option->arity == Parameter::Arity::kOne && i + 2 == words.size())))
      return option->name;
    break;
  }
  return command.parameters.empty() || command.parameters[0].is_option()
             ? ""
             : command.parameters[0].name;
}

Words NamesFor(const Command& command, std::string_view parameter, const std::string& path) {
  const auto is = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, parameter) > 0;
  };
  Words names;
  if (is({"--skip"})) {
    for (const Rule& rule : StandardRules()) names.push_back(rule.name);
    return names;
  }
  const absl::StatusOr<Model> model = Load(path, {.allow_missing_data = true});
  if (!model.ok()) return names;
  if (is({"--nodes", "--op"})) {
    for (const Node* node : model->nodes())
      names.push_back(parameter == "--op" ? node->op_type() : node->name());
  } else if (is({"NAME=DIMS", "--dims", "NAME=TYPE"}) ||
             (is({"PATTERN"}) && command.name == "remove-input")) {
    names = NamesOf(model->required_inputs());
  } else if (is({"--symbol"})) {
    for (const Port* input : model->interface(Port::Role::kInput)) {
      for (const auto& dim : input->proto().type().tensor_type().shape().dim()) {
        if (dim.has_dim_param()) names.push_back(dim.dim_param());
      }
    }
  } else if (is({"NAME", "PATTERN=VALUE"}) || (is({"PATTERN"}) && command.name == "tensors")) {
    names = NamesOf(ListConstants(*model));
  } else if (is({"PATTERN", "OLD=NEW", "--inputs", "--outputs", "--after", "--with"})) {
    names = NamesOf(command.name == "remove-output" ? model->graph().outputs()
                                                    : ValuesOf(model->graph()));
  }
  if (parameter.find('=') != parameter.npos || is({"--dims", "--symbol"})) {
    for (std::string& name : names) name += '=';
  }
  return names;
}

Words Candidates(std::span<const std::string> words) {
  Words candidates;
  if (words.size() == 2 && words[0] == "completion") return {"bash", "fish", "zsh"};
  if (words.size() == 1 || words[0] == "help") {
    for (const Command& command : Commands()) candidates.emplace_back(command.name);
    candidates.insert(candidates.end(), {"completion", "help", "--help", "--version"});
    return candidates;
  }
  const absl::StatusOr<const Command*> command = FindCommand(words[0]);
  if (!command.ok()) return candidates;
  if (words.back().starts_with('-')) {
    for (const Parameter& parameter : AllParameters(**command)) {
      for (const std::string_view name : absl::StrSplit(parameter.name, ','))
        candidates.emplace_back(name);
    }
    candidates.emplace_back("--help");
  } else if (words.size() > 2) {
    candidates = NamesFor(**command, ParameterAt(**command, words), words[1]);
    // The last of a list such as `a,b`.
    const std::string earlier = words.back().substr(0, words.back().rfind(',') + 1);
    for (std::string& name : candidates) name.insert(0, name.ends_with('=') ? "" : earlier);
  }
  return candidates;
}

}  // namespace

absl::StatusOr<std::string> CompletionScript(std::string_view shell) {
  if (shell == "bash") return std::string(kBash);
  if (shell == "zsh") return std::string(kZsh);
  if (shell == "fish") return std::string(kFish);
  return Invalid("say which shell: `onnxedit completion bash`, zsh or fish");
}

std::string Complete(std::span<const std::string> words) {
  if (words.empty()) return "";
  const Words all = Candidates(words);
  std::string lines;
  for (const std::string& word : std::set(all.begin(), all.end())) {
    // What is offered lands on the command line, so it may hold nothing that a shell would act on.
    if (word.starts_with(words.back()) && IsPlainWord(word)) absl::StrAppend(&lines, word, "\n");
  }
  return lines;
}

}  // namespace onnxedit
