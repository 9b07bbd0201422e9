// Sequences, maps and optionals travel as their parts: tensors named after the value.
#ifndef ONNXEDIT_RUNTIME_PARTS_H_
#define ONNXEDIT_RUNTIME_PARTS_H_

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "onnxedit/model.h"

namespace onnxedit {

// What follows the value's name.
inline constexpr std::string_view kEmptySequence = "[]";
inline constexpr std::string_view kEmptyOptional = ".none";
inline constexpr std::string_view kMapKeys = ".keys";
inline constexpr std::string_view kMapValues = ".values";

std::string ElementName(std::string_view sequence, size_t index);
// "an empty sequence" or "an empty optional" for a part that stands for one; else "".
std::string_view EmptinessOf(std::string_view part);

// The value that `part` is, or is a part of: "s" for "s[2].keys". Empty if there is none.
std::string_view OwnerOf(std::string_view part, absl::FunctionRef<bool(std::string_view)> is_value);
// In the main graph; null if there is none.
const Value* OwnerOf(std::string_view part, const Model& model);
// The name without any suffix of a part.
std::string_view StemOf(std::string_view part);

// The parts of the first value of each pair, as parts of the second.
using NameMap = std::vector<std::pair<std::string, std::string>>;
NamedTensors Renamed(const NamedTensors& parts, const Model& owner, const NameMap& names);

// The type of the tensors inside sequences and optionals, or of the tensor itself.
const onnx::TypeProto::Tensor& TensorTypeIn(const onnx::TypeProto& type);

}  // namespace onnxedit

#endif  // ONNXEDIT_RUNTIME_PARTS_H_
