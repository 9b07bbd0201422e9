// ONNX's element types, and the C++ types that stand for them.
#ifndef ONNXEDIT_ELEMENT_TYPE_H_
#define ONNXEDIT_ELEMENT_TYPE_H_

#include <complex>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"

namespace onnxedit {

// A value of onnx::TensorProto::DataType, or one from a later ONNX.
using ElementType = int32_t;

enum class ElementKind : uint8_t { kUnknown, kFloat, kSigned, kUnsigned, kBool, kComplex, kString };

ElementKind KindOf(ElementType type);
inline bool IsFloat(ElementType type) { return KindOf(type) == ElementKind::kFloat; }
inline bool IsInteger(ElementType type) {
  return KindOf(type) == ElementKind::kSigned || KindOf(type) == ElementKind::kUnsigned;
}

// The size of one element; 0 for strings and unknown types.
int BitsOf(ElementType type);

// NumPy's names where it has them: "float32", "int64", "bool", "bfloat16", "int4".
std::string ElementTypeName(ElementType type);
// Those names, and ONNX's "float" and "double", in either case.
absl::StatusOr<ElementType> ParseElementType(std::string_view name);

// Stored bits of a type that C++ lacks. For the 4- and 2-bit types that is one byte, holding two
// or four elements, the first in the low bits. Tensor::At and Tensor::Cast give their values.
template <ElementType kType, typename Storage>
struct Encoded {
  Storage bits;
  bool operator==(const Encoded&) const = default;
};
using Float16 = Encoded<onnx::TensorProto::FLOAT16, uint16_t>;
using BFloat16 = Encoded<onnx::TensorProto::BFLOAT16, uint16_t>;
using Float8E4M3FN = Encoded<onnx::TensorProto::FLOAT8E4M3FN, uint8_t>;
using Float8E4M3FNUZ = Encoded<onnx::TensorProto::FLOAT8E4M3FNUZ, uint8_t>;
using Float8E5M2 = Encoded<onnx::TensorProto::FLOAT8E5M2, uint8_t>;
using Float8E5M2FNUZ = Encoded<onnx::TensorProto::FLOAT8E5M2FNUZ, uint8_t>;
using Float4E2M1x2 = Encoded<onnx::TensorProto::FLOAT4E2M1, uint8_t>;
using Int4x2 = Encoded<onnx::TensorProto::INT4, uint8_t>;
using UInt4x2 = Encoded<onnx::TensorProto::UINT4, uint8_t>;
// By number, since ONNX 1.18 has no names for these.
using Float8E8M0 = Encoded<24, uint8_t>;
using UInt2x4 = Encoded<25, uint8_t>;
using Int2x4 = Encoded<26, uint8_t>;

template <typename T>
inline constexpr ElementType kElementTypeOf = onnx::TensorProto::UNDEFINED;
template <ElementType kType, typename Storage>
inline constexpr ElementType kElementTypeOf<Encoded<kType, Storage>> = kType;

#define ONNXEDIT_ELEMENT_TYPE(CppType, NAME) \
  template <>                                \
  inline constexpr ElementType kElementTypeOf<CppType> = onnx::TensorProto::NAME
ONNXEDIT_ELEMENT_TYPE(float, FLOAT);
ONNXEDIT_ELEMENT_TYPE(double, DOUBLE);
ONNXEDIT_ELEMENT_TYPE(int8_t, INT8);
ONNXEDIT_ELEMENT_TYPE(int16_t, INT16);
ONNXEDIT_ELEMENT_TYPE(int32_t, INT32);
ONNXEDIT_ELEMENT_TYPE(int64_t, INT64);
ONNXEDIT_ELEMENT_TYPE(uint8_t, UINT8);
ONNXEDIT_ELEMENT_TYPE(uint16_t, UINT16);
ONNXEDIT_ELEMENT_TYPE(uint32_t, UINT32);
ONNXEDIT_ELEMENT_TYPE(uint64_t, UINT64);
ONNXEDIT_ELEMENT_TYPE(bool, BOOL);
ONNXEDIT_ELEMENT_TYPE(std::complex<float>, COMPLEX64);
ONNXEDIT_ELEMENT_TYPE(std::complex<double>, COMPLEX128);
ONNXEDIT_ELEMENT_TYPE(std::string, STRING);
#undef ONNXEDIT_ELEMENT_TYPE

}  // namespace onnxedit

#endif  // ONNXEDIT_ELEMENT_TYPE_H_
