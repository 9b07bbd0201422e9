#ifndef ONNXEDIT_RUNTIME_SAMPLE_SIZES_H_
#define ONNXEDIT_RUNTIME_SAMPLE_SIZES_H_

#include "absl/container/flat_hash_map.h"
#include "onnxedit/samples.h"
#include "onnxedit/shapes.h"

namespace onnxedit {

// The dims that an input is declared with, and `dims` filled in. Nothing if its rank is open.
absl::StatusOr<std::optional<Shape>> WantedShape(const Model& model, const Value& input,
                                                 const NamedDims& dims);

// Dims for every input that must be fed, which agree with `given` and, as far as inference can
// tell, suit the graph.
absl::StatusOr<absl::flat_hash_map<const Value*, Dims>> ChooseSizes(const Model& model,
                                                                    const InputOptions& options,
                                                                    const NamedTensors& given);

}  // namespace onnxedit

#endif  // ONNXEDIT_RUNTIME_SAMPLE_SIZES_H_
