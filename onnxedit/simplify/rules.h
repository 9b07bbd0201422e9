// Each is in the file of its name in rules/.
#ifndef ONNXEDIT_SIMPLIFY_RULES_H_
#define ONNXEDIT_SIMPLIFY_RULES_H_

#include "onnxedit/simplify.h"  // IWYU pragma: export

namespace onnxedit {

Rule CastChainsRule();
Rule CommonSubexpressionsRule();
Rule ConcatChainsRule();
Rule ConstantIfRule();
Rule ConstantNodesRule();
Rule DeadCodeRule();
Rule DuplicateWeightsRule();
Rule ExpandBeforeBroadcastRule();
Rule ExpandTargetsRule();
Rule FoldConstantsRule();
Rule FuseBatchNormRule();
Rule FuseGeluRule();
Rule FuseGemmBetweenReshapesRule();
Rule FuseGemmRule();
Rule FuseGemmTransposeRule();
Rule FuseHardSwishRule();
Rule FuseLayerNormRule();
Rule FuseMatMulScaleRule();
Rule FusePadRule();
Rule FuseReciprocalRule();
Rule FuseScaleAndShiftRule();
Rule KeepAxisRule();
Rule KnownValuesRule();
Rule NoOpsRule();
Rule RepeatedOpsRule();
Rule ReshapeChainsRule();
Rule ReshapeTargetsRule();
Rule SequenceAtRule();
Rule ShapePiecesRule();
Rule SliceChainsRule();
Rule SqueezeChainsRule();
Rule TransposeChainsRule();

}  // namespace onnxedit

#endif  // ONNXEDIT_SIMPLIFY_RULES_H_
