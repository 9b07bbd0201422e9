#include "onnxedit/shape/value_shape.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"

namespace onnxedit {
namespace {

using onnx::TypeProto;
using Dimension = onnx::TensorShapeProto::Dimension;

// The type inside a container; null for a tensor.
const TypeProto* Inner(const TypeProto& type) {
  if (type.has_sequence_type()) return &type.sequence_type().elem_type();
  if (type.has_optional_type()) return &type.optional_type().elem_type();
  return type.has_map_type() ? &type.map_type().value_type() : nullptr;
}

template <typename TensorType>
std::string FormatTensor(const TensorType& type) {
  std::string name = ElementTypeName(type.elem_type());
  if (!type.has_shape()) return type.elem_type() == 0 ? name : name + "[...]";
  if (type.shape().dim_size() == 0) return name;
  const auto format = [](std::string* out, const Dimension& dim) {
    if (dim.has_dim_value()) return absl::StrAppend(out, dim.dim_value());
    *out += dim.dim_param().empty() ? "?" : Escape(dim.dim_param());
  };
  return absl::StrCat(name, "[", absl::StrJoin(type.shape().dim(), ",", format), "]");
}

}  // namespace

bool TracksContents(ElementType type, int64_t size) {
  if (IsFloat(type)) return size <= kMostFloatContents && BitsOf(type) >= 16;
  return size <= kMostContents &&
         ((IsInteger(type) && BitsOf(type) >= 8) || type == onnx::TensorProto::BOOL);
}

bool IsSymbolName(std::string_view name) {
  return !name.empty() && name != "?" && name != "None" && name != "-1";
}

Element ElementFromNumber(Number number) {
  if (number == 0 && std::signbit(number)) return {};
  for (int64_t denominator = 1; denominator < (int64_t{1} << 40); denominator *= 2, number *= 2) {
    if (!(number >= -0x1p63L && number < 0x1p63L)) break;
    const auto whole = static_cast<int64_t>(number);
    if (whole == number) return {whole, denominator};
  }
  return {};
}

std::optional<Number> NumberFromElement(const Element& element) {
  const std::optional<int64_t> value = element.value.constant();
  return value ? std::optional(static_cast<Number>(*value) / element.denominator) : std::nullopt;
}

ValueShape ShapeOfTensor(const Tensor& tensor) {
  ValueShape shape;
  shape.element_type = tensor.type();
  shape.dims.emplace(tensor.dims().begin(), tensor.dims().end());
  if (TracksContents(tensor.type(), tensor.size())) {
    std::vector<Element> contents(tensor.size());
    for (int64_t i = 0; i < tensor.size(); ++i) contents[i] = ElementFromNumber(tensor.At(i));
    shape.contents = std::make_shared<const std::vector<Element>>(std::move(contents));
  }
  return shape;
}

std::optional<Dims> ValueShape::static_dims() const {
  if (!dims) return std::nullopt;
  Dims numbers;
  numbers.reserve(dims->size());
  for (const Dim& dim : *dims) {
    const std::optional<int64_t> number = dim.constant();
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers;
}

std::optional<Tensor> ValueShape::static_contents() const {
  if (!contents) return std::nullopt;
  std::vector<Number> numbers;
  for (const Element& element : *contents) {
    const std::optional<Number> number = NumberFromElement(element);
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  const auto tensor = Tensor::FromNumbers(element_type, static_dims().value_or(Dims{-1}), numbers);
  return tensor.ok() ? std::optional(*tensor) : std::nullopt;
}

ValueShape ValueShape::FromProto(const TypeProto& type) {
  ValueShape shape;
  if (!type.has_tensor_type()) {
    if (type.value_case() != TypeProto::VALUE_NOT_SET) {
      shape.container = std::make_shared<const TypeProto>(type);
    }
    return shape;
  }
  shape.element_type = type.tensor_type().elem_type();
  if (!type.tensor_type().has_shape()) return shape;
  Shape& dims = shape.dims.emplace();
  for (const Dimension& dim : type.tensor_type().shape().dim()) {
    if (dim.has_dim_value() && dim.dim_value() >= 0) {
      dims.emplace_back(dim.dim_value());
    } else {
      dims.push_back(IsSymbolName(dim.dim_param()) ? Dim::Symbol(dim.dim_param()) : Dim());
    }
  }
  return shape;
}

TypeProto ValueShape::ToProto() const {
  TypeProto type;
  if (container) {
    type = *container;
    ForEachDim(type, [](Dimension& dim) {
      if (dim.dim_param().find('?') != std::string::npos) dim.clear_dim_param();
    });
    return type;
  }
  if (element_type != 0) type.mutable_tensor_type()->set_elem_type(element_type);
  if (!dims) return type;
  onnx::TensorShapeProto& shape = *type.mutable_tensor_type()->mutable_shape();
  for (const Dim& dim : *dims) {
    Dimension& out = *shape.add_dim();
    if (const std::optional<int64_t> number = dim.constant()) {
      out.set_dim_value(*number);
    } else if (dim.origin() == Dim::Origin::kNamed) {
      out.set_dim_param(dim.ToString());
    }
  }
  return type;
}

std::string ValueShape::ToString() const { return FormatType(ToProto()); }

std::string FormatType(const TypeProto& type) {
  if (type.has_sequence_type()) return absl::StrCat("seq(", FormatType(*Inner(type)), ")");
  if (type.has_optional_type()) return absl::StrCat("optional(", FormatType(*Inner(type)), ")");
  if (type.has_map_type()) {
    return absl::StrCat("map(", ElementTypeName(type.map_type().key_type()), ", ",
                        FormatType(*Inner(type)), ")");
  }
  if (type.has_sparse_tensor_type()) {
    return absl::StrCat("sparse(", FormatTensor(type.sparse_tensor_type()), ")");
  }
  return FormatTensor(type.tensor_type());
}

ValueShape Unite(const ValueShape& a, const ValueShape& b) {
  ValueShape both;
  if (a.element_type == b.element_type) both.element_type = a.element_type;
  if (a.container && b.container &&
      a.container->SerializeAsString() == b.container->SerializeAsString()) {
    both.container = a.container;
  }
  if (!a.dims || !b.dims || a.dims->size() != b.dims->size()) return both;
  both.dims = a.dims;
  for (size_t axis = 0; axis < a.dims->size(); ++axis) {
    if ((*a.dims)[axis] != (*b.dims)[axis]) (*both.dims)[axis] = Dim();
  }
  if (a.contents && b.contents && *a.dims == *b.dims && *a.contents == *b.contents) {
    both.contents = a.contents;
  }
  return both;
}

void ForEachDim(TypeProto& type, absl::FunctionRef<void(Dimension&)> visit) {
  if (const TypeProto* inner = Inner(type)) {
    if (inner->value_case() != TypeProto::VALUE_NOT_SET)
      ForEachDim(const_cast<TypeProto&>(*inner), visit);
  } else if (type.tensor_type().has_shape()) {
    for (Dimension& dim : *type.mutable_tensor_type()->mutable_shape()->mutable_dim()) visit(dim);
  }
}

void ClearShapes(TypeProto& type) {
  if (type.has_tensor_type()) type.mutable_tensor_type()->clear_shape();
  const TypeProto* inner = Inner(type);
  if (inner && inner->value_case() != TypeProto::VALUE_NOT_SET)
    ClearShapes(const_cast<TypeProto&>(*inner));
}

void ForgetDims(ValueShape& shape) {
  shape.dims.reset();
  shape.contents = nullptr;
  if (!shape.container) return;
  TypeProto type = *shape.container;
  ClearShapes(type);
  shape.container = std::make_shared<const TypeProto>(std::move(type));
}

bool DimsConflict(const ValueShape& a, const ValueShape& b) {
  return a.dims && b.dims && !std::ranges::equal(*a.dims, *b.dims, [](const Dim& x, const Dim& y) {
           return !x.is_constant() || !y.is_constant() || x == y;
         });
}

std::string_view Contradiction(const TypeProto& declared, const ValueShape& inferred) {
  if (declared.value_case() == TypeProto::VALUE_NOT_SET || !inferred.has_type()) return "";
  if (inferred.container) {
    if (declared.value_case() != inferred.container->value_case()) return "type";
    const TypeProto* inner = Inner(declared);
    return inner ? Contradiction(*inner, ValueShape::FromProto(*Inner(*inferred.container))) : "";
  }
  if (declared.has_sparse_tensor_type()) return "";
  if (!declared.has_tensor_type()) return "type";
  const TypeProto::Tensor& tensor = declared.tensor_type();
  if (tensor.elem_type() != 0 && tensor.elem_type() != inferred.element_type) return "type";
  if (!tensor.has_shape() || !inferred.dims) return "";
  if (tensor.shape().dim_size() != std::ssize(*inferred.dims)) return "rank";
  for (int axis = 0; axis < tensor.shape().dim_size(); ++axis) {
    const Dimension& dim = tensor.shape().dim(axis);
    const Dim& real = (*inferred.dims)[axis];
    if (dim.has_dim_value() && real.is_constant() && real != dim.dim_value()) return "shape";
  }
  return "";
}

absl::StatusOr<TypeProto> ParseTensorType(std::string_view text) {
  const size_t open = std::min(text.find('['), text.size());
  ABSL_ASSIGN_OR_RETURN(const ElementType element_type,
                        ParseElementType(absl::StripAsciiWhitespace(text.substr(0, open))));
  TypeProto type;
  type.mutable_tensor_type()->set_elem_type(element_type);
  onnx::TensorShapeProto& shape = *type.mutable_tensor_type()->mutable_shape();
  if (open == text.size() || text.substr(open) == "[]") return type;
  if (!text.ends_with(']')) return Invalid(Quote(text), " is not a type such as float32[1,3,N]");
  for (std::string_view word : absl::StrSplit(text.substr(open + 1, text.size() - open - 2), ',')) {
    word = absl::StripAsciiWhitespace(word);
    Dimension& dim = *shape.add_dim();
    if (int64_t number = 0; absl::SimpleAtoi(word, &number) && number >= 0) {
      dim.set_dim_value(number);
    } else if (word.empty() || (word != "-1" && word.find_first_of("-0123456789") == 0)) {
      return Invalid(Quote(word), " in ", Quote(text), " is not a size or a symbol");
    } else if (IsSymbolName(word)) {
      dim.set_dim_param(std::string(word));
    }
  }
  return type;
}

}  // namespace onnxedit
