// What formulas come to when sizes are 0, and when they are not.
#ifndef ONNXEDIT_SHAPE_ZERO_SIZES_H_
#define ONNXEDIT_SHAPE_ZERO_SIZES_H_

#include <span>

#include "onnxedit/dim.h"

namespace onnxedit {

// Like Dim::IsAtLeast, each of these is true only if it is sure.

// Whether `size` is at least 1 when those symbols are.
bool IsPositiveWith(const Dim& size, std::span<const Dim> positive_symbols);

// Whether `multiple` is 0 whenever `size` is.
bool IsZeroWith(const Dim& multiple, const Dim& size);

// Whether `size` has one symbol, is 0 when that is, and else is positive: 2*n*n - n.
bool FollowsItsSymbol(const Dim& size);

}  // namespace onnxedit

#endif  // ONNXEDIT_SHAPE_ZERO_SIZES_H_
