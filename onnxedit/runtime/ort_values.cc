// Tensors to the runtime's values and back, without copies.
#include <vector>

#include "onnxedit/base/errors.h"
#include "onnxedit/model/attributes.h"
#include "onnxedit/runtime/ort.h"
#include "onnxedit/runtime/parts.h"
#include "onnxedit/tensor/payload.h"

namespace onnxedit {
namespace {

using Proto = onnx::TensorProto;

// The two numberings part ways after FLOAT4E2M1: the runtime has no FLOAT8E8M0.
ONNXTensorElementDataType ToRuntime(ElementType type) {
  if (type == kElementTypeOf<Float8E8M0>) return ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  return static_cast<ONNXTensorElementDataType>(type > kElementTypeOf<Float8E8M0> ? type - 1
                                                                                  : type);
}

ElementType FromRuntime(ONNXTensorElementDataType type) {
  return type > ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT4E2M1 ? type + 1 : type;
}

// The C interface cannot make an empty sequence, but the op SequenceEmpty can.
absl::StatusOr<OrtPointer<OrtValue>> EmptySequence(const Runtime& runtime, ElementType type) {
  const OrtApi& api = *runtime.api;
  const char* const name = "sequence";
  onnx::ModelProto model;
  model.set_ir_version(7);
  model.add_opset_import()->set_version(13);
  model.mutable_graph()->add_output()->set_name(name);
  onnx::NodeProto& node = *model.mutable_graph()->add_node();
  node.set_op_type("SequenceEmpty");
  node.add_output(name);
  *node.add_attribute() = IntAttribute("dtype", type);
  const std::string bytes = model.SerializeAsString();
  OrtSessionOptions* settings = nullptr;
  ABSL_RETURN_IF_ERROR(runtime.Check(api.CreateSessionOptions(&settings)));
  const OrtPointer<OrtSessionOptions> owned_settings(settings, api.ReleaseSessionOptions);
  OrtSession* session = nullptr;
  ABSL_RETURN_IF_ERROR(runtime.Check(api.CreateSessionFromArray(runtime.environment, bytes.data(),
                                                                bytes.size(), settings, &session)));
  const OrtPointer<OrtSession> owned_session(session, api.ReleaseSession);
  OrtValue* value = nullptr;
  ABSL_RETURN_IF_ERROR(
      runtime.Check(api.Run(session, nullptr, nullptr, nullptr, 0, &name, 1, &value)));
  return OrtPointer<OrtValue>(value, api.ReleaseValue);
}

}  // namespace

absl::StatusOr<Tensor> Runtime::ToTensor(OrtPointer<OrtValue> value) const {
  OrtTensorTypeAndShapeInfo* info = nullptr;
  ABSL_RETURN_IF_ERROR(Check(api->GetTensorTypeAndShape(value.get(), &info)));
  const OrtPointer<OrtTensorTypeAndShapeInfo> owned(info, api->ReleaseTensorTypeAndShapeInfo);
  ONNXTensorElementDataType runtime_type{};
  size_t rank = 0;
  ABSL_RETURN_IF_ERROR(Check(api->GetTensorElementType(info, &runtime_type)));
  ABSL_RETURN_IF_ERROR(Check(api->GetDimensionsCount(info, &rank)));
  Dims dims(rank);
  ABSL_RETURN_IF_ERROR(Check(api->GetDimensions(info, dims.data(), rank)));
  const ElementType type = FromRuntime(runtime_type);
  if (type == Proto::STRING) {
    std::vector<std::string> strings(ElementCount(dims).value_or(0));
    for (size_t i = 0; i < strings.size(); ++i) {
      size_t size = 0;
      ABSL_RETURN_IF_ERROR(Check(api->GetStringTensorElementLength(value.get(), i, &size)));
      strings[i].resize(size);
      ABSL_RETURN_IF_ERROR(
          Check(api->GetStringTensorElement(value.get(), size, i, strings[i].data())));
    }
    return Tensor::FromStrings(std::move(dims), std::move(strings));
  }
  void* data = nullptr;
  ABSL_RETURN_IF_ERROR(Check(api->GetTensorMutableData(value.get(), &data)));
  const std::string_view bytes(static_cast<const char*>(data), RawSize(type, dims).value_or(0));
  return Tensor::Borrow(type, std::move(dims), bytes, std::shared_ptr<OrtValue>(std::move(value)));
}

absl::StatusOr<OrtPointer<OrtValue>> Runtime::Wrap(const Tensor& tensor) const {
  const Dims& dims = tensor.dims();
  const auto create = [&](ONNXTensorElementDataType type) -> absl::StatusOr<OrtPointer<OrtValue>> {
    OrtValue* value = nullptr;
    ABSL_RETURN_IF_ERROR(
        Check(tensor.bytes().empty()
                  ? api->CreateTensorAsOrtValue(allocator, dims.data(), dims.size(), type, &value)
                  : api->CreateTensorWithDataAsOrtValue(
                        cpu, const_cast<char*>(tensor.bytes().data()), tensor.bytes().size(),
                        dims.data(), dims.size(), type, &value)));
    return OrtPointer<OrtValue>(value, api->ReleaseValue);
  };
  absl::StatusOr<OrtPointer<OrtValue>> created = create(ToRuntime(tensor.type()));
  if (tensor.type() > kElementTypeOf<Float8E8M0>) {
    // Version 1.24 reports the 2-bit types by its own numbers, but takes them by ONNX's.
    const auto made =
        created.ok() ? ToTensor({created->get(), [](OrtValue*) {}}) : created.status();
    if (!made.ok() || made->type() != tensor.type())
      created = create(static_cast<ONNXTensorElementDataType>(tensor.type()));
  }
  ABSL_ASSIGN_OR_RETURN(OrtPointer<OrtValue> owned, std::move(created));
  OrtValue* const value = owned.get();
  for (size_t i = 0; i < tensor.strings().size(); ++i) {
    const std::string& text = tensor.strings()[i];
    char* buffer = nullptr;
    ABSL_RETURN_IF_ERROR(
        Check(api->GetResizedStringTensorElementBuffer(value, i, text.size(), &buffer)));
    text.copy(buffer, text.size());
  }
  return owned;
}

absl::StatusOr<OrtPointer<OrtValue>> Runtime::Wrap(
    const std::string& name, const onnx::TypeProto& type,
    absl::FunctionRef<const Tensor*(const std::string&)> find) const {
  if (type.has_optional_type()) return Wrap(name, type.optional_type().elem_type(), find);
  OrtPointer<OrtValue> none(nullptr, api->ReleaseValue);
  if (!type.has_sequence_type()) {
    const Tensor* tensor = find(name);
    return tensor ? Wrap(*tensor) : std::move(none);
  }
  if (find(absl::StrCat(name, kEmptySequence)))
    return EmptySequence(*this, TensorTypeIn(type).elem_type());
  std::vector<OrtPointer<OrtValue>> owned;
  std::vector<const OrtValue*> elements;
  while (const Tensor* tensor = find(ElementName(name, elements.size()))) {
    ABSL_ASSIGN_OR_RETURN(OrtPointer<OrtValue> element, Wrap(*tensor));
    elements.push_back(owned.emplace_back(std::move(element)).get());
  }
  if (elements.empty()) return none;
  OrtValue* sequence = nullptr;
  ABSL_RETURN_IF_ERROR(
      Check(api->CreateValue(elements.data(), elements.size(), ONNX_TYPE_SEQUENCE, &sequence)));
  return OrtPointer<OrtValue>(sequence, api->ReleaseValue);
}

absl::Status Runtime::Unwrap(OrtPointer<OrtValue> value, const std::string& name,
                             NamedTensors& out) const {
  int present = 0;
  if (value) ABSL_RETURN_IF_ERROR(Check(api->HasValue(value.get(), &present)));
  if (present == 0) {
    out.emplace_back(absl::StrCat(name, kEmptyOptional), Tensor());
    return absl::OkStatus();
  }
  ONNXType kind{};
  ABSL_RETURN_IF_ERROR(Check(api->GetValueType(value.get(), &kind)));
  if (kind == ONNX_TYPE_TENSOR) {
    ABSL_ASSIGN_OR_RETURN(Tensor tensor, ToTensor(std::move(value)));
    out.emplace_back(name, std::move(tensor));
    return absl::OkStatus();
  }
  size_t count = 0;
  ABSL_RETURN_IF_ERROR(Check(api->GetValueCount(value.get(), &count)));
  if (count == 0) out.emplace_back(absl::StrCat(name, kEmptySequence), Tensor());
  for (size_t i = 0; i < count; ++i) {
    OrtValue* part = nullptr;
    ABSL_RETURN_IF_ERROR(Check(api->GetValue(value.get(), static_cast<int>(i), allocator, &part)));
    const std::string part_name = kind == ONNX_TYPE_SEQUENCE
                                      ? ElementName(name, i)
                                      : absl::StrCat(name, i == 0 ? kMapKeys : kMapValues);
    ABSL_RETURN_IF_ERROR(Unwrap({part, api->ReleaseValue}, part_name, out));
  }
  return absl::OkStatus();
}

}  // namespace onnxedit
