#ifndef ONNXEDIT_SHAPE_DECODER_H_
#define ONNXEDIT_SHAPE_DECODER_H_

#include <optional>

#include "onnxedit/model.h"

namespace onnxedit {

// The inputs of a text decoder with a cache, by the names that exporters give them.
struct DecoderInputs {
  const Value* tokens;
  const Value* mask;
  const Value* past;
};
std::optional<DecoderInputs> FindDecoderInputs(const Model& model);

// Some exports give the mask's last dim the tokens' symbol, though it covers the cache as well.
// Returns such a mask, or null.
const Value* MisdeclaredMask(const Model& model);

}  // namespace onnxedit

#endif  // ONNXEDIT_SHAPE_DECODER_H_
