// Dims, types, formulas and values, as people type them.
#include "absl/strings/match.h"
#include "onnxedit/dims.h"
#include "onnxedit/shapes.h"
#include "tests/fuzz/require.h"

void onnxedit::Fuzz(std::string_view input) {
  ParseDims(input).IgnoreError();
  ParseTensorType(input).IgnoreError();
  Require(!ParseDimFormula(input, [](std::string_view name) { return Dim::Symbol(name); })
               .ToString()
               .empty(),
          "a formula prints");
  for (ElementType type = 1; type <= onnx::TensorProto::DataType_MAX; ++type) {
    const absl::StatusOr<Tensor> tensor = Tensor::Parse(input, type);
    if (!tensor.ok() || tensor->size() == 0) continue;
    const std::string text = tensor->ToString(tensor->size());
    const absl::StatusOr<Tensor> again = Tensor::Parse(text, type);
    // A NaN's sign is not printed.
    Require(again.ok() && (*again == *tensor || absl::StrContains(text, "nan")),
            "what is printed reads back");
  }
}
