#ifndef ONNXEDIT_RUNTIME_SAMPLE_SIZES_H_
#define ONNXEDIT_RUNTIME_SAMPLE_SIZES_H_

#include "absl/container/flat_hash_map.h"
#include "onnxedit/samples.h"
#include "onnxedit/shapes.h"

namespace onnxedit {

// The dims that an input is declared with, and `dims` filled in. Nothing if its rank is open.
absl::StatusOr<std::optional<Shape>> WantedShape(const Model& model, const Value& input,
                                                 const NamedDims& dims);

// Which of the sizes that suit a graph to take.
struct SizeChoice {
  enum class Kind : uint8_t {
    kUsual,
    kOther,       // Each open dim but the batch differs from the usual one.
    kOdd,         // Not multiples of a stride.
    kOne,         // Each open dim is 1.
    kEmptyCache,  // 0 for an input that is only appended to.
  };

  Kind kind = Kind::kUsual;
  // Sizes are tried from a list, mostly small to large, starting at this place.
  size_t attempt = 0;
  // Dims of one input that share a name may differ. Some exporters call them all "dynamic".
  bool unequal = false;
  // A symbol, and the size that it must have.
  std::optional<std::pair<Dim, int64_t>> fixed = {};
};

struct ChosenSizes {
  absl::flat_hash_map<const Value*, Dims> dims;
  size_t attempt = 0;
  // As far as inference can tell. If no attempt suits, the sizes are those of the first.
  bool suit = false;
};

// Dims for every tensor input that must be fed, which agree with `given`. Only the usual kind goes
// on to later attempts.
absl::StatusOr<ChosenSizes> ChooseSizes(const Model& model, const InputOptions& options,
                                        const NamedTensors& given, const SizeChoice& choice = {});

// Whether inference finds no new fault at those dims, and no newly empty output.
bool Suits(const Model& model, const absl::flat_hash_map<const Value*, Dims>& sizes);

// Whether a later attempt is left.
bool HasAttemptAfter(size_t attempt);

}  // namespace onnxedit

#endif  // ONNXEDIT_RUNTIME_SAMPLE_SIZES_H_
