#include "onnxedit/io/splice.h"

#include <array>
#include <utility>

#include "onnxedit/base/errors.h"
#include "onnxedit/base/wire.h"

namespace onnxedit {
namespace {

using Proto = onnx::TensorProto;

// The messages that can lead to a tensor, or to many other messages.
enum class Kind : uint8_t {
  kModel,
  kTraining,
  kFunction,
  kGraph,
  kNode,
  kAttribute,
  kSparse,
  kTensor,
  // These lead to none, and are entered only to count.
  kValueInfo,
  kType,
  kTensorType,
  kShape,
  kContainer
};

struct Edge {
  Kind from;
  int field;
  Kind to;
  bool repeated = true;
  bool movable = true;
};

constexpr auto kEdges = std::to_array<Edge>({
    {Kind::kGraph, onnx::GraphProto::kNodeFieldNumber, Kind::kNode},
    {Kind::kGraph, onnx::GraphProto::kInitializerFieldNumber, Kind::kTensor},
    {Kind::kGraph, onnx::GraphProto::kSparseInitializerFieldNumber, Kind::kSparse, true, false},
    {Kind::kNode, onnx::NodeProto::kAttributeFieldNumber, Kind::kAttribute},
    {Kind::kAttribute, onnx::AttributeProto::kTFieldNumber, Kind::kTensor, false},
    {Kind::kAttribute, onnx::AttributeProto::kGFieldNumber, Kind::kGraph, false},
    {Kind::kAttribute, onnx::AttributeProto::kTensorsFieldNumber, Kind::kTensor},
    {Kind::kAttribute, onnx::AttributeProto::kGraphsFieldNumber, Kind::kGraph},
    {Kind::kAttribute, onnx::AttributeProto::kSparseTensorFieldNumber, Kind::kSparse, false, false},
    {Kind::kAttribute, onnx::AttributeProto::kSparseTensorsFieldNumber, Kind::kSparse, true, false},
    {Kind::kSparse, onnx::SparseTensorProto::kValuesFieldNumber, Kind::kTensor, false},
    {Kind::kSparse, onnx::SparseTensorProto::kIndicesFieldNumber, Kind::kTensor, false},
    {Kind::kModel, onnx::ModelProto::kGraphFieldNumber, Kind::kGraph, false},
    {Kind::kModel, onnx::ModelProto::kFunctionsFieldNumber, Kind::kFunction},
    {Kind::kModel, onnx::ModelProto::kTrainingInfoFieldNumber, Kind::kTraining, true, false},
    {Kind::kTraining, onnx::TrainingInfoProto::kInitializationFieldNumber, Kind::kGraph, false},
    {Kind::kTraining, onnx::TrainingInfoProto::kAlgorithmFieldNumber, Kind::kGraph, false},
    {Kind::kFunction, onnx::FunctionProto::kNodeFieldNumber, Kind::kNode},
    {Kind::kFunction, onnx::FunctionProto::kAttributeProtoFieldNumber, Kind::kAttribute, true,
     false},
    {Kind::kGraph, onnx::GraphProto::kInputFieldNumber, Kind::kValueInfo},
    {Kind::kGraph, onnx::GraphProto::kOutputFieldNumber, Kind::kValueInfo},
    {Kind::kGraph, onnx::GraphProto::kValueInfoFieldNumber, Kind::kValueInfo},
    {Kind::kFunction, onnx::FunctionProto::kValueInfoFieldNumber, Kind::kValueInfo},
    {Kind::kValueInfo, onnx::ValueInfoProto::kTypeFieldNumber, Kind::kType},
    {Kind::kAttribute, onnx::AttributeProto::kTpFieldNumber, Kind::kType},
    {Kind::kType, onnx::TypeProto::kTensorTypeFieldNumber, Kind::kTensorType},
    {Kind::kType, onnx::TypeProto::kSparseTensorTypeFieldNumber, Kind::kTensorType},
    {Kind::kType, onnx::TypeProto::kSequenceTypeFieldNumber, Kind::kContainer},
    {Kind::kType, onnx::TypeProto::kOptionalTypeFieldNumber, Kind::kContainer},
    {Kind::kContainer, onnx::TypeProto::Sequence::kElemTypeFieldNumber, Kind::kType},
    {Kind::kTensorType, onnx::TypeProto::Tensor::kShapeFieldNumber, Kind::kShape},
});

constexpr int kDeepestMessage = 100;  // Protobuf's own limit.

const Edge* EdgeOf(Kind kind, const WireField& field) {
  if (field.type != WireField::kDelimited) return nullptr;
  for (const Edge& edge : kEdges) {
    if (edge.from == kind && edge.field == field.number) return &edge;
  }
  return nullptr;
}

absl::Status TooLarge() {
  return absl::ResourceExhaustedError("its graph alone passes protobuf's limit of 2 GiB");
}

bool IsPayloadField(int number) {
  switch (number) {
    case Proto::kRawDataFieldNumber:
    case Proto::kFloatDataFieldNumber:
    case Proto::kDoubleDataFieldNumber:
    case Proto::kInt32DataFieldNumber:
    case Proto::kInt64DataFieldNumber:
    case Proto::kUint64DataFieldNumber:
      return true;
    default:
      return false;
  }
}

// Finds that a graph is past a limit without taking the memory that parsing it would.
class Census {
 public:
  explicit Census(const Blob& source) : reader_(source) {}

