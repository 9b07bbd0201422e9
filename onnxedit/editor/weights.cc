#include "onnxedit/editor/weights.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "onnxedit/base/errors.h"
#include "onnxedit/commands/format.h"
#include "onnxedit/info.h"
#include "onnxedit/tensor/number.h"

namespace onnxedit {

absl::StatusOr<Json> SliceOf(const Model& model, const Value& constant, int64_t index) {
  constexpr int64_t kPage = 48;
  const Dims dims = model.HeaderOf(constant).dims;
  const int64_t total = ElementCount(dims).value_or(0);
  const int64_t first =
      std::clamp<int64_t>(index, 0, std::max<int64_t>(total - 1, 0)) / kPage * kPage;
  Json values = Json::array();
  const auto take = [&](const Tensor& piece) {
    for (int64_t i = 0; i < piece.size(); ++i) values.push_back(piece.ElementToString(i));
    return false;
  };
  ABSL_RETURN_IF_ERROR(model.ReadInPieces(constant, kPage, take, first));
  return Json{{"first", first},
              {"position", PositionOf(first, dims)},
              {"page", kPage},
              {"total", total},
              {"values", std::move(values)}};
}

absl::StatusOr<Json> StatisticsOf(const Model& model, const Value& constant) {
  ABSL_ASSIGN_OR_RETURN(const TensorStats stats, ComputeStats(model, constant));
  Json json = StatsToJson(stats);
  std::array<int64_t, 48> bins = {};
  // Halves, since the whole range may overflow.
  const double half_range = (stats.max / 2) - (stats.min / 2);
  const auto count = [&](const Tensor& piece) {
    for (DoubleRuns runs(piece); !runs.done();) {
      for (const double value : runs.Next()) {
        const double share = ((value / 2) - (stats.min / 2)) / half_range;
        if (share >= 0 && share <= 1)
          ++bins[std::min(static_cast<size_t>(share * bins.size()), bins.size() - 1)];
      }
    }
    return true;
  };
  if (half_range > 0) ABSL_RETURN_IF_ERROR(model.ReadInPieces(constant, 1 << 15, count));
  json["histogram"] = half_range > 0 ? Json(bins) : Json();
  return json;
}

}  // namespace onnxedit
