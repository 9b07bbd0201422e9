// Changing the dims of inputs and outputs.
#ifndef ONNXEDIT_DIMS_H_
#define ONNXEDIT_DIMS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "onnxedit/model.h"
#include "onnxedit/transaction.h"

namespace onnxedit {

// A new dim: a number, a symbol, -1 for a fresh symbol, or "_" to keep what is there.
struct DimSpec {
  // NOLINTBEGIN(*-explicit-constructor)
  DimSpec(int64_t size) : number(size) {}
  DimSpec(int size) : number(size) {}
  DimSpec(std::string name) : symbol(std::move(name)) {}
  DimSpec(const char* name) : symbol(name) {}
  // NOLINTEND(*-explicit-constructor)

  bool keeps() const { return symbol == "_"; }
  bool operator==(const DimSpec&) const = default;

  int64_t number = 0;  // If `symbol` is empty.
  std::string symbol;
};

// Reads `1,3,H,W`, `[1, 3, 224, 224]`, `1x3x224x224` or `N,_,-1`.
absl::StatusOr<std::vector<DimSpec>> ParseDims(std::string_view text);

// Patterns of inputs or outputs, each with its dims.
using NamedDims = std::vector<std::pair<std::string, std::vector<DimSpec>>>;

struct SetDimsOptions {
  // Symbols to fix, wherever they occur.
  std::vector<std::pair<std::string, int64_t>> symbols = {};
  // The batch axis of the inputs that carry the batch; the report notes those that it leaves.
  std::optional<DimSpec> batch = {};
  // Takes the sizes inside the graph to be meant as they are: no repairs, and no refusal for a
  // node that mixes samples. Shapes are still checked.
  bool keep_targets = false;
};

// SetDims(model, {{"input", {1, 3, 224, 224}}}).
//
// A symbol that gets a number gets it wherever no other is given. Outputs and inner shapes follow
// in every scope. Reshape, Resize and Expand targets that had the old size baked in are rewritten;
// where the new one cannot be decided, the edit is refused with the node's name. So is a new size
// for a fixed batch, unless every node is known to keep the samples apart.
absl::StatusOr<EditReport> SetDims(Model& model, const NamedDims& dims,
                                   const SetDimsOptions& options = {});

// Records the type and shape of every value in value_info, in every graph.
absl::StatusOr<EditReport> RecordShapes(Model& model);

}  // namespace onnxedit

#endif  // ONNXEDIT_DIMS_H_
