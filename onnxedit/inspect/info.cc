#include "onnxedit/info.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/constants.h"
#include "onnxedit/shape/value_shape.h"
#include "onnxedit/tensor/number.h"
#include "onnxedit/tensor/payload.h"

namespace onnxedit {
namespace {

constexpr int kShownElements = 16;

template <typename List, typename Format>
std::string FormatList(const List& list, Format format) {
  std::string text = "[";
  for (int i = 0; i < std::min(list.size(), kShownElements); ++i)
    absl::StrAppend(&text, i > 0 ? ", " : "", format(list[i]));
  return text + (list.size() > kShownElements ? ", ...]" : "]");
}

}  // namespace

std::string QualifiedOp(const Node& node) {
  return node.is_standard() ? node.op_type()
                            : absl::StrCat(node.proto().domain(), ".", node.op_type());
}

ModelInfo Summarize(const Model& model) {
  ModelInfo info;
  absl::flat_hash_map<std::string, int64_t> ops;
  for (const Node* node : model.nodes()) {
    ++info.nodes;
    ++ops[QualifiedOp(*node)];
  }
  info.ops.assign(ops.begin(), ops.end());
  std::ranges::sort(info.ops, {}, [](const auto& op) {
    return std::pair<int64_t, std::string_view>(-op.second, op.first);
  });
  for (const Value* constant : ListConstants(model)) {
    const onnx::SparseTensorProto* sparse = constant->sparse_initializer();
    const TensorHeader header =
        sparse ? TensorHeader{sparse->values().data_type(), DimsOf(sparse->values())}
               : model.HeaderOf(*constant);
    ++info.constants;
    if (__builtin_add_overflow(info.parameters, ElementCount(header.dims).value_or(0),
                               &info.parameters))
      break;
    info.weight_bytes += RawSize(header.type, header.dims).value_or(0);
  }
  return info;
}

absl::StatusOr<TensorStats> ComputeStats(const Model& model, const Value& constant) {
  TensorStats stats;
  ABSL_RETURN_IF_ERROR(model.ReadInPieces(constant, 1 << 15, [&](const Tensor& piece) {
    stats.Add(piece);
    return true;
  }));
  return stats;
}

std::string FormatAttribute(const Model& model, const onnx::AttributeProto& attribute) {
  using Attribute = onnx::AttributeProto;
  if (attribute.has_ref_attr_name()) return "@" + Escape(attribute.ref_attr_name());
  const auto real = [](float value) { return FormatNumber(onnx::TensorProto::FLOAT, value); };
  const auto whole = [](int64_t value) { return absl::StrCat(value); };
  const auto text = [](const std::string& value) {
    return Quote(value.substr(0, 200)) + (value.size() > 200 ? "..." : "");
  };
  const auto graph = [](const onnx::GraphProto& body) {
    return absl::StrCat("<graph of ", Count(body.node_size(), "node"), ">");
  };
  const auto tensor = [&](const onnx::TensorProto& stored) {
    std::string type = FormatTensorType(stored.data_type(), DimsOf(stored));
    if (ElementCount(DimsOf(stored)) > kShownElements) return type;
    const absl::StatusOr<Tensor> values = model.Read(stored);
    return values.ok() ? absl::StrCat(type, " ", values->ToString()) : type;
  };
  switch (attribute.type()) {
    case Attribute::FLOAT:
      return real(attribute.f());
    case Attribute::INT:
      return whole(attribute.i());
    case Attribute::STRING:
      return text(attribute.s());
    case Attribute::TENSOR:
      return tensor(attribute.t());
    case Attribute::GRAPH:
      return graph(attribute.g());
    case Attribute::TYPE_PROTO:
      return FormatType(attribute.tp());
    case Attribute::FLOATS:
      return FormatList(attribute.floats(), real);
    case Attribute::INTS:
      return FormatList(attribute.ints(), whole);
    case Attribute::STRINGS:
      return FormatList(attribute.strings(), text);
    case Attribute::TENSORS:
      return FormatList(attribute.tensors(), tensor);
    case Attribute::GRAPHS:
      return FormatList(attribute.graphs(), graph);
    case Attribute::TYPE_PROTOS:
      return FormatList(attribute.type_protos(), FormatType);
    default:
      return absl::StrCat("<", Attribute::AttributeType_Name(attribute.type()), ">");
  }
}

}  // namespace onnxedit
