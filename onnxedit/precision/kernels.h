// Loops over weights, in the widest vectors that the CPU has.
#ifndef ONNXEDIT_PRECISION_KERNELS_H_
#define ONNXEDIT_PRECISION_KERNELS_H_

#include <cstdint>
#include <span>

namespace onnxedit {

void NarrowToHalf(std::span<const float> in, uint16_t* out);
void WidenFromHalf(std::span<const uint16_t> in, float* out);

// Infinite if any element is not finite.
float LargestMagnitude(std::span<const float> in);
// The same for each column: largest[i] takes in row[i].
void RaiseMagnitudes(std::span<const float> row, float* largest);

// out[i] = round(in[i] * factors[i]) + zero_point, modulo 256. The product must fit an int8.
void RoundToBytes(std::span<const float> in, const float* factors, uint8_t zero_point,
                  uint8_t* out);
void RoundToBytes(std::span<const float> in, float factor, uint8_t zero_point, uint8_t* out);

}  // namespace onnxedit

#endif  // ONNXEDIT_PRECISION_KERNELS_H_
