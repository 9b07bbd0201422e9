// Protobuf's wire format, as far as finding a message's fields takes.
#ifndef ONNXEDIT_BASE_WIRE_H_
#define ONNXEDIT_BASE_WIRE_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "onnxedit/base/blob.h"

namespace onnxedit {

// The tag and length that start a length-delimited field.
std::string FieldHeader(int number, uint64_t size);

struct WireField {
  enum Type : uint8_t { kVarint, kFixed64, kDelimited, kStartGroup, kEndGroup, kFixed32 };

  uint64_t size() const { return end - value; }

  int number = 0;
  Type type = kVarint;
  uint64_t varint = 0;
  // Offsets of the tag, of the value past any length, and of what follows.
  uint64_t begin = 0;
  uint64_t value = 0;
  uint64_t end = 0;
};

// Reads fields anywhere in a blob, through a small window, so that skipped bytes cost nothing.
// Errors are kOutOfRange where the blob ends too early, and kDataLoss for other damage.
class WireReader {
 public:
  explicit WireReader(Blob source) : source_(std::move(source)) {}

  const Blob& source() const { return source_; }
  // The field at `at`, in a message that ends at `end`. A group counts as one field.
  absl::StatusOr<WireField> FieldAt(uint64_t at, uint64_t end) { return Read(at, end, 0); }
  absl::Status Append(uint64_t begin, uint64_t end, std::string& out);

 private:
  absl::StatusOr<WireField> Read(uint64_t at, uint64_t end, int depth);
  // At least `size` bytes from `at`, which the blob has.
  absl::StatusOr<std::string_view> Peek(uint64_t at, uint64_t size);

  Blob source_;
  std::string window_;
  uint64_t window_start_ = 0;
};

}  // namespace onnxedit

#endif  // ONNXEDIT_BASE_WIRE_H_
