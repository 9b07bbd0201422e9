#include "onnxedit/tensor/npy.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "onnxedit/base/encoding.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/output_file.h"
#include "onnxedit/base/text.h"
#include "onnxedit/tensor/number.h"
#include "onnxedit/tensor/payload.h"

namespace onnxedit {
namespace {

using Proto = onnx::TensorProto;

constexpr auto kCodes = std::to_array<std::pair<std::string_view, ElementType>>({
    {"f2", Proto::FLOAT16},
    {"f4", Proto::FLOAT},
    {"f8", Proto::DOUBLE},
    {"i1", Proto::INT8},
    {"i2", Proto::INT16},
    {"i4", Proto::INT32},
    {"i8", Proto::INT64},
    {"u1", Proto::UINT8},
    {"u2", Proto::UINT16},
    {"u4", Proto::UINT32},
    {"u8", Proto::UINT64},
    {"b1", Proto::BOOL},
    {"c8", Proto::COMPLEX64},
    {"c16", Proto::COMPLEX128},
});
constexpr uint64_t kLongestHeader = 1 << 16;

struct Header {
  std::string code;  // "f4", "U12".
  ElementType type = Proto::STRING;
  uint32_t width = 0;       // Bytes in an element.
  uint32_t swap_width = 0;  // Bytes to reverse at a time; 0 if little-endian.
  bool fortran_order = false;
  Dims dims;
};

// What follows `'key':` in the header's Python dict, spaces aside.
std::string_view After(std::string_view dict, std::string_view key) {
  const size_t at = dict.find(key);
  const size_t colon = at == dict.npos ? at : dict.find(':', at);
  return colon == dict.npos ? "" : absl::StripLeadingAsciiWhitespace(dict.substr(colon + 1));
}

absl::Status ParseType(std::string_view text, Header& header) {
  if (text.starts_with('[')) return Invalid("it holds records; save one plain array");
  const size_t end = text.find_first_of("'\"", 1);
  if (end == text.npos || end < 3) return Invalid("its header is damaged");
  header.code = text.substr(2, end - 2);
  if (header.code.starts_with('O')) {
    return Invalid("it holds pickled Python objects, which are never loaded; save a numeric array");
  }
  uint32_t part = 1;
  const auto* known = std::ranges::find(kCodes, header.code, [](auto& code) { return code.first; });
  if (known != kCodes.end()) {
    header.type = known->second;
    header.width = BitsOf(header.type) / 8;
    part = BitsOf(PartType(header.type)) / 8;
  } else if (header.code.find_first_of("SU") == 0 &&
             absl::SimpleAtoi(header.code.substr(1), &header.width) && header.width > 0 &&
             header.width < (1 << 28)) {
    part = header.code[0] == 'U' ? 4 : 1;
    header.width *= part;
  } else {
    return Invalid("ONNX has no element type like its ", Quote(header.code),
                   "; convert the array with astype, to float32 for instance");
  }
  if (text[1] == '>') header.swap_width = part;
  return absl::OkStatus();
}

absl::StatusOr<Header> ParseHeader(std::string_view dict) {
  Header header;
  ABSL_RETURN_IF_ERROR(ParseType(After(dict, "descr"), header));
  header.fortran_order = After(dict, "fortran_order").starts_with("True");
  std::string_view shape = After(dict, "shape");
  if (!absl::ConsumePrefix(&shape, "(")) return Invalid("its header is damaged");
  for (const std::string_view dim :
       absl::StrSplit(shape.substr(0, shape.find(')')), ',', absl::SkipWhitespace())) {
    // Python 2 wrote "3L".
    if (!absl::SimpleAtoi(absl::StripSuffix(dim, "L"), &header.dims.emplace_back())) {
      return Invalid("its header is damaged");
    }
  }
  return header;
}

std::string ToRowMajorLittleEndian(std::string_view data, const Header& header) {
  std::string result(data);
  if (header.fortran_order && !data.empty()) {
    Dims index(header.dims.size());
    Dims strides(header.dims.size(), header.width);
    for (size_t axis = 1; axis < strides.size(); ++axis) {
      strides[axis] = strides[axis - 1] * header.dims[axis - 1];
    }
    int64_t from = 0;
    for (size_t to = 0; to < result.size(); to += header.width) {
      std::memcpy(&result[to], &data[from], header.width);
      for (size_t axis = index.size(); axis-- > 0;) {
        from += strides[axis];
        if (++index[axis] < header.dims[axis]) break;
        from -= strides[axis] * std::exchange(index[axis], 0);
      }
    }
  }
  for (size_t at = 0; header.swap_width > 1 && at < result.size(); at += header.swap_width) {
    std::reverse(result.data() + at, result.data() + at + header.swap_width);
  }
  return result;
}

std::vector<std::string> DecodeStrings(std::string_view data, const Header& header) {
  std::vector<std::string> strings;
  for (size_t at = 0; at < data.size(); at += header.width) {
    std::string text(data.substr(at, header.width));
    if (header.code[0] == 'U') {
      std::u32string wide(header.width / 4, U'\0');
      std::memcpy(wide.data(), text.data(), text.size());
      text = ToUtf8(wide);
    }
    text.erase(text.find_last_not_of('\0') + 1);
    strings.push_back(std::move(text));
  }
  return strings;
}

std::string FormatHeader(std::string_view code, const Dims& dims) {
  std::string dict = absl::StrCat("{'descr': '", code, "', 'fortran_order': False, 'shape': (",
                                  absl::StrJoin(dims, ", "), dims.size() == 1 ? "," : "", "), }");
  constexpr size_t kLead = 10;
  dict.resize(RoundUp(kLead + dict.size() + 1, 64) - kLead - 1, ' ');
  dict += '\n';
  const std::string version_and_size = {1, 0, static_cast<char>(dict.size() & 0xFF),
                                        static_cast<char>(dict.size() >> 8)};
  return absl::StrCat(kNpyMagic, version_and_size, dict);
}

}  // namespace

absl::StatusOr<Tensor> ReadNpy(const Blob& file) {
  ABSL_ASSIGN_OR_RETURN(const Blob start,
                        file.Slice(0, std::min(file.size(), kLongestHeader)).Load());
  const std::string_view lead = start.view();
  if (lead.size() < 12 || !lead.starts_with(kNpyMagic)) return Invalid("it is not a .npy file");
  const int version = static_cast<unsigned char>(lead[6]);
  if (version < 1 || version > 3) return Invalid(".npy version ", version, " is unknown");
  const size_t size_bytes = version == 1 ? 2 : 4;
  uint64_t dict_size = 0;
  std::memcpy(&dict_size, &lead[8], size_bytes);
  const uint64_t data_offset = 8 + size_bytes + dict_size;
  if (data_offset > lead.size()) return Invalid("its header is cut short or too long");
  ABSL_ASSIGN_OR_RETURN(Header header, ParseHeader(lead.substr(8 + size_bytes, dict_size)));

  const std::optional<int64_t> count = ElementCount(header.dims);
  const uint64_t available = file.size() - data_offset;
  if (!count || std::cmp_greater(*count, available / header.width)) {
    return Invalid("it is cut short: ", available, " bytes cannot fill ",
                   FormatTensorType(header.type, header.dims));
  }
  Blob data = file.Slice(data_offset, *count * header.width);
  if (header.fortran_order || header.swap_width > 1 || header.type == Proto::STRING) {
    ABSL_ASSIGN_OR_RETURN(data, data.Load());
    data = Blob(ToRowMajorLittleEndian(data.view(), header));
  }
  if (header.type != Proto::STRING) return Tensor::FromBlob(header.type, header.dims, data);
  return Tensor::FromStrings(header.dims, DecodeStrings(data.view(), header));
}

ElementType NumpyType(ElementType type) {
  if (std::ranges::count(kCodes, type, [](auto& code) { return code.second; }) > 0) return type;
  if (IsFloat(type)) return Proto::FLOAT;
  if (!IsInteger(type)) return type;
  return KindOf(type) == ElementKind::kSigned ? Proto::INT8 : Proto::UINT8;
}

absl::Status WriteNpy(const std::filesystem::path& path, const Tensor& tensor) {
  if (tensor.type() == Proto::STRING) {
    size_t width = 1;
    for (const std::string& text : tensor.strings()) width = std::max(width, text.size());
    std::string data;
    for (const std::string& text : tensor.strings()) {
      data.append(text).append(width - text.size(), '\0');
    }
    return WriteFile(path,
                     {Blob(FormatHeader(absl::StrCat("|S", width), tensor.dims())), Blob(data)});
  }
  ABSL_ASSIGN_OR_RETURN(const Tensor plain, tensor.Cast(NumpyType(tensor.type())));
  const auto* code = std::ranges::find(kCodes, plain.type(), [](auto& c) { return c.second; });
  const std::string header =
      FormatHeader(absl::StrCat(BitsOf(plain.type()) == 8 ? "|" : "<", code->first), plain.dims());
  return WriteFile(path, {Blob(header), plain.blob()});
}

}  // namespace onnxedit
