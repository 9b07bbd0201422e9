// Reads constants, however they are stored.
#include "onnxedit/model/constant_data.h"

#include <algorithm>

#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/model/model_state.h"
#include "onnxedit/progress.h"
#include "onnxedit/tensor/payload.h"

namespace onnxedit {
namespace {

using Proto = onnx::TensorProto;

TensorHeader HeaderOfSparse(const onnx::SparseTensorProto& sparse) {
  return {sparse.values().data_type(), {sparse.dims().begin(), sparse.dims().end()}};
}

absl::StatusOr<Tensor> Densify(const Model& model, const onnx::SparseTensorProto& sparse) {
  constexpr uint64_t kLargestDense = uint64_t{2} << 30;
  const TensorHeader header = HeaderOfSparse(sparse);
  const uint64_t size = RawSize(header.type, header.dims).value_or(kLargestDense);
  const size_t width = BitsOf(header.type) / 8;
  if (size >= kLargestDense || width == 0) {
    return Refused("a sparse ", FormatTensorType(header.type, header.dims),
                   " cannot be made dense");
  }
  ABSL_ASSIGN_OR_RETURN(const Tensor values, model.Read(sparse.values()));
  std::string bytes(size, '\0');
  if (values.size() > 0) {
    ABSL_ASSIGN_OR_RETURN(const Tensor indices, model.Read(sparse.indices()));
    const Dims axes =
        indices.dims().size() == 1 ? Dims{static_cast<int64_t>(size / width)} : header.dims;
    if (!IsInteger(indices.type()) || indices.size() != values.size() * std::ssize(axes)) {
      return Invalid("its sparse indices do not match its values");
    }
    for (int64_t i = 0, next = 0; i < values.size(); ++i) {
      int64_t at = 0;
      for (const int64_t dim : axes) {
        const Number index = indices.At(next++);
        if (index < 0 || index >= dim) return Invalid("a sparse index is out of range");
        at = (at * dim) + static_cast<int64_t>(index);
      }
      values.bytes().copy(&bytes[at * width], width, i * width);
    }
  }
  return Tensor::FromBytes(header.type, header.dims, std::move(bytes));
}

}  // namespace

TensorHeader HeaderOfAttribute(const onnx::AttributeProto& attribute) {
  const std::string& name = attribute.name();
  if (name == "value_float") return {Proto::FLOAT, {}};
  if (name == "value_floats") return {Proto::FLOAT, {attribute.floats_size()}};
  if (name == "value_int") return {Proto::INT64, {}};
  if (name == "value_ints") return {Proto::INT64, {attribute.ints_size()}};
  if (name == "value_string") return {Proto::STRING, {}};
  if (name == "value_strings") return {Proto::STRING, {attribute.strings_size()}};
  if (name == "sparse_value") return HeaderOfSparse(attribute.sparse_tensor());
  return {attribute.t().data_type(), DimsOf(attribute.t())};
}

absl::StatusOr<Tensor> ReadAttribute(const Model& model, const onnx::AttributeProto& attribute) {
  const auto list = [](const auto& field) {
    return Tensor::Of({field.size()}, std::vector(field.begin(), field.end()));
  };
  const std::string& name = attribute.name();
  if (name == "value_float") return Tensor::Scalar(attribute.f());
  if (name == "value_floats") return list(attribute.floats());
  if (name == "value_int") return Tensor::Scalar(attribute.i());
  if (name == "value_ints") return list(attribute.ints());
  if (name == "value_string") return Tensor::FromStrings({}, {attribute.s()});
  if (name == "value_strings") return list(attribute.strings());
  if (name == "sparse_value") return Densify(model, attribute.sparse_tensor());
  return model.Read(attribute.t());
}

absl::StatusOr<Blob> BytesOf(const Model& model, const Value& constant) {
  if (const onnx::TensorProto* stored = StoredTensor(constant)) {
    ABSL_RETURN_IF_ERROR(
        WithContext("tensor " + Quote(constant.name()), model.state().weights.CheckSize(*stored)));
    return model.state().weights.RawBytes(*stored);
  }
  ABSL_ASSIGN_OR_RETURN(const Tensor tensor, model.Read(constant));
  return tensor.blob();
}

const Proto* StoredTensor(const Value& value) {
  if (!value.has_data() || value.producer() == nullptr) return value.initializer();
  const onnx::AttributeProto& attribute = value.producer()->proto().attribute(0);
  return attribute.has_t() ? &attribute.t() : nullptr;
}

TensorHeader Model::HeaderOf(const Value& constant) const {
  if (const Proto* tensor = constant.initializer()) return {tensor->data_type(), DimsOf(*tensor)};
  if (const auto* sparse = constant.sparse_initializer()) return HeaderOfSparse(*sparse);
  if (!constant.has_data()) return {};
  return HeaderOfAttribute(constant.producer()->proto().attribute(0));
}

absl::StatusOr<Tensor> Model::Read(const Proto& tensor) const {
  return state_->weights.Read(tensor);
}

absl::StatusOr<Tensor> Model::Read(const Value& constant) const {
  if (!constant.has_data()) return Invalid(Quote(constant.name()), " is not a constant");
  const auto read = [&] {
    if (const Proto* tensor = constant.initializer()) return Read(*tensor);
    if (const auto* sparse = constant.sparse_initializer()) return Densify(*this, *sparse);
    return ReadAttribute(*this, constant.producer()->proto().attribute(0));
  };
  absl::StatusOr<Tensor> tensor = read();
  if (tensor.ok()) return tensor;
  return WithContext("cannot read tensor " + Quote(constant.name()), tensor.status());
}

absl::Status Model::ReadInPieces(const Value& constant, int64_t piece_size,
                                 absl::FunctionRef<bool(const Tensor&)> visit,
                                 int64_t start) const {
  const TensorHeader header = HeaderOf(constant);
  const Proto* stored = StoredTensor(constant);
  const Payload* payload = stored ? state_->weights.Find(*stored) : nullptr;
  Tensor whole;
  if (payload == nullptr || !HasRawLayout(payload->field) ||
      !state_->weights.CheckSize(*stored).ok()) {
    ABSL_ASSIGN_OR_RETURN(whole, Read(constant));
    payload = nullptr;
  }
  const int64_t count = ElementCount(header.dims).value_or(0);
  const int bits = BitsOf(header.type);
  const Blob& bytes = payload ? payload->blob : whole.blob();
  // Packed elements split only between bytes.
  const int64_t step = bits < 8 ? std::max<int64_t>(piece_size / 4 * 4, 4) : piece_size;
  for (int64_t first = start; first < count; first += step) {
    ABSL_RETURN_IF_ERROR(GoOn());
    const int64_t size = std::min(step, count - first);
    const auto strings = [&] { return whole.strings().subspan(first, size); };
    ABSL_ASSIGN_OR_RETURN(
        const Tensor piece,
        bits == 0 ? Tensor::FromStrings({size}, {strings().begin(), strings().end()})
                  : Tensor::FromBlob(header.type, {size},
                                     bytes.Slice(first * bits / 8, ((size * bits) + 7) / 8)));
    if (!visit(piece)) break;
  }
  return absl::OkStatus();
}

}  // namespace onnxedit
