#include "onnxedit/base/text.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "onnxedit/base/encoding.h"

namespace onnxedit {
namespace {

size_t CharacterLength(char lead) {
  const auto byte = static_cast<unsigned char>(lead);
  if (byte < 0xC0) return 1;
  if (byte < 0xE0) return 2;
  return byte < 0xF0 ? 3 : 4;
}

bool IsHarmless(std::string_view character) {
  if (character.size() == 1) return absl::ascii_isprint(character[0]);
  const auto within = [&](std::string_view first, std::string_view last) {
    return character >= first && character <= last;
  };
  // NOLINTBEGIN(misc-misleading-bidirectional)
  return IsUtf8(character) && !within("\xC2\x80", "\xC2\x9F") &&
         !within("\xE2\x80\xA8", "\xE2\x80\xAE") && !within("\xE2\x81\xA6", "\xE2\x81\xA9");
  // NOLINTEND(misc-misleading-bidirectional)
}

std::string EscapeExcept(std::string_view text, std::string_view kept) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const std::string_view character = text.substr(0, CharacterLength(text[0]));
    if (IsHarmless(character) || character == kept) {
      result += character;
      text.remove_prefix(character.size());
    } else {
      absl::StrAppendFormat(&result, "\\x%02x", static_cast<unsigned char>(text[0]));
      text.remove_prefix(1);
    }
  }
  return result;
}

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char from : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replace = diagonal + (from == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replace, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string Escape(std::string_view text) { return EscapeExcept(text, ""); }
std::string EscapeLines(std::string_view text) { return EscapeExcept(text, "\n"); }
std::string Quote(std::string_view text) { return absl::StrCat("\"", Escape(text), "\""); }

std::string OneLine(std::string_view message) {
  return Escape(absl::StrJoin(
      absl::StrSplit(message, absl::ByAnyChar(" \t\n\v\f\r"), absl::SkipEmpty()), " "));
}

std::string QuoteList(std::span<const std::string> names, size_t limit) {
  const size_t shown = std::min(names.size(), limit);
  std::string result;
  for (size_t i = 0; i < shown; ++i) {
    if (i > 0) result += i + 1 == names.size() ? " and " : ", ";
    result += Quote(names[i]);
  }
  if (shown < names.size()) absl::StrAppend(&result, " and ", names.size() - shown, " more");
  return result;
}

std::string Suggest(std::string_view name, std::span<const std::string> candidates) {
  constexpr size_t kLongestCompared = 256;
  const std::string wanted = absl::AsciiStrToLower(name.substr(0, kLongestCompared));
  const size_t tolerance = std::max<size_t>(2, wanted.size() / 3);
  std::vector<std::pair<size_t, size_t>> ranked;  // Distance and position.
  for (size_t i = 0; i < candidates.size(); ++i) {
    const std::string candidate = absl::AsciiStrToLower(candidates[i].substr(0, kLongestCompared));
    const size_t distance = EditDistance(wanted, candidate);
    const bool part = wanted.size() >= 3 && candidate.find(wanted) != candidate.npos;
    if (distance <= tolerance || part) ranked.emplace_back(distance, i);
  }
  if (ranked.empty()) return "";
  std::ranges::sort(ranked);
  std::vector<std::string> nearest;
  for (const auto& [distance, i] : ranked) {
    if (nearest.size() == 3) break;
    std::string quoted = Quote(candidates[i]);
    if (std::ranges::count(nearest, quoted) == 0) nearest.push_back(std::move(quoted));
  }
  return absl::StrCat(" Did you mean ", absl::StrJoin(nearest, " or "), "?");
}

std::string WithCommas(int64_t number) {
  std::string digits = absl::StrCat(number);
  const size_t sign = number < 0 ? 1 : 0;
  for (size_t end = digits.size(); end > 3 + sign; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string Count(int64_t count, std::string_view noun) {
  return absl::StrCat(WithCommas(count), " ", noun, count == 1 ? "" : "s");
}

std::string FormatBytes(uint64_t bytes) {
  if (bytes < 1024) return absl::StrCat(bytes, " B");
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB"};
  double size = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; size >= 1024 && unit + 1 < kUnits.size(); ++unit) size /= 1024;
  return absl::StrFormat("%.1f %s", size, kUnits[unit]);
}

// Not fnmatch: brackets and backslashes are ordinary characters in ONNX names.
bool GlobMatches(std::string_view glob, std::string_view text) {
  size_t g = 0;
  size_t t = 0;
  size_t star = glob.npos;
  size_t star_end = 0;
  while (t < text.size()) {
    if (g < glob.size() && glob[g] == '*') {
      star = g++;
      star_end = t;
    } else if (g < glob.size() && (glob[g] == '?' || glob[g] == text[t])) {
      t += glob[g++] == '?' ? CharacterLength(text[t]) : 1;
    } else if (star != glob.npos) {
      g = star + 1;
      t = ++star_end;
    } else {
      return false;
    }
  }
  return glob.find_first_not_of('*', g) == glob.npos;
}

std::string_view WithoutByteOrderMark(std::string_view text) {
  return absl::StripPrefix(text, "\xEF\xBB\xBF");
}

}  // namespace onnxedit