  absl::Status Take(Kind kind, const WireField& message, int depth) {
    constexpr int64_t kMostNodes = 5'000'000;
    constexpr int64_t kMostParts = 50'000'000;
    for (uint64_t at = message.value; at < message.end;) {
      ABSL_ASSIGN_OR_RETURN(const WireField field, reader_.FieldAt(at, message.end));
      at = field.end;
      const Edge* edge = depth < kDeepestMessage ? EdgeOf(kind, field) : nullptr;
      const bool is_left =
          kind == Kind::kTensor && IsPayloadField(field.number) && field.size() >= kLargePayload;
      bytes_ += (edge || is_left ? field.value : field.end) - field.begin;
      if (bytes_ > kLargestMessage) return TooLarge();
      if (edge && edge->to == Kind::kNode && ++nodes_ > kMostNodes)
        return absl::ResourceExhaustedError("it has more nodes than the limit of 5 million");
      if (field.type == WireField::kDelimited && ++parts_ > kMostParts)
        return absl::ResourceExhaustedError(
            "its graph has more names and parts than the limit of 50 million");
      if (edge) ABSL_RETURN_IF_ERROR(Take(edge->to, field, depth + 1));
    }
    return absl::OkStatus();
  }

 private:
  WireReader reader_;
  uint64_t bytes_ = 0;
  int64_t nodes_ = 0;
  int64_t parts_ = 0;
};

// Copies a message field by field, and lets a subclass rewrite the tensors in it.
class Splicer {
 public:
  explicit Splicer(Blob source) : reader_(std::move(source)) {}
  Splicer(const Splicer&) = delete;
  Splicer& operator=(const Splicer&) = delete;
  virtual ~Splicer() = default;

  absl::StatusOr<Rope> Run() {
    ABSL_RETURN_IF_ERROR(Message(Kind::kModel, {.end = reader_.source().size()}, true, 0));
    return std::move(out_);
  }

 protected:
  virtual absl::StatusOr<bool> Enters(const Edge& edge, const WireField& field,
                                      const WireField& parent) = 0;
  virtual absl::Status RewriteTensor(const WireField& tensor, bool movable) = 0;

  // Called before the output grows to that size.
  virtual absl::Status Admit(uint64_t size) {
    return size > kLargestMessage ? TooLarge() : absl::OkStatus();
  }

  absl::Status Copy(uint64_t begin, uint64_t end) {
    ABSL_RETURN_IF_ERROR(Admit(out_.bytes.size() + (end - begin)));
    return reader_.Append(begin, end, out_.bytes);
  }

