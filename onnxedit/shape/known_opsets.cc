#include "onnxedit/shape/known_opsets.h"

#include "onnx/defs/schema.h"
#include "onnxedit/base/errors.h"

namespace onnxedit {

int64_t NewestOpset() {
  return onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map().at("").second;
}

absl::Status CheckOpsetIsKnown(const Model& model) {
  if (model.opset() <= NewestOpset()) return absl::OkStatus();
  return Refused("the model has opset ", model.opset(), ", and this build knows only 1 to ",
                 NewestOpset());
}

}  // namespace onnxedit
