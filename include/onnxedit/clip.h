#ifndef ONNXEDIT_CLIP_H_
#define ONNXEDIT_CLIP_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "onnxedit/model.h"
#include "onnxedit/select.h"
#include "onnxedit/transaction.h"

namespace onnxedit {

struct ClipOptions {
  // The new bounds; one that is not given stays.
  std::optional<Number> min = {};
  std::optional<Number> max = {};

  // Which Clips. If their present bounds differ, or are computed, one of these is needed.
  NodeFilter nodes = {};
  std::optional<Number> where_min = {};  // -inf picks those that have no lower bound.
  std::optional<Number> where_max = {};
  bool all = false;
};

// SetClip(model, {.min = 0, .max = 6}).
//
// Finds Clip nodes by op in every scope, and sets their bounds however they are stored. Other
// readers of a shared bound keep the old value.
absl::StatusOr<EditReport> SetClip(Model& model, const ClipOptions& options);

}  // namespace onnxedit

#endif  // ONNXEDIT_CLIP_H_
