#include <algorithm>
#include <cmath>
#include <limits>

#include "onnxedit/base/parallel.h"
#include "onnxedit/base/text.h"
#include "onnxedit/convert.h"
#include "onnxedit/model/attributes.h"
#include "onnxedit/model/constant_data.h"
#include "onnxedit/ops/op_facts.h"
#include "onnxedit/precision.h"
#include "onnxedit/precision/kernels.h"
#include "onnxedit/precision/stream.h"
#include "onnxedit/shape/known_opsets.h"
#include "onnxedit/shape/op_context.h"

namespace onnxedit {
namespace {

using Proto = onnx::TensorProto;

// How a node reads a matrix of weights.
enum class Reading : uint8_t { kByColumn, kByRow, kTransposed };

// On x86 processors without VNNI, ONNX Runtime adds pairs of uint8 * int8 products in 16 bits,
// which saturate. Its uint8 * uint8 kernel is exact, so the weights of products are stored with
// this added.
constexpr uint8_t kZeroPoint = 128;
// A longer sum of products could overflow the int32 that MatMulInteger gives.
constexpr int64_t kLongestSum = std::numeric_limits<int32_t>::max() / (255 * 127);

struct Weights {
  bool is_table() const { return reading == Reading::kByRow; }
  ElementType stored_type() const { return is_table() ? Proto::INT8 : Proto::UINT8; }

  const Value* original;
  Reading reading;
  std::vector<const Node*> readers = {};
  int64_t rows = 0;
  int64_t columns = 0;
  Blob bytes = {};
  absl::Status status = {};
  // The scale of channel i is smallest * step^levels[i], so that it costs the file one byte. There
  // are no levels if the weights cannot be quantised.
  float smallest = 0;
  float step = 1;
  std::vector<uint8_t> levels = {};
};

// Calls `visit(row, column, elements)` for the parts of rows in a stretch of a matrix.
template <typename Visit>
void ByRows(int64_t columns, uint64_t first, std::span<const float> elements, Visit visit) {
  while (!elements.empty()) {
    const uint64_t column = first % columns;
    const auto part = elements.first(std::min<uint64_t>(elements.size(), columns - column));
    visit(first / columns, column, part);
    first += part.size();
    elements = elements.subspan(part.size());
  }
}

void FindScales(const Model& model, Weights& weights) {
  const absl::StatusOr<Blob> bytes = BytesOf(model, *weights.original);
  if (weights.status = bytes.status(); !bytes.ok()) return;
  weights.bytes = *bytes;
  const bool by_column = weights.reading == Reading::kByColumn;
  std::vector<float> scales(by_column ? weights.columns : weights.rows);
  weights.status = StreamElements<float>(
      *bytes, 0, weights.rows * weights.columns,
      [&](uint64_t first, std::span<const float> elements) {
        ByRows(weights.columns, first, elements,
               [&](uint64_t row, uint64_t column, std::span<const float> part) {
                 by_column ? RaiseMagnitudes(part, &scales[column])
                           : void(scales[row] = std::max(scales[row], LargestMagnitude(part)));
               });
      });
  const float largest = LargestMagnitude(scales);
  if (!std::isfinite(largest) || largest < 0x1p-60F) return;
  float least = largest;
  for (const float magnitude : scales) least = magnitude > 0 ? std::min(least, magnitude) : least;
  // A wider range would make the steps coarse for all channels.
  least = std::max(least, largest * 0x1p-30F);
  weights.smallest = least / 127;
  weights.step = std::pow(largest / least, 1.0F / 254) + 1e-5F;
  // Rounded up, so that no weight passes 127.
  for (const float magnitude : scales) {
    const float level = std::log(std::max(magnitude, least) / least) / std::log(weights.step);
    weights.levels.push_back(static_cast<uint8_t>(std::ceil(level)));
  }
}

absl::StatusOr<Blob> QuantizedBytes(const Weights& weights) {
  auto factors = std::make_shared<std::vector<float>>();
  for (const float level : weights.levels)
    factors->push_back(1 / (weights.smallest * std::pow(weights.step, level)));
  Blob bytes = Converted<float, uint8_t>(
      weights.bytes,
      [factors, columns = weights.columns, by_column = weights.reading == Reading::kByColumn,
       zero_point = weights.is_table() ? uint8_t{0} : kZeroPoint](
          uint64_t first, std::span<const float> elements, uint8_t* out) {
        ByRows(columns, first, elements,
               [&](uint64_t row, uint64_t column, std::span<const float> part) {
                 by_column ? RoundToBytes(part, &(*factors)[column], zero_point, out)
                           : RoundToBytes(part, (*factors)[row], zero_point, out);
                 out += part.size();
               });
      });
  if (weights.reading != Reading::kTransposed) return bytes;
  constexpr int64_t kBand = 64;
  std::string transposed(bytes.size(), '\0');
  for (int64_t top = 0; top < weights.rows; top += kBand) {
    const int64_t height = std::min(kBand, weights.rows - top);
    ABSL_ASSIGN_OR_RETURN(const Blob band,
                          bytes.Slice(top * weights.columns, height * weights.columns).Load());
    for (int64_t column = 0; column < weights.columns; ++column) {
      for (int64_t row = 0; row < height; ++row)
        transposed[(column * weights.rows) + top + row] =
            band.view()[(row * weights.columns) + column];
    }
  }
  return Blob(std::move(transposed));
}

std::vector<Weights> FindWeights(const Model& model) {
  std::vector<Weights> all;
  absl::flat_hash_map<std::pair<const Value*, Reading>, size_t> positions;
  for (const Node* node : model.nodes()) {
    if (!IsOneOf(*node, {"Gather", "Gemm", "MatMul"}) || node->graph().root().function() ||
        !node->input(0) || !node->input(1) || !node->output())
      continue;
    const Value& value = *node->input(node->Is("Gather") ? 0 : 1);
    const TensorHeader header =
        model.IsFixed(value) && StoredTensor(value) ? model.HeaderOf(value) : TensorHeader();
    if (header.type != Proto::FLOAT || header.dims.size() != 2 ||
        ElementCount(header.dims).value_or(0) == 0)
      continue;
    if (node->Is("Gather") && Axis(node->IntAttribute("axis", 0), 2) != 0) continue;
    const Reading reading = node->Is("Gather")                     ? Reading::kByRow
                            : node->IntAttribute("transB", 0) != 0 ? Reading::kTransposed
                                                                   : Reading::kByColumn;
    if (reading != Reading::kByRow &&
        header.dims[reading == Reading::kByColumn ? 0 : 1] > kLongestSum)
      continue;
    const auto [position, is_new] = positions.try_emplace({&value, reading}, all.size());
    if (is_new)
      all.push_back({.original = &value,
                     .reading = reading,
                     .rows = header.dims[0],
                     .columns = header.dims[1]});
    all[position->second].readers.push_back(node);
  }
  return all;
}

// Builds the pattern that ONNX Runtime fuses into one integer kernel.
class Quantizer {
 public:
  explicit Quantizer(Transaction& edit) : edit_(edit) {}

