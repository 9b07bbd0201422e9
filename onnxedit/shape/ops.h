// Families of standard ops.
#ifndef ONNXEDIT_SHAPE_OPS_H_
#define ONNXEDIT_SHAPE_OPS_H_

#include <algorithm>
#include <array>
#include <initializer_list>
#include <string_view>

#include "onnxedit/ops/op_facts.h"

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

}  // namespace onnxedit

#endif  // ONNXEDIT_SHAPE_OPS_H_
