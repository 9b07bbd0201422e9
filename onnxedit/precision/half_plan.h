#ifndef ONNXEDIT_PRECISION_HALF_PLAN_H_
#define ONNXEDIT_PRECISION_HALF_PLAN_H_

#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "onnxedit/shapes.h"

namespace onnxedit {

// What must stay float32 for the model to keep its results.
struct HalfPlan {
  absl::flat_hash_set<const Node*> kept_nodes;
  // Constants, inputs and outputs.
  absl::flat_hash_set<const Value*> kept_values;
  // Outputs that may pass float16's largest number, and saturate if they are converted.
  absl::flat_hash_set<const Value*> may_overflow;
  // For the report.
  std::vector<std::string> constants_out_of_range;
};

// Two analyses decide. Forwards, the range of each value says whether float16 can hold it.
// Backwards, the role of each value says whether its readers can bear the rounding.
absl::StatusOr<HalfPlan> PlanHalf(const Model& model, const Shapes& shapes);

}  // namespace onnxedit

#endif  // ONNXEDIT_PRECISION_HALF_PLAN_H_
