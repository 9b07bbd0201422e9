#ifndef ONNXEDIT_INFO_H_
#define ONNXEDIT_INFO_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "onnxedit/model.h"
#include "onnxedit/tensor.h"

namespace onnxedit {

// Counts over all scopes. Reads no weights.
struct ModelInfo {
  int64_t nodes = 0;
  // The most frequent first. A vendor's op is "DOMAIN.OP".
  std::vector<std::pair<std::string, int64_t>> ops;
  int64_t constants = 0;
  int64_t parameters = 0;
  uint64_t weight_bytes = 0;
};
ModelInfo Summarize(const Model& model);

// In constant memory.
absl::StatusOr<TensorStats> ComputeStats(const Model& model, const Value& constant);

// "[1, 1]", "\"nearest\"", "0.5", "float32[2] [1, 2]"; long lists are cut short.
std::string FormatAttribute(const Model& model, const onnx::AttributeProto& attribute);

// "Conv", or "com.microsoft.Gelu".
std::string QualifiedOp(const Node& node);

}  // namespace onnxedit

#endif  // ONNXEDIT_INFO_H_
