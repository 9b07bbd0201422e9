// The same random numbers for two models.
#ifndef ONNXEDIT_RUNTIME_SAME_DRAWS_H_
#define ONNXEDIT_RUNTIME_SAME_DRAWS_H_

#include <cstdint>
#include <optional>

#include "onnxedit/model.h"

namespace onnxedit {

bool DrawsRandomNumbers(const Model& model);

// Two models in which the nodes that draw have seeds: the same one for a node and its counterpart,
// and another for each other node. A node keeps a seed of its own. Each new session of them then
// draws the same numbers. Models that draw nothing are passed on as they are.
class SameDraws {
 public:
  // The models must outlive it.
  SameDraws(const Model& a, const Model& b, uint64_t seed);

  const Model& a() const { return seeded_a_ ? *seeded_a_ : a_; }
  const Model& b() const { return seeded_b_ ? *seeded_b_ : b_; }
  bool draws() const { return seeded_a_.has_value(); }

 private:
  const Model& a_;
  const Model& b_;
  std::optional<Model> seeded_a_;
  std::optional<Model> seeded_b_;
};

}  // namespace onnxedit

#endif  // ONNXEDIT_RUNTIME_SAME_DRAWS_H_
