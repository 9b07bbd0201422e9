#include "onnxedit/runtime/judge.h"

#include <algorithm>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "onnxedit/base/text.h"
#include "onnxedit/runtime/by_name.h"
#include "onnxedit/runtime/parts.h"
#include "onnxedit/tensor/number.h"

namespace onnxedit {
namespace {

constexpr size_t kMostReruns = 3;

// What the parts with this stem make up, such as "a sequence of 2"; empty if there are none.
std::string DescribeWhole(const NamedTensors& parts, std::string_view stem) {
  absl::flat_hash_set<std::string_view> elements;
  for (const auto& [name, tensor] : parts) {
    if (StemOf(name) != stem) continue;
    const std::string_view suffix = std::string_view(name).substr(stem.size());
    if (!EmptinessOf(suffix).empty()) return std::string(EmptinessOf(suffix));
    if (suffix.empty()) return FormatTensorType(tensor.type(), tensor.dims());
    if (!suffix.starts_with('[')) return "a map";
    elements.insert(suffix.substr(0, suffix.find(']')));
  }
  return elements.empty() ? "" : absl::StrCat("a sequence of ", elements.size());
}

void CountClasses(const Tensor& actual, const Tensor& reference, OutputComparison& output) {
  if (!IsFloat(reference.type()) || actual.dims() != reference.dims() || ClassCount(reference) < 2)
    return;
  const auto ours = TopClasses(actual, 1);
  const auto theirs = TopClasses(reference, 1);
  for (size_t row = 0; row < std::min(ours.size(), theirs.size()); ++row) {
    ++output.rows;
    output.rows_agreeing += ours[row][0].index == theirs[row][0].index ? 1 : 0;
  }
}

// The failure of an output that passed as `lenient`, if that took more than noise may excuse.
std::optional<Difference> PastSmallNoise(const Tensor& actual, const Tensor& reference,
                                         Tolerance tolerance, const Difference& lenient) {
  constexpr double kSmallShare = 0.01;
  // The coarser type cannot tell such numbers apart, however small the output is.
  if (lenient.max_absolute <= tolerance.least_atol) return std::nullopt;
  tolerance.least_rtol = lenient.rtol + kSmallShare;
  Difference difference = Measure(actual, reference, tolerance);
  // Integers have no scale, so there it is a share of the elements, or a single tie.
  const double ties = IsFloat(PartType(reference.type()))
                          ? 0
                          : std::max(1.0, kSmallShare * static_cast<double>(reference.size()));
  if (static_cast<double>(difference.outside) <= ties) return std::nullopt;
  return difference;
}

}  // namespace

std::vector<OutputComparison> MeasureOutputs(const std::string& sample, const NamedTensors& actual,
                                             const NamedTensors& reference,
                                             const Tolerance& tolerance,
                                             const std::vector<NamedTensors>& runs) {
  std::vector<OutputComparison> outputs;
  const ByName actuals(actual);
  const ByName references(reference);
  const std::vector<ByName> by_run(runs.begin(), runs.end());
  for (const auto& [name, wanted] : reference) {
    const Tensor* got = actuals.Find(name);
    if (got == nullptr) continue;
    std::vector<Tensor> of_runs;
    for (const ByName& run : by_run) {
      if (const Tensor* tensor = run.Find(name)) of_runs.push_back(*tensor);
    }
    CountClasses(*got, wanted,
                 outputs.emplace_back(name, Measure(*got, wanted, tolerance, of_runs), sample));
  }
  absl::flat_hash_set<std::string_view> seen;
  for (const auto& [own, other] :
       {std::pair(&reference, &actuals), std::pair(&actual, &references)}) {
    for (const auto& [name, tensor] : *own) {
      const std::string_view stem = StemOf(name);
      if (other->Find(name) || !seen.insert(stem).second) continue;
      const std::string got = DescribeWhole(actual, stem);
      const std::string wanted = DescribeWhole(reference, stem);
      if (!got.empty() && !wanted.empty())
        outputs.push_back({std::string(stem), {absl::StrCat(got, " against ", wanted)}, sample});
    }
  }
  return outputs;
}

std::vector<OutputComparison> MeasureBeyondNoise(
    const std::string& sample, const NamedTensors& actual, const NamedTensors& reference,
    const Tolerance& tolerance, const NamedTensors& plain,
    absl::FunctionRef<absl::StatusOr<NamedTensors>()> rerun, Comparison& comparison,
    std::vector<OutputComparison>* unproven) {
  std::vector<OutputComparison> outputs = MeasureOutputs(sample, actual, reference, tolerance);
  std::vector<NamedTensors> runs = {plain};
  const auto changes_shape = [&](const std::string& name, const NamedTensors& run) {
    const Tensor* usual = plain.Find(name);
    const Tensor* other = run.Find(name);
    return usual && other && usual->dims() != other->dims();
  };
  while (tolerance.is_default() && !plain.empty() && !AllPassed(outputs) &&
         runs.size() <= kMostReruns) {
    absl::StatusOr<NamedTensors> run = rerun();
    if (!run.ok()) break;
    runs.push_back(*std::move(run));
    outputs = MeasureOutputs(sample, actual, reference, tolerance, runs);
  }
  std::erase_if(outputs, [&](const OutputComparison& output) {
    if (output.difference.passed() || runs.size() < 2) return false;
    const int64_t changed = std::ranges::count_if(
        runs, [&](const NamedTensors& run) { return changes_shape(output.name, run); });
    // Either the shape is what differs, or no rerun could tell the noise in the values.
    const bool is_unstable =
        changed > 0 && (output.difference.elements == 0 || changed + 1 == std::ssize(runs));
    if (is_unstable) {
      AddNote(absl::StrCat(Quote(output.name), " was not compared on ", Quote(sample),
                           ", where rounding alone changes its shape"),
              comparison);
    }
    return is_unstable;
  });
  if (runs.size() < 2) return outputs;
  const ByName actuals(actual);
  const ByName references(reference);
  for (OutputComparison& output : outputs) {
    if (!output.difference.passed() || output.difference.unequal == 0) continue;
    std::optional<Difference> failure = PastSmallNoise(
        *actuals.Find(output.name), *references.Find(output.name), tolerance, output.difference);
    if (!failure) continue;
    (unproven ? unproven->emplace_back(output) : output).difference = *std::move(failure);
  }
  return outputs;
}

bool AllPassed(const std::vector<OutputComparison>& outputs) {
  return std::ranges::all_of(
      outputs, [](const OutputComparison& output) { return output.difference.passed(); });
}

void MergeOutputs(const std::vector<OutputComparison>& outputs, Comparison& comparison) {
  absl::flat_hash_map<std::string, size_t> places;
  for (const OutputComparison& output : comparison.outputs)
    places.emplace(output.name, places.size());
  for (const OutputComparison& output : outputs) {
    const auto [place, is_new] = places.try_emplace(output.name, comparison.outputs.size());
    if (is_new) {
      comparison.outputs.push_back(output);
      continue;
    }
    OutputComparison& all = comparison.outputs[place->second];
    const auto badness = [](const Difference& difference) {
      return std::pair(!difference.mismatch.empty(), difference.max_absolute);
    };
    if (badness(output.difference) > badness(all.difference))
      all.worst_sample = output.worst_sample;
    all.difference.Merge(output.difference);
    all.rows += output.rows;
    all.rows_agreeing += output.rows_agreeing;
  }
}

void AddNote(std::string note, Comparison& comparison) {
  if (std::ranges::count(comparison.notes, note) == 0) comparison.notes.push_back(std::move(note));
}

bool Comparison::passed() const {
  const auto counts = [](const OutputComparison& output) {
    return output.difference.elements > 0 || !EmptinessOf(output.name).empty();
  };
  return failures.empty() && broken.empty() && !divergence &&
         std::ranges::any_of(outputs, counts) && AllPassed(outputs);
}

void Comparison::Add(const std::string& sample, const NamedTensors& actual,
                     const NamedTensors& reference, const Tolerance& tolerance) {
  ++samples;
  MergeOutputs(MeasureOutputs(sample, actual, reference, tolerance), *this);
}

}  // namespace onnxedit
