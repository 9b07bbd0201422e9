// Small routines that only newer releases of Abseil and protobuf offer.
#ifndef ONNXEDIT_BASE_ENCODING_H_
#define ONNXEDIT_BASE_ENCODING_H_

#include <cstdint>
#include <string>
#include <string_view>

namespace onnxedit {

// False also for overlong forms, surrogates and code points past U+10FFFF.
bool IsUtf8(std::string_view text);

// What lies past U+10FFFF becomes U+FFFD.
std::string ToUtf8(std::u32string_view text);

// The same in every build, so fit for the names of files. Slow: for short text only.
uint32_t Crc32c(std::string_view text);

}  // namespace onnxedit

#endif  // ONNXEDIT_BASE_ENCODING_H_
