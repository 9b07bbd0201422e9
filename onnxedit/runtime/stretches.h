// Compares two models a stretch at a time, for outputs that would hide a fault.
#ifndef ONNXEDIT_RUNTIME_STRETCHES_H_
#define ONNXEDIT_RUNTIME_STRETCHES_H_

#include <string>

#include "onnxedit/compare.h"
#include "onnxedit/runtime/parts.h"

namespace onnxedit {

// A vocoder can turn one rounding error into another waveform, and a detector gives only zeros on
// noise. So the results of convolutions, matrix products and other sums that have the same name in
// both models serve as checkpoints. `b` computes each, and its outputs, from the checkpoints that
// `a` gave, so that errors can neither build up nor fade.
//
// Adds the first value that differs to the outputs of `comparison`.
// `outputs` pairs those of `a` with those of `b`. False if the models cannot be run that way.
bool CompareInStretches(const Model& a, const NamedTensors& a_inputs, const Model& b,
                        const NamedTensors& b_inputs, const NameMap& outputs,
                        const std::string& provider, Comparison& comparison);

}  // namespace onnxedit

#endif  // ONNXEDIT_RUNTIME_STRETCHES_H_
