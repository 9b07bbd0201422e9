// Seeded values that a model can take.
#ifndef ONNXEDIT_RUNTIME_MAKE_INPUTS_H_
#define ONNXEDIT_RUNTIME_MAKE_INPUTS_H_

#include <map>
#include <string>
#include <vector>

#include "onnxedit/runtime/sample_sizes.h"
#include "onnxedit/samples.h"

namespace onnxedit {

// Numbers for an input, repeated as often as needed.
struct Fill {
  bool operator==(const Fill&) const = default;

  std::vector<Number> values;
  // If not, only every second element takes one.
  bool whole = true;
};

struct ValueChoice {
  // But for masks, divisors and sizes. Optionals are empty.
  bool zeros = false;
  // Floats deviate by 1/8, as an embedding's do, and not by 1.
  bool gentle = false;
  // Masks end in zeros along their last axis.
  bool padded = false;
  // Every second integer is negative, in inputs that decide no index or size.
  bool negative = false;
  std::map<std::string, Fill> fills = {};
};

absl::StatusOr<NamedTensors> MakeInputs(const Model& model, const InputOptions& options,
                                        NamedTensors given, const ChosenSizes& sizes,
                                        const ValueChoice& choice);

}  // namespace onnxedit

#endif  // ONNXEDIT_RUNTIME_MAKE_INPUTS_H_
