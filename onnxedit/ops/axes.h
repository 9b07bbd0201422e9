// Which axes an op works across, and along which it treats each position alone.
//
// As in einsum, axes that have the same label line up, and the op can be cut along a label: a slice
// of the outputs follows from that slice of the inputs. The op works across every other axis.
//
// A row of the table gives the labels by one of the functions below, or by a signature such as
// InstanceNormalization's "nc*,c,c->nc*". There a letter labels one axis, `.` is an axis without a
// label, `*` any number of those, and `~` any number of axes that broadcast. Operands past the end
// have no labels.
#ifndef ONNXEDIT_OPS_AXES_H_
#define ONNXEDIT_OPS_AXES_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "onnxedit/ops/op_facts.h"

namespace onnxedit {

// An axis counted from the front; nothing if it is out of range.
std::optional<size_t> Axis(int64_t axis, size_t rank);

// A node, with what is known of its operands. A sequence stands for its elements.
struct OpView {
  using Numbers = std::vector<std::optional<double>>;

  const onnx::NodeProto& node;
  int64_t opset;
  // Nothing for an operand that is left out, or whose rank is unknown.
  std::vector<std::optional<size_t>> input_ranks;
  std::vector<std::optional<size_t>> output_ranks;
  // The elements of a small input, as far as they are known.
  absl::FunctionRef<std::optional<Numbers>(size_t slot)> numbers;
  // Whether that axis is known to be as long in the first output as in the first input.
  absl::FunctionRef<bool(size_t axis)> keeps_size;
};

struct AxisMap {
  static constexpr int kAcross = -1;
  // One for each axis; empty if the rank is unknown.
  using Labels = absl::InlinedVector<int, 6>;

  std::vector<Labels> inputs;
  std::vector<Labels> outputs;
  // An input may have size 1 on a labelled axis, and then serves every position.
  bool broadcasts = false;
};

// Labels only what is certain. Reshapes and control flow get no labels.
AxisMap MapAxes(const OpView& op);

// The functions that rows name. Each returns false if it cannot tell.
namespace axes {

bool Elementwise(const OpView& op, AxisMap& map);
// All axes line up but the one that the parameter `axis` names. The name says its default.
bool AlongFirst(const OpView& op, AxisMap& map);
bool AlongLast(const OpView& op, AxisMap& map);
// The axes before `axis` line up.
bool LayerNorm(const OpView& op, AxisMap& map);

bool ArgReduce(const OpView& op, AxisMap& map);
bool Attention(const OpView& op, AxisMap& map);
bool BatchNorm(const OpView& op, AxisMap& map);
bool Compress(const OpView& op, AxisMap& map);
bool Concat(const OpView& op, AxisMap& map);
bool Conv(const OpView& op, AxisMap& map);
bool Dft(const OpView& op, AxisMap& map);
bool Einsum(const OpView& op, AxisMap& map);
bool Gather(const OpView& op, AxisMap& map);
bool GatherNd(const OpView& op, AxisMap& map);
bool Gemm(const OpView& op, AxisMap& map);
bool MatMul(const OpView& op, AxisMap& map);
bool MeanVarianceNorm(const OpView& op, AxisMap& map);
bool OneHot(const OpView& op, AxisMap& map);
bool Pad(const OpView& op, AxisMap& map);
bool Quantize(const OpView& op, AxisMap& map);
bool Recurrent(const OpView& op, AxisMap& map);
bool Reduce(const OpView& op, AxisMap& map);
bool Resize(const OpView& op, AxisMap& map);
bool ReverseSequence(const OpView& op, AxisMap& map);
bool Rotary(const OpView& op, AxisMap& map);
bool ScatterNd(const OpView& op, AxisMap& map);
// The axes that keep their size line up.
bool SameSize(const OpView& op, AxisMap& map);
bool Slice(const OpView& op, AxisMap& map);
bool Softmax(const OpView& op, AxisMap& map);
bool Split(const OpView& op, AxisMap& map);
bool Transpose(const OpView& op, AxisMap& map);

}  // namespace axes
}  // namespace onnxedit

#endif  // ONNXEDIT_OPS_AXES_H_
