#include "onnxedit/element_type.h"

#include <array>
#include <vector>

#include "absl/strings/ascii.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"

namespace onnxedit {
namespace {

struct Traits {
  std::string_view name;
  ElementKind kind;
  int bits;
};

using enum ElementKind;

// In the order of onnx::TensorProto::DataType.
constexpr auto kTraits = std::to_array<Traits>({
    {"?", kUnknown, 0},
    {"float32", kFloat, 32},
    {"uint8", kUnsigned, 8},
    {"int8", kSigned, 8},
    {"uint16", kUnsigned, 16},
    {"int16", kSigned, 16},
    {"int32", kSigned, 32},
    {"int64", kSigned, 64},
    {"string", kString, 0},
    {"bool", kBool, 8},
    {"float16", kFloat, 16},
    {"float64", kFloat, 64},
    {"uint32", kUnsigned, 32},
    {"uint64", kUnsigned, 64},
    {"complex64", kComplex, 64},
    {"complex128", kComplex, 128},
    {"bfloat16", kFloat, 16},
    {"float8e4m3fn", kFloat, 8},
    {"float8e4m3fnuz", kFloat, 8},
    {"float8e5m2", kFloat, 8},
    {"float8e5m2fnuz", kFloat, 8},
    {"uint4", kUnsigned, 4},
    {"int4", kSigned, 4},
    {"float4e2m1", kFloat, 4},
    {"float8e8m0", kFloat, 8},
    {"uint2", kUnsigned, 2},
    {"int2", kSigned, 2},
});

bool IsListed(ElementType type) { return type >= 0 && type < std::ssize(kTraits); }

}  // namespace

ElementKind KindOf(ElementType type) { return IsListed(type) ? kTraits[type].kind : kUnknown; }

int BitsOf(ElementType type) { return IsListed(type) ? kTraits[type].bits : 0; }

std::string ElementTypeName(ElementType type) {
  return IsListed(type) ? std::string(kTraits[type].name) : absl::StrCat("type", type);
}

absl::StatusOr<ElementType> ParseElementType(std::string_view name) {
  const std::string lower = absl::AsciiStrToLower(name);
  if (lower == "float") return onnx::TensorProto::FLOAT;
  if (lower == "double") return onnx::TensorProto::DOUBLE;
  std::vector<std::string> names;
  for (ElementType type = 1; IsListed(type); ++type) {
    if (kTraits[type].name == lower) return type;
    names.emplace_back(kTraits[type].name);
  }
  return Invalid(Quote(name), " is not an element type such as float32 or int64.",
                 Suggest(name, names));
}

}  // namespace onnxedit
