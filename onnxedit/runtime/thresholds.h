// What a graph compares its inputs with, such as a sample rate of 16000.
#ifndef ONNXEDIT_RUNTIME_THRESHOLDS_H_
#define ONNXEDIT_RUNTIME_THRESHOLDS_H_

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "onnxedit/runtime/make_inputs.h"

namespace onnxedit {

struct Thresholds {
  // For each input, values that make its comparisons come out either way.
  std::map<std::string, std::vector<Fill>> fills;
  // The same for the symbols in the inputs' dims.
  std::vector<std::pair<Dim, int64_t>> sizes;
};

// `on_the_edge` includes a float threshold itself, and not only values on either side. That is a
// fair test only if both models hold it at the same precision. The same goes for values past
// the bounds of Clip, Min and Max, which a coarser type may not hold.
Thresholds FindThresholds(const Model& model, bool on_the_edge);

}  // namespace onnxedit

#endif  // ONNXEDIT_RUNTIME_THRESHOLDS_H_
