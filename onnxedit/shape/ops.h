// Families of standard ops.
#ifndef ONNXEDIT_SHAPE_OPS_H_
#define ONNXEDIT_SHAPE_OPS_H_

#include <algorithm>
#include <array>
#include <initializer_list>
#include <string_view>

#include "onnxedit/graph.h"

namespace onnxedit {

// All inputs broadcast against each other, element by element.
inline constexpr auto kBroadcastingOps = std::to_array<std::string_view>(
    {"Add",        "And",         "BitShift", "BitwiseAnd", "BitwiseOr",
     "BitwiseXor", "Div",         "Equal",    "Greater",    "GreaterOrEqual",
     "Less",       "LessOrEqual", "Max",      "Mean",       "Min",
     "Mod",        "Mul",         "Or",       "Pow",        "Sub",
     "Sum",        "Where",       "Xor"});

// Each element of the result depends on that element of the first input.
inline constexpr auto kPointwiseOps = std::to_array<std::string_view>(
    {"Abs",       "Cast",    "Ceil", "Celu",        "Clip",      "Cos",        "Elu",   "Erf",
     "Exp",       "Floor",   "Gelu", "HardSigmoid", "HardSwish", "Identity",   "IsInf", "IsNaN",
     "LeakyRelu", "Log",     "Mish", "Neg",         "Not",       "Reciprocal", "Relu",  "Round",
     "Selu",      "Sigmoid", "Sign", "Sin",         "Softplus",  "Softsign",   "Sqrt",  "Tanh"});

// The elements keep their order, and only the dims change.
inline constexpr auto kReshapingOps =
    std::to_array<std::string_view>({"Flatten", "Reshape", "Squeeze", "Unsqueeze"});

inline constexpr auto kRandomOps =
    std::to_array<std::string_view>({"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike",
                                     "RandomUniform", "RandomUniformLike"});

template <typename Ops = std::initializer_list<std::string_view>>
bool IsOneOf(const Node& node, const Ops& ops) {
  return node.is_standard() && std::ranges::find(ops, node.op_type()) != std::ranges::end(ops);
}

}  // namespace onnxedit

#endif  // ONNXEDIT_SHAPE_OPS_H_
