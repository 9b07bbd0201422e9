// Lets the library's sources be written for today's Abseil and build on one from 20220623 on.
//
// Inside namespace onnxedit, `absl::Name` finds what is declared here first, and else Abseil's own.
// precompiled.h brings this file into every source. No public header may include it or rely on it.
#ifndef ONNXEDIT_BASE_OLDER_ABSEIL_H_
#define ONNXEDIT_BASE_OLDER_ABSEIL_H_

#include "absl/base/config.h"

#if defined(ABSL_LTS_RELEASE_VERSION) && ABSL_LTS_RELEASE_VERSION < 20260526

#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace onnxedit::absl {

using namespace ::absl;  // NOLINT(google-build-using-namespace)

// Debian 12 builds Abseil with a string_view class of its own, which neither converts to
// std::string_view nor from it.
#ifndef ABSL_USES_STD_STRING_VIEW

template <typename T>
const T& ToAbseil(const T& other) {
  return other;
}
inline string_view ToAbseil(std::string_view text) { return {text.data(), text.size()}; }

template <typename T>
T FromAbseil(T other) {
  return other;
}
inline std::string_view FromAbseil(string_view text) { return {text.data(), text.size()}; }

#define ONNXEDIT_CONVERT_VIEWS(Function)                         \
  template <typename... Arguments>                               \
  auto Function(const Arguments&... arguments) {                 \
    return FromAbseil(::absl::Function(ToAbseil(arguments)...)); \
  }
ONNXEDIT_CONVERT_VIEWS(AsciiStrToLower)
ONNXEDIT_CONVERT_VIEWS(CUnescape)
ONNXEDIT_CONVERT_VIEWS(EndsWith)
ONNXEDIT_CONVERT_VIEWS(EndsWithIgnoreCase)
ONNXEDIT_CONVERT_VIEWS(EqualsIgnoreCase)
ONNXEDIT_CONVERT_VIEWS(SimpleAtod)
ONNXEDIT_CONVERT_VIEWS(SimpleAtoi)
ONNXEDIT_CONVERT_VIEWS(SimpleHexAtoi)
ONNXEDIT_CONVERT_VIEWS(StartsWith)
ONNXEDIT_CONVERT_VIEWS(StartsWithIgnoreCase)
ONNXEDIT_CONVERT_VIEWS(StrCat)
ONNXEDIT_CONVERT_VIEWS(StrContains)
ONNXEDIT_CONVERT_VIEWS(StripAsciiWhitespace)
ONNXEDIT_CONVERT_VIEWS(StripLeadingAsciiWhitespace)
ONNXEDIT_CONVERT_VIEWS(StripPrefix)
ONNXEDIT_CONVERT_VIEWS(StripSuffix)
ONNXEDIT_CONVERT_VIEWS(Utf8SafeCEscape)
#undef ONNXEDIT_CONVERT_VIEWS

template <typename... Parts>
void StrAppend(std::string* out, const Parts&... parts) {
  ::absl::StrAppend(out, ToAbseil(parts)...);
}

inline bool ConsumePrefix(std::string_view* text, std::string_view prefix) {
  const bool found = text->starts_with(prefix);
  if (found) text->remove_prefix(prefix.size());
  return found;
}

inline bool ConsumeSuffix(std::string_view* text, std::string_view suffix) {
  const bool found = text->ends_with(suffix);
  if (found) text->remove_suffix(suffix.size());
  return found;
}

inline std::string StrReplaceAll(
    std::string_view text,
    std::initializer_list<std::pair<std::string_view, std::string_view>> by) {
  std::vector<std::pair<string_view, string_view>> converted;
  for (const auto& [from, to] : by) converted.emplace_back(ToAbseil(from), ToAbseil(to));
  return ::absl::StrReplaceAll(ToAbseil(text), converted);
}

template <typename Range, typename Formatter>
std::string StrJoin(const Range& range, std::string_view separator, Formatter formatter) {
  return ::absl::StrJoin(range, ToAbseil(separator), formatter);
}
template <typename Range>
std::string StrJoin(const Range& range, std::string_view separator) {
  return absl::StrJoin(range, separator,
                       [](std::string* out, const auto& part) { absl::StrAppend(out, part); });
}

// What StrSplit gives.
struct Pieces : std::vector<std::string_view> {
  // NOLINTBEGIN(google-explicit-constructor)
  operator std::vector<std::string>() const { return {begin(), end()}; }
  operator std::pair<std::string_view, std::string_view>() const {
    return {empty() ? "" : at(0), size() < 2 ? "" : at(1)};
  }
  // NOLINTEND(google-explicit-constructor)

  std::unique_ptr<std::string> temporary;  // Keeps the text alive through a range-based for.
};

template <typename Text, typename... Rules>
Pieces StrSplit(Text&& text, const Rules&... rules) {
  Pieces pieces;
  std::string_view whole = FromAbseil(string_view(ToAbseil(text)));
  if constexpr (std::is_same_v<Text, std::string>)
    whole = *(pieces.temporary = std::make_unique<std::string>(std::forward<Text>(text)));
  for (const string_view piece : ::absl::StrSplit(ToAbseil(whole), ToAbseil(rules)...))
    pieces.push_back(FromAbseil(piece));
  return pieces;
}

// Tables keyed by std::string, in which a std::string_view can be looked up.
struct TextHash : std::hash<std::string_view> {
  using is_transparent = void;
};
template <typename Key>
using HashFor = std::conditional_t<std::is_same_v<Key, std::string>, TextHash,
                                   container_internal::hash_default_hash<Key>>;
template <typename Key>
using EqualFor = std::conditional_t<std::is_same_v<Key, std::string>, std::equal_to<>,
                                    container_internal::hash_default_eq<Key>>;

template <typename Key, typename Hash = HashFor<Key>, typename Equal = EqualFor<Key>>
using flat_hash_set = ::absl::flat_hash_set<Key, Hash, Equal>;
template <typename Key, typename T, typename Hash = HashFor<Key>, typename Equal = EqualFor<Key>>
using flat_hash_map = ::absl::flat_hash_map<Key, T, Hash, Equal>;
template <typename Key, typename T, typename Hash = HashFor<Key>, typename Equal = EqualFor<Key>>
using node_hash_map = ::absl::node_hash_map<Key, T, Hash, Equal>;

#endif  // ABSL_USES_STD_STRING_VIEW

// New in 20230802.
inline bool StrContainsIgnoreCase(std::string_view text, std::string_view part) {
  return absl::StrContains(absl::AsciiStrToLower(text), absl::AsciiStrToLower(part));
}

}  // namespace onnxedit::absl

#endif  // ABSL_LTS_RELEASE_VERSION

#endif  // ONNXEDIT_BASE_OLDER_ABSEIL_H_
