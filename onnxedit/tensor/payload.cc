#include "onnxedit/tensor/payload.h"

#include <algorithm>
#include <cstring>
#include <string>

#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/tensor/number.h"

namespace onnxedit {
namespace {

using Proto = onnx::TensorProto;

// The raw bytes that one entry of the typed field stands for. Packed types take an entry a byte.
size_t EntryWidth(ElementType type) { return std::max(BitsOf(PartType(type)) / 8, 1); }

// Calls `visit` with the repeated number field of that number.
template <typename Visit>
auto WithNumbers(const Proto& proto, int field, Visit visit) {
  switch (field) {
    case Proto::kFloatDataFieldNumber:
      return visit(proto.float_data());
    case Proto::kDoubleDataFieldNumber:
      return visit(proto.double_data());
    case Proto::kInt64DataFieldNumber:
      return visit(proto.int64_data());
    case Proto::kUint64DataFieldNumber:
      return visit(proto.uint64_data());
    default:
      return visit(proto.int32_data());
  }
}

template <typename T>
void Widen(std::string_view raw, ElementType type, google::protobuf::RepeatedField<T>& out) {
  const size_t width = EntryWidth(type);
  const bool extend_sign = KindOf(type) == ElementKind::kSigned && BitsOf(type) >= 8;
  for (size_t at = 0; at < raw.size(); at += width) {
    T entry{};
    if (extend_sign && (raw[at + width - 1] & 0x80) != 0) std::memset(&entry, 0xFF, sizeof entry);
    std::memcpy(&entry, raw.data() + at, width);
    out.Add(entry);
  }
}

}  // namespace

std::optional<uint64_t> RawSize(ElementType type, std::span<const int64_t> dims) {
  const std::optional<int64_t> count = ElementCount(dims);
  if (!count || BitsOf(type) == 0) return std::nullopt;
  return ((static_cast<uint64_t>(*count) * BitsOf(type)) + 7) / 8;
}

int TypedField(ElementType type) {
  switch (PartType(type)) {
    case Proto::FLOAT:
      return Proto::kFloatDataFieldNumber;
    case Proto::DOUBLE:
      return Proto::kDoubleDataFieldNumber;
    case Proto::INT64:
      return Proto::kInt64DataFieldNumber;
    case Proto::UINT32:
    case Proto::UINT64:
      return Proto::kUint64DataFieldNumber;
    case Proto::STRING:
      return Proto::kStringDataFieldNumber;
    default:
      return Proto::kInt32DataFieldNumber;
  }
}

bool HasRawLayout(int field) {
  return field == Proto::kRawDataFieldNumber || field == Proto::kFloatDataFieldNumber ||
         field == Proto::kDoubleDataFieldNumber;
}

absl::Status CheckPayloadSize(const Proto& proto, int field, uint64_t count) {
  const ElementType type = proto.data_type();
  const auto described = [&] { return FormatTensorType(type, DimsOf(proto)); };
  if (KindOf(type) == ElementKind::kUnknown) return Invalid("element type ", type, " is unknown");
  const std::optional<int64_t> elements = ElementCount(DimsOf(proto));
  if (!elements) return Invalid(described(), " has negative or impossibly large dims");
  const bool raw = field == Proto::kRawDataFieldNumber;
  if (raw ? type == Proto::STRING : field != TypedField(type)) {
    return Invalid(described(), " is stored in a field for another type");
  }
  uint64_t needed = RawSize(proto).value_or(*elements);
  if (!raw) needed /= EntryWidth(type);
  if (count == needed) return absl::OkStatus();
  return Invalid(described(), " needs ",
                 Count(static_cast<int64_t>(needed), raw ? "byte" : "value"), " but holds ",
                 WithCommas(static_cast<int64_t>(count)));
}

absl::Status CheckPayloadSize(const Proto& proto) {
  if (!proto.raw_data().empty()) {
    return CheckPayloadSize(proto, Proto::kRawDataFieldNumber, proto.raw_data().size());
  }
  const int field = TypedField(proto.data_type());
  return CheckPayloadSize(proto, field,
                          field == Proto::kStringDataFieldNumber
                              ? proto.string_data_size()
                              : WithNumbers(proto, field, [](auto& all) { return all.size(); }));
}

void ClearPayload(Proto& proto) {
  // Swapped out, since clearing a field would keep its memory.
  Proto old;
  if (proto.has_raw_data()) old.mutable_raw_data()->swap(*proto.mutable_raw_data());
  old.mutable_float_data()->Swap(proto.mutable_float_data());
  old.mutable_double_data()->Swap(proto.mutable_double_data());
  old.mutable_int32_data()->Swap(proto.mutable_int32_data());
  old.mutable_int64_data()->Swap(proto.mutable_int64_data());
  old.mutable_uint64_data()->Swap(proto.mutable_uint64_data());
  proto.clear_raw_data();
  proto.clear_string_data();
  proto.clear_external_data();
  proto.clear_data_location();
}

absl::Status UseTypedField(Proto& proto) {
  ABSL_ASSIGN_OR_RETURN(const Tensor tensor, Tensor::FromProto(proto));
  const ElementType type = tensor.type();
  if (type == Proto::STRING) return absl::OkStatus();
  ClearPayload(proto);
  WithNumbers(proto, TypedField(type), [&]<typename Field>(const Field& field) {
    Widen(tensor.bytes(), type, const_cast<Field&>(field));
  });
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Tensor::FromProto(const Proto& proto) {
  if (proto.data_location() == Proto::EXTERNAL) {
    return Invalid("the tensor's data lies in another file");
  }
  ABSL_RETURN_IF_ERROR(CheckPayloadSize(proto));
  const ElementType type = proto.data_type();
  if (type == Proto::STRING) {
    return FromStrings(DimsOf(proto), {proto.string_data().begin(), proto.string_data().end()});
  }
  if (!proto.raw_data().empty()) return FromBytes(type, DimsOf(proto), proto.raw_data());
  const size_t width = EntryWidth(type);
  return FromBytes(type, DimsOf(proto), WithNumbers(proto, TypedField(type), [&](auto& entries) {
                     std::string raw(entries.size() * width, '\0');
                     for (int i = 0; i < entries.size(); ++i) {
                       std::memcpy(&raw[i * width], &entries[i], width);
                     }
                     return raw;
                   }));
}

Proto Tensor::ToProto(std::string_view name) const {
  Proto proto;
  if (!name.empty()) proto.set_name(std::string(name));
  proto.set_data_type(type_);
  proto.mutable_dims()->Assign(dims_.begin(), dims_.end());
  if (type_ == Proto::STRING) {
    proto.mutable_string_data()->Assign(strings_->begin(), strings_->end());
  } else {
    proto.set_raw_data(std::string(bytes()));
  }
  return proto;
}

}  // namespace onnxedit
