#include "onnxedit/runtime/proto_files.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "onnx/onnx-data.pb.h"
#include "onnxedit/base/blob.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/base/wire.h"
#include "onnxedit/runtime/parts.h"

namespace onnxedit {
namespace {

absl::Status AddParts(const onnx::TensorProto& proto, const std::string& name,
                      NamedTensors& values) {
  ABSL_ASSIGN_OR_RETURN(Tensor tensor, Tensor::FromProto(proto));
  values.emplace_back(name, std::move(tensor));
  return absl::OkStatus();
}

// As the runtime gives a map: its keys in order, and one number for each.
absl::Status AddParts(const onnx::MapProto& proto, const std::string& name, NamedTensors& values) {
  const bool has_strings = proto.key_type() == onnx::TensorProto::STRING;
  const int count = has_strings ? proto.string_keys_size() : proto.keys_size();
  if (proto.values().tensor_values_size() != count) return Invalid("a map lacks values");
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](int a, int b) {
    return has_strings ? proto.string_keys(a) < proto.string_keys(b)
                       : proto.keys(a) < proto.keys(b);
  });
  onnx::TensorProto keys;
  keys.set_data_type(has_strings ? onnx::TensorProto::STRING : onnx::TensorProto::INT64);
  keys.add_dims(count);
  std::vector<Number> numbers;
  ElementType type = onnx::TensorProto::FLOAT;
  for (const int i : order) {
    has_strings ? keys.add_string_data(proto.string_keys(i)) : keys.add_int64_data(proto.keys(i));
    ABSL_ASSIGN_OR_RETURN(const Tensor value, Tensor::FromProto(proto.values().tensor_values(i)));
    if (value.size() != 1 || BitsOf(value.type()) == 0)
      return Invalid("the values of a map must be single numbers");
    numbers.push_back(value.At(0));
    type = value.type();
  }
  ABSL_RETURN_IF_ERROR(AddParts(keys, absl::StrCat(name, kMapKeys), values));
  ABSL_ASSIGN_OR_RETURN(Tensor tensor, Tensor::FromNumbers(type, {count}, numbers));
  values.emplace_back(absl::StrCat(name, kMapValues), std::move(tensor));
  return absl::OkStatus();
}

absl::Status AddParts(const onnx::SequenceProto& proto, const std::string& name,
                      NamedTensors& values) {
  size_t count = 0;
  const auto add_all = [&](const auto& elements) -> absl::Status {
    for (const auto& element : elements)
      ABSL_RETURN_IF_ERROR(AddParts(element, ElementName(name, count++), values));
    return absl::OkStatus();
  };
  ABSL_RETURN_IF_ERROR(add_all(proto.tensor_values()));
  ABSL_RETURN_IF_ERROR(add_all(proto.map_values()));
  if (proto.sparse_tensor_values_size() + proto.sequence_values_size() +
          proto.optional_values_size() >
      0)
    return Invalid("only sequences of tensors or of maps can be read");
  if (count == 0) values.emplace_back(absl::StrCat(name, kEmptySequence), Tensor());
  return absl::OkStatus();
}

absl::Status AddParts(const onnx::OptionalProto& proto, const std::string& name,
                      NamedTensors& values) {
  if (proto.has_tensor_value()) return AddParts(proto.tensor_value(), name, values);
  if (proto.has_sequence_value()) return AddParts(proto.sequence_value(), name, values);
  if (proto.has_sparse_tensor_value() || proto.has_map_value() || proto.has_optional_value())
    return Invalid("only optionals of tensors or of sequences can be read");
  values.emplace_back(absl::StrCat(name, kEmptyOptional), Tensor());
  return absl::OkStatus();
}

template <typename Message>
absl::Status ReadContainer(const Sample::File& file, NamedTensors& values) {
  ABSL_ASSIGN_OR_RETURN(const Blob blob, OpenBlob(file.path));
  ABSL_ASSIGN_OR_RETURN(const Blob bytes, blob.Load());
  Message proto;
  // A TensorProto parses too, but leaves fields that these messages do not have.
  const bool parsed = bytes.size() <= std::numeric_limits<int>::max() &&
                      proto.ParseFromArray(bytes.view().data(), static_cast<int>(bytes.size())) &&
                      proto.unknown_fields().empty();
  return WithContext("cannot read " + Quote(file.path.native()),
                     parsed ? AddParts(proto, file.value, values)
                            : Invalid("it is not a serialised ", proto.GetTypeName(), ", which ",
                                      Quote(file.value), " needs"));
}

}  // namespace

std::string NameInProtoFile(const std::filesystem::path& path) {
  constexpr uint64_t kLongestName = 1 << 16;
  const absl::StatusOr<Blob> file = OpenBlob(path);
  if (!file.ok()) return "";
  WireReader reader(*file);
  std::string name;
  // A tensor's name is field 8, which the containers lack. Theirs is field 1.
  for (uint64_t at = 0; at < file->size();) {
    const absl::StatusOr<WireField> field = reader.FieldAt(at, file->size());
    if (!field.ok()) return "";
    at = field->end;
    if (field->type != WireField::kDelimited || field->size() > kLongestName ||
        (field->number != onnx::TensorProto::kNameFieldNumber &&
         field->number != onnx::SequenceProto::kNameFieldNumber))
      continue;
    name.clear();
    if (!reader.Append(field->value, field->end, name).ok()) return "";
  }
  return name;
}

absl::Status ReadProtoFile(const Sample::File& file, NamedTensors& values) {
  switch (file.kind) {
    case onnx::TypeProto::kSequenceType:
      return ReadContainer<onnx::SequenceProto>(file, values);
    case onnx::TypeProto::kOptionalType:
      return ReadContainer<onnx::OptionalProto>(file, values);
    case onnx::TypeProto::kMapType:
      return ReadContainer<onnx::MapProto>(file, values);
    default:
      ABSL_ASSIGN_OR_RETURN(Tensor tensor, ReadTensorFile(file.path));
      values.emplace_back(file.value, std::move(tensor));
      return absl::OkStatus();
  }
}

}  // namespace onnxedit
