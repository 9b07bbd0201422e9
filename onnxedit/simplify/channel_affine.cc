#include "onnxedit/simplify/channel_affine.h"

#include <algorithm>
#include <cmath>

#include "onnxedit/base/errors.h"
#include "onnxedit/model/model_state.h"
#include "onnxedit/tensor/payload.h"

namespace onnxedit {
namespace {

using Proto = onnx::TensorProto;

// Reads in small pieces, so that only the result takes fresh memory.
template <typename T>
absl::StatusOr<std::optional<Tensor>> ScaleRunsAs(const Model& model, const Value& constant,
                                                  int64_t run_length,
                                                  absl::FunctionRef<double(int64_t)> factor_of) {
  constexpr int64_t kPiece = 16 << 10;
  const TensorHeader header = model.HeaderOf(constant);
  if (const onnx::TensorProto* stored = StoredTensor(constant))
    ABSL_RETURN_IF_ERROR(model.state().weights.CheckSize(*stored));
  const int64_t count = ElementCount(header.dims).value_or(0);
  const auto storage = std::make_shared_for_overwrite<T[]>(count);
  T* const out = storage.get();
  int64_t done = 0;
  int finite = 1;
  ABSL_RETURN_IF_ERROR(model.ReadInPieces(constant, kPiece, [&](const Tensor& piece) {
    const Tensor source = *piece.Cast(kElementTypeOf<T>);
    for (std::span<const T> rest = *source.View<T>(); !rest.empty();) {
      const int64_t length = std::min(run_length - (done % run_length), std::ssize(rest));
      const auto factor = static_cast<T>(factor_of(done / run_length));
      for (int64_t i = 0; i < length; ++i) {
        out[done + i] = rest[i] * factor;
        finite &= std::abs(out[done + i]) <= std::numeric_limits<T>::max() ? 1 : 0;
      }
      done += length;
      rest = rest.subspan(length);
    }
    return finite != 0;
  }));
  // Near its smallest numbers, float16 has few bits left.
  const auto is_tiny = [](T value) { return std::abs(value) < 0x1p-10; };
  if (finite == 0 || (header.type == Proto::FLOAT16 && std::all_of(out, out + count, is_tiny)))
    return std::nullopt;
  const absl::StatusOr<Tensor> result =
      Tensor::Borrow(kElementTypeOf<T>, header.dims,
                     {reinterpret_cast<char*>(out), count * sizeof(T)}, storage)
          ->Cast(header.type);
  return result.ok() ? std::optional(*result) : std::nullopt;
}

}  // namespace

std::optional<LinearNode> LinearNode::Behind(RuleContext& context, const Value* result) {
  LinearNode linear;
  const Node* node = linear.node_ =
      context.Feeder(result, {"BatchNormalization", "Conv", "ConvTranspose", "Gemm"});
  if (!node || node->outputs().size() != 1 || !context.IsConstant(node->input(1)) ||
      (node->input(2) && !context.IsConstant(node->input(2))))
    return std::nullopt;
  linear.weights_ = context.model().HeaderOf(*node->input(1));
  const Dims& dims = linear.weights_.dims;
  const ElementType type = linear.weights_.type;
  if (dims.empty() || ElementCount(dims).value_or(0) == 0 ||
      (type != Proto::FLOAT && type != Proto::DOUBLE && type != Proto::FLOAT16))
    return std::nullopt;
  linear.rank_ = dims.size();
  const bool channels_second =
      node->Is("ConvTranspose") || (node->Is("Gemm") && node->IntAttribute("transB", 0) == 0);
  if (node->Is("BatchNormalization")) {
    if (dims.size() != 1 || !context.dims(result) || node->IntAttribute("training_mode", 0) != 0)
      return std::nullopt;
    linear.rank_ = context.dims(result)->size();
  }
  const int64_t groups = node->IntAttribute("group", 1);
  if (linear.rank_ < 2 || groups < 1 || dims[0] % groups != 0) return std::nullopt;
  linear.channels_ = channels_second ? dims[1] * groups : dims[0];
  linear.run_length_ = ElementCount(std::span(dims).subspan(channels_second ? 2 : 1)).value_or(1);
  return linear;
}

int64_t LinearNode::ChannelOf(int64_t run) const {
  if (!node_->Is("ConvTranspose")) return run % channels_;
  // Its weights are [inputs, outputs of that input's group, ...].
  const int64_t per_group = weights_.dims[1];
  const int64_t inputs_per_group = weights_.dims[0] / (channels_ / per_group);
  return (run / per_group / inputs_per_group * per_group) + (run % per_group);
}

std::optional<std::vector<double>> LinearNode::PerChannel(RuleContext& context,
                                                          const Value& constant) const {
  const Dims dims = context.model().HeaderOf(constant).dims;
  if (dims.size() > rank_) return std::nullopt;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] != 1 && (axis + rank_ - dims.size() != 1 || dims[axis] != channels_))
      return std::nullopt;
  }
  const std::optional<Tensor> tensor = context.Constant(&constant);
  if (!tensor || !IsFloat(tensor->type())) return std::nullopt;
  std::vector<double> values = tensor->ToVector<double>();
  values.resize(channels_, values[0]);
  return values;
}