  template <typename Visit>
  absl::Status ForEachField(const WireField& message, Visit visit) {
    for (uint64_t at = message.value; at < message.end;) {
      ABSL_ASSIGN_OR_RETURN(const WireField field, reader_.FieldAt(at, message.end));
      ABSL_RETURN_IF_ERROR(visit(field));
      at = field.end;
    }
    return absl::OkStatus();
  }

  WireReader reader_;
  Rope out_;

 private:
  absl::Status Message(Kind kind, const WireField& message, bool movable, int depth) {
    if (depth > kDeepestMessage) {
      return absl::ResourceExhaustedError("its subgraphs nest deeper than protobuf can read");
    }
    if (kind == Kind::kTensor) return RewriteTensor(message, movable);
    return ForEachField(message, [&](const WireField& field) -> absl::Status {
      const Edge* edge = EdgeOf(kind, field);
      ABSL_ASSIGN_OR_RETURN(const bool enter, edge && edge->to <= Kind::kTensor
                                                  ? Enters(*edge, field, message)
                                                  : false);
      if (!enter) return Copy(field.begin, field.end);
      const size_t start = out_.bytes.size();
      const size_t first_insert = out_.inserts.size();
      const uint64_t size_before = out_.size();
      ABSL_RETURN_IF_ERROR(Message(edge->to, field, movable && edge->movable, depth + 1));
      const std::string header = FieldHeader(field.number, out_.size() - size_before);
      out_.bytes.insert(start, header);
      for (size_t i = first_insert; i < out_.inserts.size(); ++i) {
        out_.inserts[i].position += header.size();
      }
      return absl::OkStatus();
    });
  }
};

class PayloadRemover : public Splicer {
 public:
  PayloadRemover(Blob source, WeightStore& weights)
      : Splicer(std::move(source)), weights_(weights) {}

 private:
  absl::Status Admit(uint64_t size) override {
    // No smaller graph can pass a limit.
    constexpr uint64_t kSmallGraph = 8 << 20;
    if (size > kSmallGraph && !std::exchange(counted_, true))
      ABSL_RETURN_IF_ERROR(
          Census(reader_.source()).Take(Kind::kModel, {.end = reader_.source().size()}, 0));
    return Splicer::Admit(size);
  }

  absl::StatusOr<bool> Enters(const Edge& edge, const WireField& field,
                              const WireField& parent) override {
    if (field.size() < kLargePayload || edge.to == Kind::kSparse) return false;
    if (edge.repeated || edge.to != Kind::kTensor) return true;
    // A singular field that occurs twice is merged, which is for protobuf to do.
    int occurrences = 0;
    ABSL_RETURN_IF_ERROR(ForEachField(parent, [&](const WireField& sibling) {
      occurrences += sibling.number == field.number ? 1 : 0;
      return absl::OkStatus();
    }));
    return occurrences == 1;
  }

  // Only a payload in one piece is taken out; anything stranger is left to protobuf.
  absl::Status RewriteTensor(const WireField& tensor, bool /*movable*/) override {
    Payload payload;
    WireField data;
    bool plain = true;
    ABSL_RETURN_IF_ERROR(ForEachField(tensor, [&](const WireField& field) {
      if (IsPayloadField(field.number)) {
        plain &= data.number == 0 && field.type == WireField::kDelimited;
        data = field;
      } else if (field.number == Proto::kDataLocationFieldNumber) {
        plain &= field.type == WireField::kVarint && field.varint == Proto::DEFAULT;
        payload.spelled_default_location = true;
      }
      plain &= field.number != Proto::kExternalDataFieldNumber &&
               field.number != Proto::kStringDataFieldNumber;
      return absl::OkStatus();
    }));
    plain &= data.number != Proto::kFloatDataFieldNumber || data.size() % sizeof(float) == 0;
    plain &= data.number != Proto::kDoubleDataFieldNumber || data.size() % sizeof(double) == 0;
    if (!plain || data.size() < kLargePayload) return Copy(tensor.value, tensor.end);
    ABSL_RETURN_IF_ERROR(Copy(tensor.value, data.begin));
    ABSL_RETURN_IF_ERROR(Copy(data.end, tensor.end));
    payload.field = data.number;
    payload.blob = reader_.source().Slice(data.value, data.size());
    out_.bytes += weights_.Add(std::move(payload)).SerializeAsString();
    return absl::OkStatus();
  }

