#include "onnxedit/convert.h"

#include "onnxedit/base/errors.h"
#include "onnxedit/precision.h"

namespace onnxedit {

absl::StatusOr<EditReport> Convert(Model& model, const ConvertOptions& options) {
  const auto& [inlines, opset, half, single, convert_io, ir_version] = options;
  if (half && single) return Invalid("choose either --float16 or --float32");
  if (convert_io && !half && !single)
    return Invalid("--convert-io goes with --float16 or --float32");
  if (!opset && !ir_version && !half && !single && !inlines) {
    return Invalid(
        "say what to convert: --opset, --ir-version, --float16, --float32 or --inline-functions");
  }
  Transaction edit(model);
  if (inlines) ABSL_RETURN_IF_ERROR(InlineFunctions(model).status());
  if (opset) ABSL_RETURN_IF_ERROR(ConvertOpset(model, *opset).status());
  if (half) ABSL_RETURN_IF_ERROR(ConvertToFloat16(model, {convert_io}).status());
  if (single) ABSL_RETURN_IF_ERROR(ConvertToFloat32(model, {convert_io}).status());
  if (ir_version) ABSL_RETURN_IF_ERROR(ConvertIrVersion(model, *ir_version).status());
  return edit.Commit();
}

}  // namespace onnxedit
