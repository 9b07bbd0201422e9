#include "onnxedit/simplify/rules.h"

namespace onnxedit {

const std::vector<Rule>& StandardRules() {
  // In the order in which they are tried: those that remove a node before those that rewrite one.
  static const std::vector<Rule> kRules = {
      ConstantNodesRule(),
      KnownValuesRule(),
      NoOpsRule(),
      ConstantIfRule(),
      SequenceAtRule(),
      CastChainsRule(),
      RepeatedOpsRule(),
      TransposeChainsRule(),
      SliceChainsRule(),
      ConcatChainsRule(),
      KeepAxisRule(),
      SqueezeChainsRule(),
      ReshapeChainsRule(),
      ReshapeTargetsRule(),
      ExpandTargetsRule(),
      ExpandBeforeBroadcastRule(),
      ShapePiecesRule(),
      FusePadRule(),
      FuseBatchNormRule(),
      FuseScaleAndShiftRule(),
      FuseMatMulScaleRule(),
      FuseReciprocalRule(),
      FuseGemmRule(),
      FuseGemmBetweenReshapesRule(),
      FuseGemmTransposeRule(),
      FuseLayerNormRule(),
      FuseGeluRule(),
      FuseHardSwishRule(),
      DeadCodeRule(),
      DuplicateWeightsRule(),
      CommonSubexpressionsRule(),
      FoldConstantsRule(),
  };
  return kRules;
}

}  // namespace onnxedit