absl::StatusOr<std::optional<Tensor>> ScaleRuns(const Model& model, const Value& constant,
                                                int64_t run_length,
                                                absl::FunctionRef<double(int64_t)> factor_of) {
  const auto scale =
      model.HeaderOf(constant).type == Proto::DOUBLE ? ScaleRunsAs<double> : ScaleRunsAs<float>;
  return scale(model, constant, run_length, factor_of);
}

absl::StatusOr<bool> LinearNode::Absorb(RuleContext& context, const ChannelAffine& affine,
                                        const Node& reader) const {
  const Node& node = *node_;
  std::vector<double> bias(channels_);
  if (const Value* old = node.input(2)) {
    const std::optional<Tensor> tensor = context.Constant(old);
    const auto values = node.Is("Gemm") ? PerChannel(context, *old)
                        : tensor        ? std::optional(tensor->ToVector<double>())
                                        : std::nullopt;
    if (!values || values->size() != bias.size()) return false;
    bias = *values;
  }
  const double beta = node.Is("Gemm") ? node.FloatAttribute("beta", 1) : 1;
  for (size_t c = 0; c < bias.size(); ++c) {
    bias[c] = (bias[c] * beta * affine.scale[c]) + affine.shift[c];
    if (!std::isfinite(bias[c]) || !std::isfinite(affine.scale[c])) return false;
  }
  const absl::StatusOr<Tensor> new_bias = Tensor::Vector(bias).Cast(weights_.type);
  if (!new_bias.ok()) return false;
  if (std::ranges::count(affine.scale, 1.0) != channels_) {
    // Other readers keep the old weights, so the new ones come on top.
    if (node.input(1)->uses().size() > 1 &&
        !context.MayGrow(static_cast<int64_t>(RawSize(weights_.type, weights_.dims).value_or(0))))
      return false;
    const auto factor_of = [&](int64_t run) { return affine.scale[ChannelOf(run)]; };
    ABSL_ASSIGN_OR_RETURN(const std::optional<Tensor> weights,
                          ScaleRuns(context.model(), *node.input(1), run_length_, factor_of));
    if (!weights) return false;
    ABSL_RETURN_IF_ERROR(context.SetConstantInput(node, 1, *weights));
  }
  ABSL_RETURN_IF_ERROR(context.SetConstantInput(node, 2, *new_bias));
  std::vector<onnx::AttributeProto> attributes(node.proto().attribute().begin(),
                                               node.proto().attribute().end());
  std::erase_if(attributes,
                [](const onnx::AttributeProto& attribute) { return attribute.name() == "beta"; });
  // The result keeps the reader's name, since that is the value it is; the node keeps its own.
  const std::string name = node.proto().name();
  const Value& result = *reader.output();
  ABSL_RETURN_IF_ERROR(
      context
          .Replace(reader, node.op_type(), {node.inputs().begin(), node.inputs().end()}, attributes)
          .status());
  ABSL_RETURN_IF_ERROR(context.edit().RenameNode(*result.producer(), name));
  return true;
}

}  // namespace onnxedit
