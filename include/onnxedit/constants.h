// Finding and changing constants: initializers and Constant nodes, in any scope.
// Model::Read gives a constant's data.
#ifndef ONNXEDIT_CONSTANTS_H_
#define ONNXEDIT_CONSTANTS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "onnxedit/model.h"
#include "onnxedit/tensor.h"
#include "onnxedit/transaction.h"

namespace onnxedit {

// Scope by scope: the initializers, then the Constant nodes, each in file order.
std::vector<const Value*> ListConstants(const Model& model);
std::vector<const Value*> ListConstants(const Model& model,
                                        absl::FunctionRef<bool(const Value&)> keep);

// `pattern` and `scope` are as in select.h.
absl::StatusOr<std::vector<const Value*>> FindConstants(const Model& model,
                                                        std::string_view pattern,
                                                        std::string_view scope = "");
// Fails if there are several.
absl::StatusOr<const Value*> FindConstant(const Model& model, std::string_view pattern,
                                          std::string_view scope = "");
// Fails unless the value has_data(), and says what it is instead.
absl::Status CheckStored(const Value& value);
// graph.initializer[index].
absl::StatusOr<const Value*> InitializerAt(const Model& model, int64_t index);

// A tensor, or text: a literal as Tensor::Parse takes, or "@" and the path of a tensor file.
using TensorValue = std::variant<Tensor, std::string>;

struct SetTensorOptions {
  // Lets one number stand for all elements of a tensor.
  bool fill = false;
  // Lets a pattern match tensors that feed different ops or slots, or share a name across scopes.
  bool all = false;
  std::string scope = {};
};

// SetTensors(model, {{"clip.max", "6"}, {"fc.bias", tensor}}).
//
// Each tensor keeps its element type: floats round, while overflow or a fraction for an integer is
// refused. A scalar keeps the tensor's dims, and an array brings its own.
absl::StatusOr<EditReport> SetTensors(
    Model& model, const std::vector<std::pair<std::string, TensorValue>>& values,
    const SetTensorOptions& options = {});

// Adds an initializer to the main graph. Without `type`, a literal is float32 if any of its numbers
// is spelled as a float, and else int64, bool or string.
absl::StatusOr<EditReport> AddTensor(Model& model, std::string_view name, const TensorValue& value,
                                     std::optional<ElementType> type = std::nullopt);
// Fails while it is still read.
absl::StatusOr<EditReport> RemoveTensor(Model& model, std::string_view name,
                                        std::string_view scope = "");

// The tensor that `value` stands for, in `type`. Raw files take `dims`, or else are flat.
absl::StatusOr<Tensor> ResolveTensor(const TensorValue& value, std::optional<ElementType> type,
                                     const std::optional<Dims>& dims = std::nullopt);

}  // namespace onnxedit

#endif  // ONNXEDIT_CONSTANTS_H_
