#ifndef ONNXEDIT_EDIT_REPAIR_MIXING_H_
#define ONNXEDIT_EDIT_REPAIR_MIXING_H_

#include "onnxedit/edit/repair/growth.h"

namespace onnxedit {

enum class Mixing : uint8_t { kNone, kDropsSamples, kMixesSamples };

// What a node that has been inferred and seen does across the samples of the batch.
Mixing MixingOf(const Growth& growth, const Node& node, int64_t opset);

}  // namespace onnxedit

#endif  // ONNXEDIT_EDIT_REPAIR_MIXING_H_