  absl::Status Rewrite(const Weights& weights) {
    const Graph& scope = weights.original->graph();
    const std::string name = weights.original->name();
    const Dims dims = weights.reading == Reading::kTransposed ? Dims{weights.columns, weights.rows}
                                                              : Dims{weights.rows, weights.columns};
    ABSL_ASSIGN_OR_RETURN(const Blob bytes, QuantizedBytes(weights));
    ABSL_ASSIGN_OR_RETURN(Proto data, Store(edit_.model(), weights.stored_type(), dims, bytes));
    ABSL_ASSIGN_OR_RETURN(
        const Value* quantized,
        edit_.AddStored(scope,
                        edit_.UniqueName(name + "_" + ElementTypeName(weights.stored_type())),
                        std::move(data)));
    ABSL_ASSIGN_OR_RETURN(const Value* scales, Scales(scope, weights));
    for (const Node* node : weights.readers) {
      ABSL_RETURN_IF_ERROR(weights.is_table() ? RewriteGather(*node, quantized, scales)
                                              : RewriteProduct(*node, quantized, scales));
    }
    edit_.RemoveUnused({&weights.original, 1});
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<const Value*> Op(const Graph& scope, std::string_view op,
                                  const std::vector<const Value*>& inputs,
                                  const std::vector<onnx::AttributeProto>& attributes = {}) {
    return edit_.AddOp(scope, op, inputs, "q", attributes);
  }

  absl::StatusOr<const Value*> ToFloat(const Graph& scope, const Value* value) {
    return Op(scope, "Cast", {value}, {IntAttribute("to", Proto::FLOAT)});
  }

  absl::StatusOr<const Value*> Times(const Graph& scope, const Value* value, float factor) {
    if (factor == 1) return value;
    ABSL_ASSIGN_OR_RETURN(const Value* constant,
                          edit_.AddConstant(scope, edit_.UniqueName("q"), Tensor::Scalar(factor)));
    return Op(scope, "Mul", {value, constant});
  }

  absl::StatusOr<const Value*> Scales(const Graph& scope, const Weights& weights) {
    Dims dims = {std::ssize(weights.levels)};
    if (weights.is_table()) dims.push_back(1);
    ABSL_ASSIGN_OR_RETURN(
        const Value* levels,
        edit_.AddConstant(scope, edit_.UniqueName(weights.original->name() + "_scale"),
                          *Tensor::Of(dims, weights.levels)));
    ABSL_ASSIGN_OR_RETURN(levels, ToFloat(scope, levels));
    ABSL_ASSIGN_OR_RETURN(const Value* step, edit_.AddConstant(scope, edit_.UniqueName("q"),
                                                               Tensor::Scalar(weights.step)));
    ABSL_ASSIGN_OR_RETURN(const Value* growth, Op(scope, "Pow", {step, levels}));
    return Times(scope, growth, weights.smallest);
  }

  // The last node keeps the old one's name and output.
  absl::Status Finish(const Node& node, std::string_view op, const Value* a, const Value* b) {
    onnx::NodeProto proto = node.proto();
    proto.set_op_type(std::string(op));
    proto.clear_attribute();
    proto.clear_input();
    proto.add_input(a->name());
    proto.add_input(b->name());
    return edit_.ReplaceNode(node, std::move(proto)).status();
  }

  absl::Status RewriteGather(const Node& node, const Value* table, const Value* scales) {
    ABSL_ASSIGN_OR_RETURN(const Value* rows, Op(node.graph(), "Gather", {table, node.input(1)}));
    ABSL_ASSIGN_OR_RETURN(rows, ToFloat(node.graph(), rows));
    ABSL_ASSIGN_OR_RETURN(const Value* row_scales,
                          Op(node.graph(), "Gather", {scales, node.input(1)}));
    return Finish(node, "Mul", rows, row_scales);
  }

  absl::Status RewriteProduct(const Node& node, const Value* weights, const Value* scales) {
    const Graph& scope = node.graph();
    const Value* x = node.input(0);
    if (node.IntAttribute("transA", 0) != 0) {
      ABSL_ASSIGN_OR_RETURN(x, Op(scope, "Transpose", {x}));
    }
    const Node*& activations = activations_[{x, &scope}];
    if (activations == nullptr) {
      onnx::NodeProto proto;
      proto.set_op_type("DynamicQuantizeLinear");
      proto.add_input(x->name());
      for (int i = 0; i < 3; ++i) proto.add_output(edit_.UniqueName("q"));
      ABSL_ASSIGN_OR_RETURN(activations, edit_.AddNode(scope, std::move(proto)));
    }
    const Value*& zero_point = zero_points_[&scope];
    if (zero_point == nullptr) {
      ABSL_ASSIGN_OR_RETURN(zero_point, edit_.AddConstant(scope, edit_.UniqueName("zero_point"),
                                                          Tensor::Scalar(kZeroPoint)));
    }
    ABSL_ASSIGN_OR_RETURN(const Value* product, Op(scope, "MatMulInteger",
                                                   {activations->output(0), weights,
                                                    activations->output(2), zero_point}));
    ABSL_ASSIGN_OR_RETURN(product, ToFloat(scope, product));
    ABSL_ASSIGN_OR_RETURN(scales, Times(scope, scales, node.FloatAttribute("alpha", 1)));
    ABSL_ASSIGN_OR_RETURN(scales, Op(scope, "Mul", {activations->output(1), scales}));
    if (node.input(2) == nullptr) return Finish(node, "Mul", product, scales);
    ABSL_ASSIGN_OR_RETURN(product, Op(scope, "Mul", {product, scales}));
    ABSL_ASSIGN_OR_RETURN(const Value* bias,
                          Times(scope, node.input(2), node.FloatAttribute("beta", 1)));
    return Finish(node, "Add", product, bias);
  }

  Transaction& edit_;
  absl::flat_hash_map<std::pair<const Value*, const Graph*>, const Node*> activations_;
  absl::flat_hash_map<const Graph*, const Value*> zero_points_;
};

}  // namespace

absl::StatusOr<EditReport> Quantize(Model& model) {
  ABSL_RETURN_IF_ERROR(CheckOpsetIsKnown(model));
  if (FindWeights(model).empty())
    return Refused("the model has no MatMul, Gemm or Gather with a float32 matrix of weights");
  Transaction edit(model);
  if (model.opset() < 11) ABSL_RETURN_IF_ERROR(ConvertOpset(model, 11).status());
  edit.RefreshShapes();
  std::vector<Weights> all = FindWeights(model);
  ParallelFor(all.size(), [&](uint64_t i) { FindScales(model, all[i]); });
  Quantizer quantizer(edit);
  for (const Weights& weights : all) {
    ABSL_RETURN_IF_ERROR(weights.status);
    const Dims dims = {weights.rows, weights.columns};
    if (weights.levels.empty()) {
      edit.Note(Quote(weights.original->name()) +
                " stays float32: its values are not finite, or all but zero");
      continue;
    }
    edit.Report({"tensor", weights.original->name(), FormatTensorType(Proto::FLOAT, dims),
                 ElementTypeName(weights.stored_type())});
    ABSL_RETURN_IF_ERROR(quantizer.Rewrite(weights));
  }
  edit.RefreshShapes({.same_results = true});
  return edit.Commit();
}

}  // namespace onnxedit
