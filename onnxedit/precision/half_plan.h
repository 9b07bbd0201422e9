#ifndef ONNXEDIT_PRECISION_HALF_PLAN_H_
#define ONNXEDIT_PRECISION_HALF_PLAN_H_

#include "absl/container/flat_hash_set.h"
#include "onnxedit/shapes.h"

namespace onnxedit {

// What must stay float32 for the model to keep its results.
struct HalfPlan {
  absl::flat_hash_set<const Node*> kept;
  // Constants that float16 cannot hold, and what is computed from them.
  absl::flat_hash_set<const Value*> out_of_range;
  std::vector<std::string> culprits;  // Those constants.
};

absl::StatusOr<HalfPlan> PlanHalf(const Model& model, const Shapes& shapes);

}  // namespace onnxedit

#endif  // ONNXEDIT_PRECISION_HALF_PLAN_H_
