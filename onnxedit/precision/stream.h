#ifndef ONNXEDIT_PRECISION_STREAM_H_
#define ONNXEDIT_PRECISION_STREAM_H_

#include <algorithm>
#include <span>
#include <vector>

#include "onnxedit/base/blob.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/model/model_state.h"
#include "onnxedit/progress.h"
#include "onnxedit/rewriter.h"

namespace onnxedit {

// Calls `visit(first, elements)` for a cache's worth of elements at a time, from `first` to `end`.
template <typename T, typename Visit>
absl::Status StreamElements(const Blob& bytes, uint64_t first, uint64_t end, Visit visit) {
  constexpr uint64_t kAtATime = 32 << 10;
  const auto buffer = std::make_unique_for_overwrite<T[]>(std::min(kAtATime, end - first));
  for (; first < end; first += kAtATime) {
    ABSL_RETURN_IF_ERROR(GoOn());
    const std::span<T> elements(buffer.get(), std::min(kAtATime, end - first));
    ABSL_RETURN_IF_ERROR(bytes.Slice(first * sizeof(T), elements.size_bytes())
                             .CopyTo(reinterpret_cast<char*>(elements.data())));
    visit(first, std::span<const T>(elements));
  }
  return absl::OkStatus();
}

// Bytes that `convert(first, elements, out)` computes from `source`, element for element, whenever
// they are read.
template <typename From, typename To, typename Convert>
Blob Converted(const Blob& source, Convert convert) {
  return Blob(source.size() / sizeof(From) * sizeof(To), source,
              [source, convert](uint64_t offset, uint64_t size, char* out) {
                const uint64_t start = offset / sizeof(To);
                return StreamElements<From>(source, start, start + (size / sizeof(To)),
                                            [&](uint64_t first, std::span<const From> elements) {
                                              convert(first, elements,
                                                      reinterpret_cast<To*>(out) + (first - start));
                                            });
              });
}

inline absl::StatusOr<onnx::TensorProto> Store(const Model& model, ElementType type,
                                               const Dims& dims, const Blob& bytes) {
  onnx::TensorProto tensor;
  ABSL_RETURN_IF_ERROR(model.state().weights.Put(type, dims, bytes, tensor));
  return tensor;
}

}  // namespace onnxedit

#endif  // ONNXEDIT_PRECISION_STREAM_H_
