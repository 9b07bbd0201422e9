#include "onnxedit/precision/kernels.h"

#include <cmath>

// Highway compiles this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "onnxedit/precision/kernels.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace onnxedit::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Halves = hn::Rebind<hwy::float16_t, Floats>;
using Bits = hn::Rebind<uint16_t, Floats>;
using SignedBytes = hn::Rebind<int8_t, Floats>;
using Bytes = hn::Rebind<uint8_t, Floats>;

// Calls `step(i, n)` for whole vectors, and then for the rest.
template <typename Step>
HWY_INLINE void InVectors(size_t size, Step step) {
  const size_t lanes = hn::Lanes(Floats());
  size_t i = 0;
  for (; i + lanes <= size; i += lanes) step(i, lanes);
  if (i < size) step(i, size - i);
}

HWY_INLINE hn::Vec<Floats> Magnitudes(const float* in, size_t n) {
  const auto values = hn::LoadN(Floats(), in, n);
  return hn::IfThenElse(hn::IsNaN(values), hn::Inf(Floats()), hn::Abs(values));
}

void Narrow(const float* in, size_t size, uint16_t* out) {
  InVectors(size, [&](size_t i, size_t n) HWY_ATTR {
    hn::StoreN(hn::BitCast(Bits(), hn::DemoteTo(Halves(), hn::LoadN(Floats(), in + i, n))), Bits(),
               out + i, n);
  });
}

void Widen(const uint16_t* in, size_t size, float* out) {
  InVectors(size, [&](size_t i, size_t n) HWY_ATTR {
    hn::StoreN(hn::PromoteTo(Floats(), hn::BitCast(Halves(), hn::LoadN(Bits(), in + i, n))),
               Floats(), out + i, n);
  });
}

float Largest(const float* in, size_t size) {
  auto largest = hn::Zero(Floats());
  InVectors(size, [&](size_t i, size_t n)
                      HWY_ATTR { largest = hn::Max(largest, Magnitudes(in + i, n)); });
  return hn::ReduceMax(Floats(), largest);
}

void Raise(const float* in, size_t size, float* largest) {
  InVectors(size, [&](size_t i, size_t n) HWY_ATTR {
    hn::StoreN(hn::Max(hn::LoadN(Floats(), largest + i, n), Magnitudes(in + i, n)), Floats(),
               largest + i, n);
  });
}

// Without `factors`, all take `factor`.
void Round(const float* in, size_t size, const float* factors, float factor, uint8_t zero_point,
           uint8_t* out) {
  // By value, or each store of bytes would force the captures to be read again.
  InVectors(size, [=](size_t i, size_t n) HWY_ATTR {
    const auto by = factors ? hn::LoadN(Floats(), factors + i, n) : hn::Set(Floats(), factor);
    const auto rounded =
        hn::DemoteTo(SignedBytes(), hn::NearestInt(hn::Mul(hn::LoadN(Floats(), in + i, n), by)));
    hn::StoreN(hn::Add(hn::BitCast(Bytes(), rounded), hn::Set(Bytes(), zero_point)), Bytes(),
               out + i, n);
  });
}

}  // namespace
}  // namespace onnxedit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxedit {
namespace {

HWY_EXPORT(Narrow);
HWY_EXPORT(Widen);
HWY_EXPORT(Largest);
HWY_EXPORT(Raise);
HWY_EXPORT(Round);

}  // namespace

void NarrowToHalf(std::span<const float> in, uint16_t* out) {
  HWY_DYNAMIC_DISPATCH(Narrow)(in.data(), in.size(), out);
}

void WidenFromHalf(std::span<const uint16_t> in, float* out) {
  HWY_DYNAMIC_DISPATCH(Widen)(in.data(), in.size(), out);
}

float LargestMagnitude(std::span<const float> in) {
  return HWY_DYNAMIC_DISPATCH(Largest)(in.data(), in.size());
}

void RaiseMagnitudes(std::span<const float> row, float* largest) {
  HWY_DYNAMIC_DISPATCH(Raise)(row.data(), row.size(), largest);
}

void RoundToBytes(std::span<const float> in, const float* factors, uint8_t zero_point,
                  uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(Round)(in.data(), in.size(), factors, 0, zero_point, out);
}

void RoundToBytes(std::span<const float> in, float factor, uint8_t zero_point, uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(Round)(in.data(), in.size(), nullptr, factor, zero_point, out);
}

}  // namespace onnxedit
#endif
