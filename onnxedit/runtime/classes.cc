// A classifier's labels and best classes.
#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/base/text_file.h"
#include "onnxedit/samples.h"
#include "onnxedit/tensor/number.h"

namespace onnxedit {

absl::StatusOr<std::vector<std::string>> ReadLabels(const std::filesystem::path& path) {
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  ABSL_ASSIGN_OR_RETURN(std::vector<std::string> labels, SplitLines(text, path.native()));
  for (std::string& label : labels) label = std::string(absl::StripAsciiWhitespace(label));
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  if (labels.empty()) return Invalid(Quote(path.native()), " has no labels");
  return labels;
}

int64_t ClassCount(const Tensor& scores) {
  const Dims& dims = scores.dims();
  // [N, 1] is one score for each of N samples.
  const auto first = dims.rend() - (dims.size() > 1 ? 1 : 0);
  const auto last = std::find_if(dims.rbegin(), first, [](int64_t dim) { return dim != 1; });
  // In a picture of scores, nothing says which axis has the classes.
  const bool is_picture = dims.size() > 3 && std::count_if(dims.rbegin(), first, [](int64_t dim) {
                                               return dim != 1;
                                             }) > 1;
  return last == first || is_picture ? 1 : *last;
}

std::vector<std::vector<ClassScore>> TopClasses(const Tensor& scores, int64_t count) {
  std::vector<std::vector<ClassScore>> rows;
  if (BitsOf(scores.type()) == 0 || count < 1) return rows;
  const int64_t classes = ClassCount(scores);
  // A NaN comes first, so that it is seen.
  const auto better = [](const ClassScore& a, const ClassScore& b) {
    return std::isnan(a.score) ? !std::isnan(b.score) : a.score > b.score;
  };
  int64_t index = 0;
  for (DoubleRuns runs(scores); !runs.done();) {
    for (const double score : runs.Next()) {
      if (index == 0) rows.emplace_back();
      std::vector<ClassScore>& best = rows.back();
      const ClassScore entry{index, score};
      index = index + 1 == classes ? 0 : index + 1;
      if (std::ssize(best) == count && !better(entry, best.back())) continue;
      best.insert(std::ranges::upper_bound(best, entry, better), entry);
      if (std::ssize(best) > count) best.pop_back();
    }
  }
  return rows;
}

}  // namespace onnxedit
