// Helpers on ValueShape, for the library's own use.
#ifndef ONNXEDIT_SHAPE_VALUE_SHAPE_H_
#define ONNXEDIT_SHAPE_VALUE_SHAPE_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "onnxedit/shapes.h"

namespace onnxedit {

// The largest tensors whose contents are followed.
inline constexpr int64_t kMostContents = 64;
inline constexpr int64_t kMostFloatContents = 8;
bool TracksContents(ElementType type, int64_t size);

// Whether a dim_param names something. Exporters also write "?" and "None" for "unknown".
bool IsSymbolName(std::string_view name);

// Unknown for an infinity, a NaN, or a size that does not fit.
Element ElementFromNumber(Number number);
std::optional<Number> NumberFromElement(const Element& element);
ValueShape ShapeOfTensor(const Tensor& tensor);

// What holds for both.
ValueShape Unite(const ValueShape& a, const ValueShape& b);

// Visits the dims of the tensors in a type, inside containers too.
void ForEachDim(onnx::TypeProto& type,
                absl::FunctionRef<void(onnx::TensorShapeProto::Dimension&)> visit);

// Leaves only element types, inside containers too.
void ClearShapes(onnx::TypeProto& type);

// The same, and forgets the contents too.
void ForgetDims(ValueShape& shape);

// Whether they differ in rank, or have different numbers on one axis.
bool DimsConflict(const ValueShape& a, const ValueShape& b);

// How the declared type contradicts the inferred one; empty if it does not.
std::string_view Contradiction(const onnx::TypeProto& declared, const ValueShape& inferred);

// Unlike ValueShape::ToString, shows negative dims as they are written.
std::string FormatType(const onnx::TypeProto& type);

}  // namespace onnxedit

#endif  // ONNXEDIT_SHAPE_VALUE_SHAPE_H_