  WeightStore& weights_;
  bool counted_ = false;
};

class PayloadPlacer : public Splicer {
 public:
  PayloadPlacer(Blob source, PlaceTensor place) : Splicer(std::move(source)), place_(place) {}

 private:
  absl::StatusOr<bool> Enters(const Edge& /*edge*/, const WireField& /*field*/,
                              const WireField& /*parent*/) override {
    return true;
  }

  absl::Status RewriteTensor(const WireField& field, bool movable) override {
    const std::string_view bytes = reader_.source().view().substr(field.value, field.size());
    if (!tensor_.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
      return absl::InternalError("a tensor does not parse back");
    }
    ABSL_ASSIGN_OR_RETURN(std::optional<Embedded> embedded, place_(tensor_, movable));
    const std::string header = tensor_.SerializeAsString();
    uint64_t split = header.size();
    // Protobuf writes fields in the order of their numbers.
    WireReader fields(Blob(header, nullptr));
    for (uint64_t at = 0; embedded && at < split;) {
      ABSL_ASSIGN_OR_RETURN(const WireField next, fields.FieldAt(at, header.size()));
      if (next.number > embedded->field) split = at;
      at = next.end;
    }
    out_.bytes.append(header, 0, split);
    if (embedded) {
      out_.bytes += FieldHeader(embedded->field, embedded->blob.size());
      out_.inserted_size += embedded->blob.size();
      out_.inserts.push_back({out_.bytes.size(), std::move(embedded->blob)});
    }
    out_.bytes.append(header, split);
    return absl::OkStatus();
  }

  PlaceTensor place_;
  Proto tensor_;
};

}  // namespace

absl::Status Rope::WriteTo(OutputFile& file) const {
  const std::string_view all = bytes;
  size_t at = 0;
  for (const Insert& insert : inserts) {
    ABSL_RETURN_IF_ERROR(file.Write(all.substr(at, insert.position - at)));
    ABSL_RETURN_IF_ERROR(insert.blob.WriteTo(file));
    at = insert.position;
  }
  return file.Write(all.substr(at));
}

absl::StatusOr<std::string> Rope::Flatten() const {
  std::string flat;
  flat.reserve(size());
  size_t at = 0;
  for (const Insert& insert : inserts) {
    flat.append(bytes, at, insert.position - at).append(insert.blob.size(), '\0');
    ABSL_RETURN_IF_ERROR(insert.blob.CopyTo(flat.data() + flat.size() - insert.blob.size()));
    at = insert.position;
  }
  flat.append(bytes, at);
  return flat;
}

absl::StatusOr<onnx::ModelProto> ParseLazily(const Blob& source, WeightStore& weights) {
  ABSL_ASSIGN_OR_RETURN(const Rope light, PayloadRemover(source, weights).Run());
  onnx::ModelProto proto;
  if (!proto.ParseFromString(light.bytes)) {
    return absl::DataLossError("protobuf cannot parse it, or it nests too deep");
  }
  return proto;
}

absl::StatusOr<Rope> Serialize(const onnx::ModelProto& structure, PlaceTensor place) {
  const size_t size = structure.ByteSizeLong();
  if (size > kLargestMessage) return TooLarge();
  std::string bytes(size, '\0');
  std::ignore = structure.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(bytes.data()));
  return PayloadPlacer(Blob(std::move(bytes)), place).Run();
}

}  // namespace onnxedit
