// Tensors to the runtime's values and back, without copies.
#include <vector>

#include "onnxedit/base/errors.h"
#include "onnxedit/runtime/ort.h"
#include "onnxedit/tensor/payload.h"

namespace onnxedit {
namespace {

using Proto = onnx::TensorProto;

// The two numberings part ways after FLOAT4E2M1: the runtime has no FLOAT8E8M0.
ONNXTensorElementDataType ToRuntime(ElementType type) {
  if (type == Proto::FLOAT8E8M0) return ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  return static_cast<ONNXTensorElementDataType>(type > Proto::FLOAT8E8M0 ? type - 1 : type);
}

ElementType FromRuntime(ONNXTensorElementDataType type) {
  return type > ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT4E2M1 ? type + 1 : type;
}

absl::StatusOr<Tensor> ToTensor(const Runtime& runtime, OrtPointer<OrtValue> value) {
  const OrtApi& api = *runtime.api;
  OrtTensorTypeAndShapeInfo* info = nullptr;
  ABSL_RETURN_IF_ERROR(runtime.Check(api.GetTensorTypeAndShape(value.get(), &info)));
  const OrtPointer<OrtTensorTypeAndShapeInfo> owned(info, api.ReleaseTensorTypeAndShapeInfo);
  ONNXTensorElementDataType runtime_type{};
  size_t rank = 0;
  ABSL_RETURN_IF_ERROR(runtime.Check(api.GetTensorElementType(info, &runtime_type)));
  ABSL_RETURN_IF_ERROR(runtime.Check(api.GetDimensionsCount(info, &rank)));
  Dims dims(rank);
  ABSL_RETURN_IF_ERROR(runtime.Check(api.GetDimensions(info, dims.data(), rank)));
  const ElementType type = FromRuntime(runtime_type);
  if (type == Proto::STRING) {
    std::vector<std::string> strings(ElementCount(dims).value_or(0));
    for (size_t i = 0; i < strings.size(); ++i) {
      size_t size = 0;
      ABSL_RETURN_IF_ERROR(runtime.Check(api.GetStringTensorElementLength(value.get(), i, &size)));
      strings[i].resize(size);
      ABSL_RETURN_IF_ERROR(
          runtime.Check(api.GetStringTensorElement(value.get(), size, i, strings[i].data())));
    }
    return Tensor::FromStrings(std::move(dims), std::move(strings));
  }
  void* data = nullptr;
  ABSL_RETURN_IF_ERROR(runtime.Check(api.GetTensorMutableData(value.get(), &data)));
  const std::string_view bytes(static_cast<const char*>(data), RawSize(type, dims).value_or(0));
  return Tensor::Borrow(type, std::move(dims), bytes, std::shared_ptr<OrtValue>(std::move(value)));
}

}  // namespace

absl::StatusOr<OrtPointer<OrtValue>> Runtime::Wrap(const Tensor& tensor) const {
  const Dims& dims = tensor.dims();
  OrtValue* value = nullptr;
  if (tensor.bytes().empty()) {
    ABSL_RETURN_IF_ERROR(Check(api->CreateTensorAsOrtValue(allocator, dims.data(), dims.size(),
                                                           ToRuntime(tensor.type()), &value)));
  } else {
    ABSL_RETURN_IF_ERROR(Check(api->CreateTensorWithDataAsOrtValue(
        cpu, const_cast<char*>(tensor.bytes().data()), tensor.bytes().size(), dims.data(),
        dims.size(), ToRuntime(tensor.type()), &value)));
  }
  OrtPointer<OrtValue> owned(value, api->ReleaseValue);
  for (size_t i = 0; i < tensor.strings().size(); ++i) {
    const std::string& text = tensor.strings()[i];
    char* buffer = nullptr;
    ABSL_RETURN_IF_ERROR(
        Check(api->GetResizedStringTensorElementBuffer(value, i, text.size(), &buffer)));
    text.copy(buffer, text.size());
  }
  return owned;
}

absl::Status Runtime::Unwrap(OrtPointer<OrtValue> value, const std::string& name,
                             NamedTensors& out) const {
  int present = 0;
  if (value) ABSL_RETURN_IF_ERROR(Check(api->HasValue(value.get(), &present)));
  if (present == 0) return absl::OkStatus();  // An empty optional.
  ONNXType kind{};
  ABSL_RETURN_IF_ERROR(Check(api->GetValueType(value.get(), &kind)));
  if (kind == ONNX_TYPE_TENSOR) {
    ABSL_ASSIGN_OR_RETURN(Tensor tensor, ToTensor(*this, std::move(value)));
    out.emplace_back(name, std::move(tensor));
    return absl::OkStatus();
  }
  size_t count = 0;
  ABSL_RETURN_IF_ERROR(Check(api->GetValueCount(value.get(), &count)));
  for (size_t i = 0; i < count; ++i) {
    OrtValue* part = nullptr;
    ABSL_RETURN_IF_ERROR(Check(api->GetValue(value.get(), static_cast<int>(i), allocator, &part)));
    const std::string suffix = kind == ONNX_TYPE_SEQUENCE ? absl::StrCat("[", i, "]")
                               : i == 0                   ? ".keys"
                                                          : ".values";
    ABSL_RETURN_IF_ERROR(Unwrap({part, api->ReleaseValue}, name + suffix, out));
  }
  return absl::OkStatus();
}

}  // namespace onnxedit
