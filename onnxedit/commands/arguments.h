#ifndef ONNXEDIT_COMMANDS_ARGUMENTS_H_
#define ONNXEDIT_COMMANDS_ARGUMENTS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "onnxedit/dims.h"
#include "onnxedit/select.h"
#include "onnxedit/tensor.h"

namespace onnxedit {

struct Parameter {
  enum class Arity : uint8_t { kFlag, kOne, kMany };

  bool is_option() const { return name.starts_with('-'); }

  // "--min", "-o,--output"; or "PATTERN" for a positional one.
  std::string_view name;
  Arity arity;
  std::string_view value_name;
  std::string_view help;
  bool required = false;
};

inline Parameter Flag(std::string_view name, std::string_view help) {
  return {name, Parameter::Arity::kFlag, "", help};
}
inline Parameter One(std::string_view name, std::string_view value_name, std::string_view help) {
  return {name, Parameter::Arity::kOne, value_name, help};
}
inline Parameter Many(std::string_view name, std::string_view value_name, std::string_view help) {
  return {name, Parameter::Arity::kMany, value_name, help};
}
inline Parameter Required(Parameter parameter) {
  parameter.required = true;
  return parameter;
}
inline Parameter NodesOption() {
  return Many("--nodes", "PATTERN", "Nodes by name; an unnamed one goes by its first output.");
}
inline Parameter ScopeOption() {
  return One("--scope", "SCOPE",
             "Picks among subgraphs, as `tensors` shows them; then_branch will do.");
}
inline Parameter BatchOption() {
  return One("--batch", "N|SYMBOL", "Set the batch of the inputs that carry one.");
}
inline Parameter SymbolOption() { return Many("--symbol", "S=N", "Fix a symbol everywhere."); }
inline Parameter OpOption() { return Many("--op", "TYPE", "Nodes by op."); }

using Assignments = std::vector<std::pair<std::string, std::string>>;

// What was typed, by parameter. An option with several names goes by its first.
class Arguments {
 public:
  static absl::StatusOr<Arguments> Parse(std::span<const Parameter> parameters,
                                         std::vector<std::string> words);

  bool Has(std::string_view name) const { return values_.contains(name); }
  // Empty if absent.
  const std::string& Text(std::string_view name) const;
  const std::vector<std::string>& List(std::string_view name) const;
  // The values of all options, each with its option, as they were typed.
  const Assignments& InOrder() const { return in_order_; }
  // A list of names, which may be typed as `a b` or `a,b`.
  std::vector<std::string> Names(std::string_view name) const;
  absl::StatusOr<std::optional<Number>> Real(std::string_view name) const;
  absl::StatusOr<std::optional<int64_t>> Whole(std::string_view name, int64_t least = 0) const;
  NodeFilter Nodes() const { return {List("--nodes"), List("--op"), {}, Text("--scope")}; }

  // NAME=VALUE, split at the first `=` whose left side `names` something, or else at the first.
  absl::StatusOr<Assignments> Pairs(std::string_view name,
                                    absl::FunctionRef<bool(std::string_view)> names) const;
  absl::StatusOr<Assignments> Pairs(std::string_view name) const;
  // NAME=D,D,... for inputs and outputs of `model`.
  absl::StatusOr<NamedDims> DimsFor(std::string_view name, const Model& model) const;
  // --symbol, --batch and --keep-targets.
  absl::StatusOr<SetDimsOptions> DimsOptions() const;

 private:
  std::map<std::string, std::vector<std::string>, std::less<>> values_;
  Assignments in_order_;
};

// Whether `pattern` names one of `values`, exactly or as a glob.
bool NamesAny(std::string_view pattern, std::span<const Value* const> values);

}  // namespace onnxedit

#endif  // ONNXEDIT_COMMANDS_ARGUMENTS_H_
