// Tensors as people type them.
#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/tensor.h"
#include "onnxedit/tensor/number.h"

namespace onnxedit {
namespace {

constexpr size_t kDeepestList = 64;

// `\xNN` has two digits, as in Python and in our reports. C would read on.
std::string HexAsOctal(std::string_view text) {
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    result += text[i];
    if (text[i] != '\\' || ++i == text.size()) continue;
    const std::string_view digits = text.substr(i + 1, 2);
    if (int byte = 0; text[i] == 'x' && digits.size() == 2 &&
                      std::ranges::all_of(digits, absl::ascii_isxdigit) &&
                      absl::SimpleHexAtoi(digits, &byte)) {
      absl::StrAppendFormat(&result, "%03o", byte);
      i += 2;
    } else {
      result += text[i];
    }
  }
  return result;
}

// Splits nested lists into their dims and the text of their elements.
class ListReader {
 public:
  explicit ListReader(std::string_view text) : rest_(text) {}

  absl::Status ReadAll() {
    ABSL_RETURN_IF_ERROR(Read(0));
    if (!Next().empty()) return Invalid("unexpected ", Quote(rest_), "; write a list as [1,2,3]");
    return absl::OkStatus();
  }

  Dims dims;
  std::vector<std::string> elements;

 private:
  std::string_view& Next() { return rest_ = absl::StripLeadingAsciiWhitespace(rest_); }
  bool Take(std::string_view token) { return absl::ConsumePrefix(&Next(), token); }
  static absl::Status Ragged() { return Invalid("its lists differ in length or depth"); }

  absl::Status Read(size_t depth) {
    if (!Take("[")) {
      if (rank_.value_or(depth) != depth || dims.size() > depth) return Ragged();
      rank_ = depth;
      return ReadElement();
    }
    if (depth == kDeepestList) return Invalid("its lists nest deeper than ", kDeepestList);
    if (rank_ && depth >= *rank_) return Ragged();
    if (dims.size() == depth) dims.push_back(-1);
    int64_t length = 0;
    while (!Take("]")) {
      ABSL_RETURN_IF_ERROR(Read(depth + 1));
      ++length;
      if (!Take(",") && !rest_.starts_with(']')) return Invalid("a comma or a ] is missing");
    }
    if (dims[depth] != -1 && dims[depth] != length) return Ragged();
    dims[depth] = length;
    return absl::OkStatus();
  }

  absl::Status ReadElement() {
    if (rest_.starts_with('"') || rest_.starts_with('\'')) {
      size_t end = 1;
      while (end < rest_.size() && rest_[end] != rest_[0]) end += rest_[end] == '\\' ? 2 : 1;
      if (end >= rest_.size()) return Invalid("a closing quote is missing");
      if (std::string why;
          !absl::CUnescape(HexAsOctal(rest_.substr(1, end - 1)), &elements.emplace_back(), &why)) {
        return Invalid(OneLine(why));
      }
      rest_.remove_prefix(end + 1);
      return absl::OkStatus();
    }
    const std::string_view element = rest_.substr(0, rest_.find_first_of(",[]"));
    if (element.empty()) return Invalid("a value is missing");
    elements.emplace_back(absl::StripAsciiWhitespace(element));
    rest_.remove_prefix(element.size());
    return absl::OkStatus();
  }

  std::string_view rest_;
  std::optional<size_t> rank_;
};

// "1+2j" gives "1" and "+2".
std::vector<std::string_view> ComplexParts(std::string_view text) {
  if (!absl::ConsumeSuffix(&text, "j")) return {text, "0"};
  for (size_t i = text.size(); i-- > 1;) {
    if ((text[i] == '+' || text[i] == '-') && absl::ascii_tolower(text[i - 1]) != 'e') {
      return {text.substr(0, i), text.substr(i)};
    }
  }
  return {"0", text};
}

}  // namespace

absl::StatusOr<Tensor> Tensor::Parse(std::string_view literal, ElementType type) {
  const bool is_string = type == onnx::TensorProto::STRING;
  if (is_string && literal.substr(0, 1).find_first_of("[\"'") == literal.npos) {
    return FromStrings({}, {std::string(literal)});
  }
  ListReader reader(literal);
  if (const absl::Status status = reader.ReadAll(); !status.ok()) {
    return WithContext(absl::StrCat("cannot read the value ", Quote(literal.substr(0, 60))),
                       status);
  }
  if (is_string) return FromStrings(std::move(reader.dims), std::move(reader.elements));
  std::vector<Number> numbers;
  for (const std::string_view element : reader.elements) {
    const bool is_complex = KindOf(type) == ElementKind::kComplex;
    for (const std::string_view part : is_complex ? ComplexParts(element) : std::vector{element}) {
      const std::optional<Number> number = ParseNumber(part);
      if (!number) {
        return Invalid(Quote(element), " is not a number; a value looks like 6, [1,2,3] or @F.npy");
      }
      numbers.push_back(*number);
    }
  }
  return FromNumbers(type, std::move(reader.dims), numbers);
}

std::string Tensor::ElementToString(int64_t index) const {
  if (type_ == onnx::TensorProto::STRING) {
    return Quote(absl::StrReplaceAll(strings()[index], {{"\\", "\\\\"}, {"\"", "\\\""}}));
  }
  const ElementType part = PartType(type_);
  std::string text = FormatNumber(part, At(index));
  if (part != type_) {
    const std::string imaginary =
        FormatNumber(part, LoadNumber(part, bytes().data(), (index * 2) + 1));
    absl::StrAppend(&text, imaginary.starts_with('-') ? "" : "+", imaginary, "j");
  }
  return text;
}

std::string Tensor::ToString(int64_t limit) const {
  if (size_ == 0) return "[]";
  // The number of lists that start at element `index`, and so end before it.
  const auto boundaries = [&](int64_t index) {
    size_t count = 0;
    for (auto dim = dims_.rbegin(); dim != dims_.rend() && index % *dim == 0; index /= *dim++) {
      ++count;
    }
    return count;
  };
  std::string text(dims_.size(), '[');
  for (int64_t i = 0; i < size_; ++i) {
    if (i >= limit) {
      text += i > 0 ? ", ..." : "...";
      break;
    }
    if (i > 0) text.append(boundaries(i), ']').append(", ").append(boundaries(i), '[');
    text += ElementToString(i);
  }
  return text.append(dims_.size(), ']');
}

}  // namespace onnxedit
