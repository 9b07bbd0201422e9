// Holds a batch against a model that takes another batch size.
#ifndef ONNXEDIT_RUNTIME_ROWS_H_
#define ONNXEDIT_RUNTIME_ROWS_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "onnxedit/model.h"

namespace onnxedit {

// How some inputs differ from what a model takes.
struct BatchChange {
  // Nothing unless they differ in their batch, all alike, and in nothing else.
  static std::optional<BatchChange> Of(const NamedTensors& inputs, const Model& model);

  // The rows for each run of the model. Row 0 comes first and alone, so that it shows whether rows
  // depend on each other.
  std::vector<std::vector<int64_t>> Runs() const;
  // Those rows of `inputs`, with the last repeated to fill the model's batch.
  NamedTensors Take(NamedTensors inputs, std::vector<int64_t> rows) const;

  // Cuts an output of the whole batch, and that of the run on `rows`, down to those rows. Leaves
  // them if no axis follows the batch, or if samples have moved from the first axis to another.
  void Align(const std::vector<int64_t>& rows, Tensor& whole, Tensor& of_run) const;

  int64_t given = 0;
  int64_t taken = 0;
  std::map<std::string, size_t> axes;  // By input.
};

// Whether `axis` of an input counts its samples.
bool IsBatchAxis(const Model& model, const Value& input, size_t axis);

}  // namespace onnxedit

#endif  // ONNXEDIT_RUNTIME_ROWS_H_
