#include "onnxedit/commands/arguments.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/tensor/number.h"

namespace onnxedit {
namespace {

absl::StatusOr<Assignments> SplitPairs(std::span<const std::string> words,
                                       absl::FunctionRef<bool(std::string_view)> names) {
  Assignments pairs;
  for (const std::string_view word : words) {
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

}  // namespace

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
  return SplitPairs(List(name), names);
}

absl::StatusOr<Assignments> Arguments::Pairs(std::string_view name) const {
  return Pairs(name, [](std::string_view) { return true; });
}

absl::StatusOr<NamedDims> Arguments::DimsFor(std::string_view name, const Model& model) const {
  const auto is_port = [&](std::string_view left) {
    return NamesAny(left, model.graph().inputs()) || NamesAny(left, model.graph().outputs());
  };
  std::vector<std::string> words = List(name);
  for (std::string& word : words) {
    if (word.find('=') != word.npos) continue;
    // NAME:DIMS is how onnxsim takes them.
    if (const size_t colon = word.rfind(':');
        colon != word.npos && !is_port(word) && is_port(word.substr(0, colon))) {
      word[colon] = '=';
    } else if (ParseDims(word).ok() && word.find(':') == word.npos &&
               word.find(".onnx") == word.npos && !is_port(word) &&
               !model.required_inputs().empty()) {
      return Invalid("say whose dims those are, as in ",
                     Quote(model.required_inputs()[0]->name() + "=" + word));
    }
  }
  ABSL_ASSIGN_OR_RETURN(const Assignments pairs, SplitPairs(words, is_port));
  NamedDims dims;
  for (const auto& [pattern, text] : pairs) {
    ABSL_ASSIGN_OR_RETURN(std::vector<DimSpec> parsed, ParseDims(text));
    dims.emplace_back(pattern, std::move(parsed));
  }
  return dims;
}

absl::StatusOr<SetDimsOptions> Arguments::DimsOptions() const {
  SetDimsOptions options{.keep_targets = Has("--keep-targets")};
  for (const std::string_view word : List("--symbol")) {
    const size_t split = word.rfind('=');
    int64_t size = 0;
    if (split == word.npos || !absl::SimpleAtoi(word.substr(split + 1), &size)) {
      return Invalid("--symbol takes a name and a size, such as batch=1, not ", Quote(word));
    }
    options.symbols.emplace_back(word.substr(0, split), size);
  }
  if (Has("--batch")) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<DimSpec> batch, ParseDims(Text("--batch")));
    if (batch.size() != 1) return Invalid("--batch takes one number or symbol");
    options.batch = batch[0];
  }
  return options;
}

bool NamesAny(std::string_view pattern, std::span<const Value* const> values) {
  return std::ranges::any_of(
      values, [&](const Value* value) { return GlobMatches(pattern, value->name()); });
}

}  // namespace onnxedit
