#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/dims.h"
#include "onnxedit/shape/value_shape.h"

namespace onnxedit {
namespace {

std::string_view Unwrap(std::string_view text, std::initializer_list<std::string_view> pairs) {
  text = absl::StripAsciiWhitespace(text);
  for (const std::string_view pair : pairs) {
    if (text.size() >= 2 && text.front() == pair[0] && text.back() == pair[1]) {
      return absl::StripAsciiWhitespace(text.substr(1, text.size() - 2));
    }
  }
  return text;
}

bool IsNumber(std::string_view word) {
  int64_t number = 0;
  return absl::SimpleAtoi(word, &number);
}

// A name, or a formula of names such as "2*n + 1"; not a mistyped number.
bool IsSymbol(std::string_view word) {
  const bool starts_well = word.find_first_of("+-.0123456789") != 0;
  const Dim formula = ParseDimFormula(word, [](std::string_view name) {
    return absl::ascii_isdigit(name[0]) ? Dim() : Dim::Symbol(name);
  });
  return (formula.is_known() && !formula.is_constant()) ||
         (starts_well && word.find_first_of("[]()=; \t\r\n") == word.npos);
}

}  // namespace

absl::StatusOr<std::vector<DimSpec>> ParseDims(std::string_view text) {
  const std::string_view list = Unwrap(text, {"[]", "()"});
  const std::string plain = absl::StrReplaceAll(list, {{"×", "x"}, {"X", "x"}});
  std::vector<std::string_view> words = absl::StrSplit(plain, 'x');
  if (!std::ranges::all_of(words, IsNumber)) words = absl::StrSplit(list, ',');
  // "[]" is a scalar, and "(3,)" is how Python writes a vector.
  if (words.back().empty() && (words.size() > 1 || list != text)) words.pop_back();
  std::vector<DimSpec> dims;
  for (std::string_view word : words) {
    word = Unwrap(word, {"''", "\"\""});
    if (int64_t number = 0; absl::SimpleAtoi(word, &number)) {
      dims.emplace_back(number);
    } else if (!word.empty() && !IsSymbolName(word)) {
      dims.emplace_back(-1);
    } else if (!word.empty() && IsSymbol(word)) {
      dims.emplace_back(std::string(word));
    } else {
      return Invalid("cannot read the dims ", Quote(text), ": ",
                     word.empty() ? "one is missing" : Quote(word) + " is not a size or a symbol",
                     "; write them like 1,3,224,224 or N,3,_,_");
    }
  }
  return dims;
}

}  // namespace onnxedit
