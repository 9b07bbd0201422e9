// Wording of reports and errors.
#ifndef ONNXEDIT_BASE_TEXT_H_
#define ONNXEDIT_BASE_TEXT_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace onnxedit {

// Spells out, as \xNN, whatever a terminal would act on: control characters, direction overrides
// and bytes that are not UTF-8. EscapeLines keeps line breaks.
std::string Escape(std::string_view text);
std::string EscapeLines(std::string_view text);

// Escaped, in double quotes.
std::string Quote(std::string_view text);

// Another library's message as one escaped line.
std::string OneLine(std::string_view message);

// `"a", "b" and 3 more`.
std::string QuoteList(std::span<const std::string> names, size_t limit = 8);

// ` Did you mean "a" or "b"?`, or "" when no candidate is near.
std::string Suggest(std::string_view name, std::span<const std::string> candidates);

// "1 node", "1,024 nodes".
std::string Count(int64_t count, std::string_view noun);
std::string WithCommas(int64_t number);

// "512 B", "13.3 MiB".
std::string FormatBytes(uint64_t bytes);

// `*` matches any run of characters and `?` one.
bool GlobMatches(std::string_view glob, std::string_view text);
inline bool IsGlob(std::string_view text) { return text.find_first_of("*?") != text.npos; }

// Drops the mark that Windows editors put at the start of a UTF-8 file.
std::string_view WithoutByteOrderMark(std::string_view text);

}  // namespace onnxedit

#endif  // ONNXEDIT_BASE_TEXT_H_
