#include "onnxedit/shape/operand_fit.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "onnxedit/base/text.h"

namespace onnxedit {
namespace {

bool IsRun(std::string_view word) { return word == "..." || word == "*"; }

// The word that stands for each of `rank` axes; nothing if the pattern has another rank.
std::optional<std::vector<std::string_view>> WordsOf(std::string_view alternative, size_t rank) {
  if (alternative == "one") return std::vector<std::string_view>(rank, "1");
  std::vector<std::string_view> words =
      absl::StrSplit(alternative.substr(1, alternative.size() - 2), ',', absl::SkipEmpty());
  const auto run = std::ranges::find_if(words, IsRun);
  if (run != words.end() && rank + 1 >= words.size()) {
    const std::string_view word = *run;
    const size_t length = rank + 1 - words.size();
    words.insert(words.erase(run), length, word);
  } else if (words.size() != rank) {
    return std::nullopt;
  }
  return words;
}

bool CanBeEqual(const Shape& a, const Shape& b) {
  return std::ranges::equal(
      a, b, [](const Dim& x, const Dim& y) { return (x - y).constant().value_or(0) == 0; });
}

}  // namespace

std::string FormatShape(const Shape& dims) {
  const auto format = [](std::string* out, const Dim& dim) { *out += Escape(dim.ToString()); };
  return absl::StrCat("[", absl::StrJoin(dims, ",", format), "]");
}

Dim OperandFit::operator[](std::string_view name) const {
  if (const auto bound = sizes_.find(name); bound != sizes_.end()) return bound->second;
  return op_.attribute(name) ? op_.Int(name, 0) : Dim();
}

std::optional<Shape> OperandFit::Wanted(std::string_view alternative, const Shape& dims) const {
  const auto words = WordsOf(alternative, dims.size());
  if (!words) return std::nullopt;
  const bool shares = shared_axes_ && alternative.find("...") != std::string_view::npos;
  if (shares && std::ranges::count(*words, "...") != std::ssize(*shared_axes_)) return std::nullopt;
  Shape wanted;
  for (size_t in_run = 0; const std::string_view word : *words) {
    // A name may occur twice in one pattern, as for a square matrix.
    const auto size_of = [&](std::string_view name) {
      const size_t first = std::ranges::find(*words, name) - words->begin();
      const Dim bound = (*this)[name];
      return !bound.is_known() && name != "_" && first < wanted.size() ? dims[first] : bound;
    };
    wanted.push_back(shares && word == "..." ? (*shared_axes_)[in_run++]
                                             : ParseDimFormula(word, size_of));
  }
  return wanted;
}

void OperandFit::BindNames(std::string_view alternative, const Shape& dims) {
  const std::vector<std::string_view> words = *WordsOf(alternative, dims.size());
  Shape run;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (words[axis] == "...") run.push_back(dims[axis]);
    if (std::ranges::all_of(words[axis], absl::ascii_isalpha) && !(*this)[words[axis]].is_known())
      Bind(words[axis], dims[axis]);
  }
  if (!shared_axes_ && alternative.find("...") != std::string_view::npos) shared_axes_ = run;
}

void OperandFit::Require(size_t slot, std::string_view pattern) {
  const Shape* dims = op_.shape(slot);
  if (dims == nullptr || pattern.empty()) return;
  std::vector<std::pair<std::string_view, Shape>> possible;
  std::vector<std::string> impossible;
  for (const std::string_view alternative : absl::StrSplit(pattern, '|')) {
    const std::optional<Shape> wanted = Wanted(alternative, *dims);
    if (wanted && CanBeEqual(*wanted, *dims)) {
      possible.emplace_back(alternative, *wanted);
    } else if (alternative == "one") {
      impossible.emplace_back("one element");
    } else {
      impossible.push_back(
          absl::StrCat("dims ", wanted ? FormatShape(*wanted) : std::string(alternative)));
    }
  }
  if (possible.empty()) return Fail(slot, absl::StrJoin(impossible, " or "));
  if (possible.size() > 1) return;
  RequireDims(slot, possible[0].second);
  BindNames(possible[0].first, *dims);
}

void OperandFit::Require(std::initializer_list<std::string_view> patterns) {
  for (size_t slot = 0; const std::string_view pattern : patterns) Require(slot++, pattern);
}

void OperandFit::RequireDims(size_t slot, const Shape& wanted) {
  const Shape* dims = op_.shape(slot);
  if (dims == nullptr) return;
  if (!CanBeEqual(wanted, *dims)) return Fail(slot, "dims " + FormatShape(wanted));
  for (size_t axis = 0; axis < wanted.size(); ++axis) op_.Equate((*dims)[axis], wanted[axis], "");
}

void OperandFit::Fail(size_t slot, std::string_view wanted) {
  op_.FailWhenRun("its input ", Quote(op_.node->input(static_cast<int>(slot))), " must have ",
                  wanted);
}

}  // namespace onnxedit
