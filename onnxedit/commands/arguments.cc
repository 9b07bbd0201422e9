#include "onnxedit/commands/arguments.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/tensor/number.h"

namespace onnxedit {

const std::vector<std::string>& Arguments::List(std::string_view name) const {
  static const std::vector<std::string> kNone;
  const auto found = values_.find(name);
  return found == values_.end() ? kNone : found->second;
}

const std::string& Arguments::Text(std::string_view name) const {
  static const std::string kNone;
  return Has(name) ? List(name).front() : kNone;
}

std::vector<std::string> Arguments::Names(std::string_view name) const {
  std::vector<std::string> names;
  for (const std::string& list : List(name)) {
    for (const std::string_view part : absl::StrSplit(list, ',', absl::SkipEmpty()))
      names.emplace_back(part);
  }
  return names;
}

absl::StatusOr<std::optional<Number>> Arguments::Real(std::string_view name) const {
  if (!Has(name)) return std::nullopt;
  if (const std::optional<Number> number = ParseNumber(Text(name))) return number;
  return Invalid(name, " takes a number such as 6 or 0.5, not ", Quote(Text(name)));
}

absl::StatusOr<std::optional<int64_t>> Arguments::Whole(std::string_view name,
                                                        int64_t least) const {
  if (!Has(name)) return std::nullopt;
  if (int64_t number = 0; absl::SimpleAtoi(Text(name), &number) && number >= least) return number;
  return Invalid(name, " takes a whole number of ", least, " or more, not ", Quote(Text(name)));
}

absl::StatusOr<Assignments> Arguments::Pairs(
    std::string_view name, absl::FunctionRef<bool(std::string_view)> names) const {
  Assignments pairs;
  for (const std::string_view word : List(name)) {
    const size_t first = word.find('=');
    if (first == word.npos && word.find(".onnx") != word.npos)
      return Invalid("an output is given as -o ", Escape(word));
    if (first == word.npos)
      return Invalid(Quote(word), " needs the form NAME=VALUE, with no space around the =");
    size_t split = first;
    if (word.find('=', first + 1) != word.npos) {
      while (split != word.npos && !names(word.substr(0, split))) split = word.find('=', split + 1);
      if (split == word.npos) split = first;
    }
    pairs.emplace_back(word.substr(0, split), word.substr(split + 1));
  }
  return pairs;
}

absl::StatusOr<Assignments> Arguments::Pairs(std::string_view name) const {
  return Pairs(name, [](std::string_view) { return true; });
}

absl::StatusOr<NamedDims> Arguments::DimsFor(std::string_view name, const Model& model) const {
  for (const std::string& word : List(name)) {
    if (word.find('=') != word.npos || !ParseDims(word).ok() || word.find(".onnx") != word.npos ||
        model.required_inputs().empty())
      continue;
    return Invalid("say whose dims those are, as in ",
                   Quote(model.required_inputs()[0]->name() + "=" + word));
  }
  ABSL_ASSIGN_OR_RETURN(const Assignments pairs, Pairs(name, [&](std::string_view left) {
                          return NamesAny(left, model.graph().inputs()) ||
                                 NamesAny(left, model.graph().outputs());
                        }));
  NamedDims dims;
  for (const auto& [pattern, text] : pairs) {
    ABSL_ASSIGN_OR_RETURN(std::vector<DimSpec> parsed, ParseDims(text));
    dims.emplace_back(pattern, std::move(parsed));
  }
  return dims;
}

bool NamesAny(std::string_view pattern, std::span<const Value* const> values) {
  return std::ranges::any_of(
      values, [&](const Value* value) { return GlobMatches(pattern, value->name()); });
}

}  // namespace onnxedit
