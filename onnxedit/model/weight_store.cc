#include "onnxedit/model/weight_store.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <random>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/numbers.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/wire.h"
#include "onnxedit/tensor/payload.h"

namespace onnxedit {
namespace {

using Proto = onnx::TensorProto;
using Visit = absl::FunctionRef<void(Proto&)>;

constexpr uint64_t kMostBytesInMemory = 32 << 20;
constexpr uint64_t kSmallestSpill = 64 << 10;

uint64_t NewKey() {
  // 14 hex digits, which a std::string holds without allocating.
  static std::atomic<uint64_t> next = [] {
    std::random_device random;
    return ((uint64_t{random()} << 32) | random()) >> 9;
  }();
  return next++;
}

uint64_t KeyOf(const Proto& proto) {
  if (proto.data_location() != Proto::EXTERNAL || proto.external_data_size() != 1) return 0;
  const std::string_view location = proto.external_data(0).value();
  uint64_t key = 0;
  return location.starts_with('#') && absl::SimpleHexAtoi(location.substr(1), &key) ? key : 0;
}

// The payloads of one thread share a scratch file, which closes when the last of them goes. A
// forked child goes on reading its parent's, but appends to one of its own.
absl::StatusOr<Blob> Spill(std::string_view bytes) {
  thread_local std::weak_ptr<InputFile> current;
  thread_local pid_t creator = 0;
  std::shared_ptr<InputFile> scratch = current.lock();
  if (!scratch || creator != getpid()) {
    ABSL_ASSIGN_OR_RETURN(scratch, InputFile::CreateScratch());
    current = scratch;
    creator = getpid();
  }
  ABSL_ASSIGN_OR_RETURN(const uint64_t offset, scratch->Append(bytes));
  return Blob(FileRange{scratch, offset, bytes.size()});
}

void SwapPayloads(Proto& a, Proto& b) {
  if (a.has_raw_data() || b.has_raw_data()) a.mutable_raw_data()->swap(*b.mutable_raw_data());
  a.mutable_float_data()->Swap(b.mutable_float_data());
  a.mutable_double_data()->Swap(b.mutable_double_data());
}

template <typename T>
std::string_view BytesOf(const google::protobuf::RepeatedField<T>& field) {
  return {reinterpret_cast<const char*>(field.data()), field.size() * sizeof(T)};
}

absl::StatusOr<uint64_t> CountVarints(const Blob& blob) {
  constexpr uint64_t kStep = 1 << 17;
  uint64_t count = 0;
  for (uint64_t at = 0; at < blob.size(); at += kStep) {
    ABSL_ASSIGN_OR_RETURN(const Blob part,
                          blob.Slice(at, std::min(kStep, blob.size() - at)).Load());
    count += std::ranges::count_if(part.view(), [](char byte) { return (byte & 0x80) == 0; });
  }
  return count;
}

void VisitGraph(onnx::GraphProto& graph, Visit visit);

void VisitSparse(onnx::SparseTensorProto& sparse, Visit visit) {
  if (sparse.has_values()) visit(*sparse.mutable_values());
  if (sparse.has_indices()) visit(*sparse.mutable_indices());
}

void VisitAttribute(onnx::AttributeProto& attribute, Visit visit) {
  if (attribute.has_t()) visit(*attribute.mutable_t());
  if (attribute.has_g()) VisitGraph(*attribute.mutable_g(), visit);
  if (attribute.has_sparse_tensor()) VisitSparse(*attribute.mutable_sparse_tensor(), visit);
  for (auto& tensor : *attribute.mutable_tensors()) visit(tensor);
  for (auto& graph : *attribute.mutable_graphs()) VisitGraph(graph, visit);
  for (auto& sparse : *attribute.mutable_sparse_tensors()) VisitSparse(sparse, visit);
}

void VisitGraph(onnx::GraphProto& graph, Visit visit) {
  for (auto& node : *graph.mutable_node()) ForEachTensor(node, visit);
  for (auto& tensor : *graph.mutable_initializer()) visit(tensor);
  for (auto& sparse : *graph.mutable_sparse_initializer()) VisitSparse(sparse, visit);
}

}  // namespace

void ForEachTensor(onnx::NodeProto& node, Visit visit) {
  for (auto& attribute : *node.mutable_attribute()) VisitAttribute(attribute, visit);
}

void ForEachTensor(onnx::ModelProto& model, Visit visit) {
  if (model.has_graph()) VisitGraph(*model.mutable_graph(), visit);
  for (auto& training : *model.mutable_training_info()) {
    if (training.has_initialization()) VisitGraph(*training.mutable_initialization(), visit);
    if (training.has_algorithm()) VisitGraph(*training.mutable_algorithm(), visit);
  }
  for (auto& function : *model.mutable_functions()) {
    for (auto& node : *function.mutable_node()) ForEachTensor(node, visit);
    for (auto& attribute : *function.mutable_attribute_proto()) VisitAttribute(attribute, visit);
  }
}

void RestoreHeader(const Payload& payload, Proto& proto) {
  proto.clear_external_data();
  proto.clear_data_location();
  if (payload.spelled_default_location) proto.set_data_location(Proto::DEFAULT);
}

Proto WeightStore::Add(Payload payload) {
  const uint64_t key = NewKey();
  payloads_[key] = std::make_shared<const Payload>(std::move(payload));
  Proto reference;
  reference.set_data_location(Proto::EXTERNAL);
  onnx::StringStringEntryProto& location = *reference.add_external_data();
  location.set_key("location");
  location.set_value(absl::StrCat("#", absl::Hex(key)));
  return reference;
}

absl::Status WeightStore::Put(const Tensor& tensor, Proto& proto) {
  if (tensor.type() != Proto::STRING)
    return Put(tensor.type(), tensor.dims(), tensor.blob(), proto);
  proto.clear_dims();
  proto.MergeFrom(tensor.ToProto());
  return absl::OkStatus();
}

absl::Status WeightStore::Put(ElementType type, const Dims& dims, const Blob& bytes, Proto& proto) {
  proto.set_data_type(type);
  proto.mutable_dims()->Assign(dims.begin(), dims.end());
  if (bytes.size() < kLargePayload) {
    ABSL_ASSIGN_OR_RETURN(const Blob loaded, bytes.Load());
    proto.set_raw_data(std::string(loaded.view()));
    return absl::OkStatus();
  }
  Payload payload;
  payload.is_new = true;
  payload.blob = bytes;
  const uint64_t size = payload.blob.size();
  if (payload.blob.in_file()) {
    payload.blob = Blob(payload.blob.range());
  } else if (!bytes.in_memory()) {
    // Computed when it is read.
  } else if (size >= kSmallestSpill && bytes_in_memory_ + size > kMostBytesInMemory) {
    ABSL_ASSIGN_OR_RETURN(payload.blob, Spill(bytes.view()));
  } else {
    bytes_in_memory_ += size;
  }
  proto.MergeFrom(Add(std::move(payload)));
  return absl::OkStatus();
}

void WeightStore::Adopt(Proto& proto) {
  const uint64_t size = proto.raw_data().size() + BytesOf(proto.float_data()).size() +
                        BytesOf(proto.double_data()).size();
  // Tensors with a stray second payload stay as they are, for Check to report.
  if (size < kLargePayload || RawSize(proto) != size || proto.external_data_size() > 0 ||
      !CheckPayloadSize(proto).ok() || (proto.has_raw_data() && proto.raw_data().empty())) {
    return;
  }
  Payload payload;
  payload.spelled_default_location = proto.has_data_location();
  payload.adopted = std::make_shared<Proto>();
  const Proto& holder = *payload.adopted;
  SwapPayloads(proto, *payload.adopted);
  proto.clear_raw_data();
  std::string_view bytes = holder.raw_data();
  if (bytes.empty()) {
    payload.field = TypedField(proto.data_type());
    bytes =
        holder.float_data().empty() ? BytesOf(holder.double_data()) : BytesOf(holder.float_data());
  }
  payload.blob = Blob(bytes, payload.adopted);
  proto.MergeFrom(Add(std::move(payload)));
}

void WeightStore::Include(const WeightStore& other) {
  payloads_.insert(other.payloads_.begin(), other.payloads_.end());
}

const Payload* WeightStore::Find(const Proto& proto) const {
  const auto found = payloads_.find(KeyOf(proto));
  return found == payloads_.end() ? nullptr : found->second.get();
}

absl::StatusOr<Tensor> WeightStore::Read(const Proto& proto) const {
  const Payload* payload = Find(proto);
  if (payload == nullptr) return Tensor::FromProto(proto);
  if (HasRawLayout(payload->field)) {
    ABSL_RETURN_IF_ERROR(CheckSize(proto));
    return Tensor::FromBlob(proto.data_type(), DimsOf(proto), payload->blob);
  }
  Proto whole = proto;
  ABSL_RETURN_IF_ERROR(Inline(whole));
  return Tensor::FromProto(whole);
}

absl::StatusOr<Blob> WeightStore::RawBytes(const Proto& proto) const {
  if (const Payload* payload = Find(proto); payload && HasRawLayout(payload->field)) {
    ABSL_RETURN_IF_ERROR(payload->fault);
    return payload->blob;
  }
  ABSL_ASSIGN_OR_RETURN(const Tensor tensor, Read(proto));
  return tensor.blob();
}

absl::Status WeightStore::CheckSize(const Proto& proto) const {
  const Payload* payload = Find(proto);
  if (payload == nullptr) return CheckPayloadSize(proto);
  ABSL_RETURN_IF_ERROR(payload->fault);
  uint64_t count = payload->blob.size();
  if (payload->field == Proto::kFloatDataFieldNumber) count /= sizeof(float);
  if (payload->field == Proto::kDoubleDataFieldNumber) count /= sizeof(double);
  if (!HasRawLayout(payload->field)) {
    ABSL_ASSIGN_OR_RETURN(count, CountVarints(payload->blob));
  }
  return CheckPayloadSize(proto, payload->field, count);
}

absl::Status WeightStore::Inline(Proto& proto) const {
  const Payload* payload = Find(proto);
  if (payload == nullptr) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(payload->fault);
  RestoreHeader(*payload, proto);
  const bool raw = payload->field == Proto::kRawDataFieldNumber;
  std::string bytes = raw ? "" : FieldHeader(payload->field, payload->blob.size());
  const size_t start = bytes.size();
  bytes.resize(start + payload->blob.size());
  ABSL_RETURN_IF_ERROR(payload->blob.CopyTo(bytes.data() + start));
  if (raw) {
    proto.set_raw_data(std::move(bytes));
  } else if (!proto.MergeFromString(bytes)) {
    return Invalid("the tensor's data is damaged");
  }
  return absl::OkStatus();
}

absl::Status WeightStore::Release(onnx::ModelProto& model) && {
  absl::flat_hash_map<uint64_t, int> references;
  ForEachTensor(model, [&](Proto& proto) { ++references[KeyOf(proto)]; });
  absl::Status status;
  ForEachTensor(model, [&](Proto& proto) {
    const auto found = payloads_.find(KeyOf(proto));
    if (found == payloads_.end()) return;
    const Payload& payload = *found->second;
    // The holder's two owners are the payload and its blob.
    if (--references[found->first] > 0 || found->second.use_count() > 1 ||
        payload.adopted.use_count() != 2) {
      status.Update(Inline(proto));
    } else {
      RestoreHeader(payload, proto);
      SwapPayloads(proto, *payload.adopted);
    }
  });
  return status;
}

void WeightStore::Sweep(const onnx::ModelProto& model) {
  const auto in_memory = [](const auto& entry) {
    return entry.second->blob.source_file() == nullptr;
  };
  if (std::ranges::none_of(payloads_, in_memory)) return;
  absl::flat_hash_set<uint64_t> live;
  ForEachTensor(model, [&](const Proto& proto) { live.insert(KeyOf(proto)); });
  absl::erase_if(payloads_, [&](const auto& entry) {
    if (live.contains(entry.first) || !in_memory(entry)) return false;
    bytes_in_memory_ -= std::min(bytes_in_memory_, entry.second->blob.size());
    return true;
  });
}

}  // namespace onnxedit
