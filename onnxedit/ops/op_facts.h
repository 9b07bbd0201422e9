// What each op is. Features ask this table, and keep no lists of their own.
#ifndef ONNXEDIT_OPS_OP_FACTS_H_
#define ONNXEDIT_OPS_OP_FACTS_H_

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "onnxedit/graph.h"

namespace onnxedit {

struct AxisMap;
struct OpView;

enum class OpKind : uint8_t {
  kUnknown,    // The op has no row.
  kPointwise,  // Each element of the result follows from that element of the first input.
  kBroadcast,  // The same, for inputs that broadcast against each other.
  kReshape,    // The elements keep their values and their order. Only the dims change.
  kMove,       // Each element of the result is a copy of an element of a data input, or 0.
  kReduce,     // Folds the axes that `axes` or `axis` names, and takes `keepdims`.
  kCompute,    // Any other arithmetic.
  kControl,    // Runs subgraphs.
};

enum class InputRole : uint8_t {
  kData,       // Its elements flow into the result.
  kWeight,     // Data that is the same for all samples: a kernel, a gain.
  kBias,       // A weight that is added to the result.
  kIndex,      // Positions in another input.
  kSize,       // Integers that decide the result's dims: a shape, a count.
  kScale,      // Floats whose exact value decides sizes, positions or quantisation levels.
  kSetting,    // Axes, flags, thresholds, zero points.
  kShapeOnly,  // Only its type or dims are read.
};

// Whether the input holds numbers to compute with, as opposed to sizes, positions and settings.
inline bool HoldsValues(InputRole role) {
  return role == InputRole::kData || role == InputRole::kWeight || role == InputRole::kBias;
}

// How large the elements of the first output can be, given those of the data, weights and biases.
enum class ValueRange : uint8_t {
  kUnknown,
  kKeeps,       // Between the least and the greatest of them, or 0.
  kNoLarger,    // No larger in magnitude, give or take a small constant. It may be far smaller.
  kBounded,     // Within a few units of 0 for any input: Sigmoid, Softmax, a comparison.
  kNormalizes,  // Of the size of its weights, whatever the size of the data.
  kAdds,        // A sum or difference of one element of each input.
  kMultiplies,  // A product of one element of each input.
  kDivides,     // Unbounded as the last input nears 0.
  kSums,        // A sum over many elements, weighted or not: ReduceSum, Conv, MatMul.
  kRoot,        // Far nearer to 1 or 0 than the input, whose tiny values matter: Sqrt, Log.
  kExplodes,    // Can leave any range from a modest input: Exp, Pow, ReduceProd.
  kCounts,      // Positions or sizes, which must be exact.
};

// Bits of OpFacts::traits.
enum OpTrait : uint16_t {
  kRandom = 1 << 0,          // May draw random numbers. Dropout does so only in training mode.
  kCommutative = 1 << 1,     // f(a, b) = f(b, a)
  kIdempotent = 1 << 2,      // f(f(x)) = f(x)
  kInvolution = 1 << 3,      // f(f(x)) = x
  kCompares = 1 << 4,        // Gives a bool for how two numbers relate.
  kQuantization = 1 << 5,    // Converts between floats and quantised levels.
  kRecurrent = 1 << 6,       // Has RNN's inputs and its `layout`.
  kRepeats = 1 << 7,         // Can lengthen an axis, and fills what it adds like what is there.
  kPositive = 1 << 8,        // Needs its last data input above 0 to be finite for any other input.
  kSteps = 1 << 9,           // Its result jumps, so that the least rounding can change it wholly.
  kSquares = 1 << 10,        // Sums the squares of its data on the way.
  kTriples = 1 << 11,        // Its last three inputs repeat, and not its last one alone.
  kExponentiates = 1 << 12,  // Takes the Log of an Exp on the way.
  kPeriodic = 1 << 13,       // Needs its input to one absolute precision, however large that is.
  kOnnxDims = 1 << 14,       // See has_proven_onnx_dims.
};

struct OpInput {
  // NOLINTNEXTLINE(*-explicit-constructor)
  OpInput(InputRole role, std::string_view parameter = "", int since = 1)
      : role(role), parameter(parameter), since(since) {}

  InputRole role;
  // The name under which parameters.h finds it.
  std::string_view parameter;
  // The opset that made it an input. Before, it is an attribute of that name, if it exists at all.
  int since;
};

// The default is the cautious answer, which an op without a row gets: all its inputs are data, it
// works across every axis, its results have any range, and it is not pure.
struct OpFacts {
  // A signature or a function, as axes.h describes.
  using Axes = std::variant<std::string_view, bool (*)(const OpView&, AxisMap&)>;

  bool is_known() const { return kind != OpKind::kUnknown; }
  bool Has(OpTrait trait) const { return (traits & trait) != 0; }
  // Equal inputs give equal results.
  bool is_pure() const { return is_known() && kind != OpKind::kControl && !Has(kRandom); }
  bool is_elementwise() const { return kind == OpKind::kPointwise || kind == OpKind::kBroadcast; }
  bool only_moves_data() const { return kind == OpKind::kReshape || kind == OpKind::kMove; }
  // ONNX infers its dims as ONNX Runtime makes them, once our shape rule has corrected any corner.
  // tests/shape/test_sweep.py shows that.
  bool has_proven_onnx_dims() const {
    return kind == OpKind::kPointwise || kind == OpKind::kReduce || Has(kRecurrent) ||
           Has(kOnnxDims);
  }
  InputRole role(size_t slot) const {
    if (inputs.empty()) return InputRole::kData;
    const size_t period = Has(kTriples) ? 3 : 1;
    const size_t first = inputs.size() - period;
    return inputs[slot < first ? slot : first + ((slot - first) % period)].role;
  }

  std::string_view name;
  OpKind kind = OpKind::kUnknown;
  // The last one stands for all further inputs.
  std::vector<OpInput> inputs = {};
  Axes axes = "";
  ValueRange range = ValueRange::kUnknown;
  uint16_t traits = 0;
};

struct OpDomain {
  std::string_view name;
  std::span<const OpFacts> ops;
};

// The whole table: ONNX's own domains, and the common ops of ONNX Runtime's.
std::span<const OpDomain> OpTable();

const OpFacts& FactsOf(std::string_view domain, std::string_view op_type);
inline const OpFacts& FactsOf(const onnx::NodeProto& node) {
  return FactsOf(node.domain(), node.op_type());
}
inline const OpFacts& FactsOf(const Node& node) { return FactsOf(node.proto()); }
inline InputRole RoleOf(const Use& use) { return FactsOf(*use.node).role(use.slot); }

// The names of the standard ops whose rows pass `test`.
std::vector<std::string_view> StandardOpsWhere(bool (*test)(const OpFacts&));

// For code that spells out one pattern. What holds for a kind of op belongs in the table.
template <typename Ops = std::initializer_list<std::string_view>>
bool IsOneOf(const Node& node, const Ops& ops) {
  return node.is_standard() && std::ranges::find(ops, node.op_type()) != std::ranges::end(ops);
}

}  // namespace onnxedit

#endif  // ONNXEDIT_OPS_OP_FACTS_H_
