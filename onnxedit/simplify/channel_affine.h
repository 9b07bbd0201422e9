#ifndef ONNXEDIT_SIMPLIFY_CHANNEL_AFFINE_H_
#define ONNXEDIT_SIMPLIFY_CHANNEL_AFFINE_H_

#include <optional>
#include <vector>

#include "onnxedit/simplify.h"

namespace onnxedit {

// y[c] = x[c] * scale[c] + shift[c]
struct ChannelAffine {
  std::vector<double> scale;
  std::vector<double> shift;
};

// A float constant with each run of its elements multiplied by that run's factor. Nothing if a
// product is not finite.
absl::StatusOr<std::optional<Tensor>> ScaleRuns(const Model& model, const Value& constant,
                                                int64_t run_length,
                                                absl::FunctionRef<double(int64_t run)> factor_of);

// A Conv, ConvTranspose, Gemm or BatchNormalization with constant weights, whose result has its
// channels on axis 1, and has one reader.
class LinearNode {
 public:
  static std::optional<LinearNode> Behind(RuleContext& context, const Value* result);

  int64_t channels() const { return channels_; }
  // The constant's value for each channel, if that is how it broadcasts against the result.
  std::optional<std::vector<double>> PerChannel(RuleContext& context, const Value& constant) const;
  // Folds `affine` into the weights, and takes the place of `reader`, which applied it.
  absl::StatusOr<bool> Absorb(RuleContext& context, const ChannelAffine& affine,
                              const Node& reader) const;

 private:
  int64_t ChannelOf(int64_t run) const;

  const Node* node_ = nullptr;
  TensorHeader weights_;
  int64_t channels_ = 0;
  size_t rank_ = 0;
  int64_t run_length_ = 1;  // Weights in a row that belong to one channel.
};

}  // namespace onnxedit

#endif  // ONNXEDIT_SIMPLIFY_CHANNEL_AFFINE_H_
