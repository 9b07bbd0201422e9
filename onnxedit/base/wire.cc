#include "onnxedit/base/wire.h"

#include <algorithm>
#include <array>

#include "google/protobuf/io/coded_stream.h"
#include "onnxedit/base/errors.h"

namespace onnxedit {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

constexpr uint64_t kWindow = 8 << 10;
constexpr uint64_t kLongestHeader = 20;  // Two varints.
constexpr int kDeepestGroup = 100;

absl::Status Damaged(uint64_t at) {
  return absl::DataLossError(absl::StrCat("byte ", at, " is not what protobuf writes"));
}

}  // namespace

std::string FieldHeader(int number, uint64_t size) {
  std::array<uint8_t, kLongestHeader> bytes{};
  uint8_t* end =
      CodedOutputStream::WriteVarint32ToArray((number << 3) | WireField::kDelimited, bytes.data());
  return {bytes.data(), CodedOutputStream::WriteVarint64ToArray(size, end)};
}

absl::StatusOr<std::string_view> WireReader::Peek(uint64_t at, uint64_t size) {
  if (!source_.in_file()) return source_.view().substr(at);
  if (at < window_start_ || at + size > window_start_ + window_.size()) {
    window_start_ = at;
    window_.resize(std::min(kWindow, source_.size() - at));
    ABSL_RETURN_IF_ERROR(source_.Slice(at, window_.size()).CopyTo(window_.data()));
  }
  return std::string_view(window_).substr(at - window_start_);
}

absl::Status WireReader::Append(uint64_t begin, uint64_t end, std::string& out) {
  const uint64_t size = end - begin;
  if (size > kWindow) {
    out.resize(out.size() + size);
    return source_.Slice(begin, size).CopyTo(&out[out.size() - size]);
  }
  ABSL_ASSIGN_OR_RETURN(const std::string_view bytes, Peek(begin, size));
  out += bytes.substr(0, size);
  return absl::OkStatus();
}

absl::StatusOr<WireField> WireReader::Read(uint64_t at, uint64_t end, int depth) {
  const uint64_t available = std::min(kLongestHeader, end - at);
  ABSL_ASSIGN_OR_RETURN(const std::string_view bytes, Peek(at, available));
  CodedInputStream header(reinterpret_cast<const uint8_t*>(bytes.data()),
                          static_cast<int>(available));
  const uint32_t tag = header.ReadTag();
  WireField field{.number = static_cast<int>(tag >> 3),
                  .type = static_cast<WireField::Type>(tag & 7),
                  .begin = at};
  if (field.number == 0 || field.type > WireField::kFixed32) return Damaged(at);
  if (field.type == WireField::kEndGroup && depth == 0) return Damaged(at);
  const uint64_t after_tag = at + header.CurrentPosition();
  const bool has_varint = field.type == WireField::kVarint || field.type == WireField::kDelimited;
  if (has_varint && !header.ReadVarint64(&field.varint)) return Damaged(at);
  field.end = at + header.CurrentPosition();
  field.value = field.type == WireField::kVarint ? after_tag : field.end;

  uint64_t size = field.type == WireField::kDelimited ? field.varint : 0;
  if (field.type == WireField::kFixed32) size = 4;
  if (field.type == WireField::kFixed64) size = 8;
  if (size > end - field.end) {
    if (end < source_.size()) return Damaged(at);
    return absl::OutOfRangeError(
        absl::StrCat("it ends ", size - (end - field.end), " bytes early"));
  }
  field.end += size;
  for (bool open = field.type == WireField::kStartGroup; open;) {
    if (depth == kDeepestGroup) return Damaged(at);
    ABSL_ASSIGN_OR_RETURN(const WireField inner, Read(field.end, end, depth + 1));
    field.end = inner.end;
    open = inner.type != WireField::kEndGroup;
  }
  return field;
}

}  // namespace onnxedit
