#include "onnxedit/base/encoding.h"

#include <array>
#include <bit>

namespace onnxedit {

bool IsUtf8(std::string_view text) {
  constexpr std::array<uint32_t, 5> kLeastOfLength = {0, 0, 0x80, 0x800, 0x10000};
  for (size_t i = 0; i < text.size();) {
    const auto lead = static_cast<uint8_t>(text[i++]);
    const size_t length = std::countl_one(lead);
    if (length == 0) continue;
    if (length == 1 || length > 4 || text.size() - i < length - 1) return false;
    uint32_t point = lead & (0x7FU >> length);
    for (const size_t end = i + length - 1; i < end; ++i) {
      const auto next = static_cast<uint8_t>(text[i]);
      if (std::countl_one(next) != 1) return false;
      point = (point << 6) | (next & 0x3FU);
    }
    const bool is_surrogate = point >= 0xD800 && point <= 0xDFFF;
    if (point < kLeastOfLength[length] || point > 0x10FFFF || is_surrogate) return false;
  }
  return true;
}

std::string ToUtf8(std::u32string_view text) {
  constexpr std::array<uint32_t, 4> kLeads = {0, 0xC0, 0xE0, 0xF0};
  std::string bytes;
  for (uint32_t point : text) {
    if (point > 0x10FFFF) point = 0xFFFD;
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    bytes += static_cast<char>(kLeads[more] | (point >> (6 * more)));
    while (more-- > 0) bytes += static_cast<char>(0x80 | ((point >> (6 * more)) & 0x3F));
  }
  return bytes;
}

uint32_t Crc32c(std::string_view text) {
  constexpr uint32_t kReversedPolynomial = 0x82F63B78;
  uint32_t crc = ~0U;
  for (const char byte : text) {
    crc ^= static_cast<uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * kReversedPolynomial);
  }
  return ~crc;
}

}  // namespace onnxedit
