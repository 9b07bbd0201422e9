#include "onnxedit/tensor/npy.h"
#include "onnxedit/tensor/payload.h"
#include "tests/fuzz/require.h"

void onnxedit::Fuzz(std::string_view input) {
  const absl::StatusOr<Tensor> tensor = ReadNpy(Blob(input, nullptr));
  if (!tensor.ok()) return;
  Require(ElementCount(tensor->dims()) == tensor->size(),
          "it has as many elements as its dims say");
  Require(Tensor::FromProto(tensor->ToProto()).value() == *tensor, "it survives as a proto");
  Require(!tensor->ToString(64).empty(), "it prints");
}
