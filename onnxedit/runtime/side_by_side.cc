#include "onnxedit/runtime/side_by_side.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_format.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/ops/op_facts.h"
#include "onnxedit/runtime/fragment.h"
#include "onnxedit/runtime/judge.h"
#include "onnxedit/runtime/make_inputs.h"
#include "onnxedit/runtime/shared_inputs.h"
#include "onnxedit/runtime/stretches.h"

namespace onnxedit {
namespace {

constexpr size_t kMostQueuedBytes = 64 << 20;

// Zeros may keep a loop from ever ending. It is given up after this many trips, if the earlier
// samples took `trips`.
int64_t GenerousLimit(int64_t trips) { return 1024 + (16 * trips); }

NameMap InnerInputs(const Model& reference, NameMap inputs) {
  std::erase_if(inputs,
                [&](const auto& pair) { return reference.graph().Find(pair.first)->is_input(); });
  return inputs;
}

// The whole reference runs, unless inner values are wanted of it.
SessionOptions ReferenceOptions(const Model& reference, const Pairing& pairing,
                                const std::string& provider) {
  SessionOptions options{.provider = provider};
  for (const NameMap& names : {InnerInputs(reference, pairing.inputs), pairing.outputs}) {
    for (const auto& pair : names) options.outputs.push_back(pair.first);
  }
  const auto is_output = [&](const std::string& name) {
    return reference.graph().Find(name)->is_output();
  };
  if (std::ranges::all_of(options.outputs, is_output)) options.outputs.clear();
  return options;
}

TensorStats StatsOf(const Tensor& tensor) {
  TensorStats stats;
  stats.Add(tensor);
  return stats;
}

// Huge values of both signs, unlike a mask or an exponential.
bool BlewUp(const NamedTensors& outputs) {
  constexpr double kHuge = 1e8;
  return std::ranges::any_of(outputs, [](const auto& output) {
    const TensorStats stats =
        IsFloat(output.second.type()) ? StatsOf(output.second) : TensorStats();
    return stats.min < -kHuge && stats.max > kHuge;
  });
}

// Whether an op with a bounded result, such as Sigmoid, gave nearly 0 throughout, or nearly 1.
bool IsSaturated(const Value& output, const Tensor& tensor) {
  constexpr double kNear = 1e-3;
  const Node* node = output.producer();
  while (node && node->input(0) && (FactsOf(*node).only_moves_data() || node->Is("Identity")))
    node = node->input(0)->producer();
  if (!node || FactsOf(*node).range != ValueRange::kBounded || !IsFloat(tensor.type()))
    return false;
  const TensorStats stats = StatsOf(tensor);
  return (stats.min >= 0 && stats.max < kNear) || stats.min > 1 - kNear;
}

std::string DescribeNoise(const std::string& output, const Difference& difference) {
  return absl::StrFormat("rounding alone moves %s by as much as the %.3g seen here", Quote(output),
                         difference.max_absolute);
}

size_t BytesOf(const NamedTensors& tensors) {
  size_t bytes = 0;
  for (const auto& [name, tensor] : tensors) bytes += tensor.bytes().size();
  return bytes;
}

bool HasEmptyTensor(const NamedTensors& tensors) {
  return std::ranges::any_of(tensors, [](const auto& entry) { return entry.second.size() == 0; });
}

// Whether the graph gives it its size, as opposed to its being a stored table.
bool IsSizedByTheGraph(const Value& output) {
  const Value* const outputs[] = {&output};
  return std::ranges::any_of(
      NodesBehind(outputs, [](const Value&) { return false; }),
      [](const Node* node) { return FactsOf(*node).Has(kRepeats) || !node->subgraphs().empty(); });
}

}  // namespace

SideBySide::SideBySide(const Model& reference, const Model& result, Pairing pairing,
                       Options options)
    : models_(reference, result, options.seed),
      pairing_(std::move(pairing)),
      options_(std::move(options)),
      inner_inputs_(InnerInputs(reference, pairing_.inputs)),
      reference_(models_.a(), ReferenceOptions(reference, pairing_, options_.provider)),
      jittered_(models_.a(), ReferenceOptions(reference, pairing_, options_.provider),
                options_.rounding),
      result_(models_.b(), {.provider = options_.provider}) {}

absl::Status SideBySide::Add(const std::string& name, bool is_made_up, Inputs inputs,
                             std::optional<BatchChange> change) {
  Trial trial{name, is_made_up, std::move(inputs.result), std::move(change)};
  if (is_made_up && reference_ran_) trial.most_trips = GenerousLimit(reference_.most_trips());
  std::vector<std::vector<int64_t>> runs(1);
  if (trial.change) runs = trial.change->Runs();
  // Only the first row draws the same numbers in a batch as alone.
  if (models_.draws()) runs.resize(1);
  for (const std::vector<int64_t>& rows : runs) {
    ReferenceRun& run = trial.runs.emplace_back(
        rows, trial.change ? trial.change->Take(inputs.reference, rows) : inputs.reference);
    if (&run != trial.runs.data() && run.inputs == trial.runs[0].inputs) {  // As rows of zeros are.
      run.outputs = trial.runs[0].outputs;
      continue;
    }
    ABSL_ASSIGN_OR_RETURN(const NamedTensors values, reference_.Run(run.inputs, trial.most_trips));
    if (is_made_up && !reference_ran_ && BlewUp(values) && !std::exchange(has_blown_up_, true))
      return Refused("the outputs blow up");
    run.outputs = Renamed(values, models_.a(), pairing_.outputs);
    if (!is_fed_from_inside()) continue;
    NamedTensors known = values;
    std::ranges::copy_if(run.inputs, std::back_inserter(known),
                         [&](const auto& input) { return !values.Find(input.first); });
    ABSL_ASSIGN_OR_RETURN(
        trial.inputs, CarryOver(models_.a(), known, models_.b(), pairing_.inputs, options_.seed));
    if (!Fits(trial.inputs, models_.b())) return Refused("its inner values have other dims");
  }
  reference_ran_ = true;
  if (is_made_up) trial.most_trips = GenerousLimit(reference_.most_trips());
  Enqueue(std::move(trial));
  return absl::OkStatus();
}

void SideBySide::AddForResult(const std::string& name, bool is_made_up, NamedTensors inputs) {
  Enqueue({name, is_made_up, std::move(inputs)});
}

void SideBySide::Enqueue(Trial trial) {
  if (queued_bytes_ > kMostQueuedBytes) JudgeQueue(/*is_last=*/false);
  queued_bytes_ += BytesOf(trial.inputs);
  for (const ReferenceRun& run : trial.runs) queued_bytes_ += BytesOf(run.outputs);
  queue_.push_back(std::move(trial));
}

absl::StatusOr<NamedTensors> SideBySide::RunResult(const Trial& trial) {
  // An edit may have brought in a loop, or made one longer, so the first run shows what to expect.
  const bool is_known =
      std::exchange(result_ran_, true) || (options_.must_agree && reference_.most_trips() > 0);
  return result_.Run(trial.inputs,
                     is_known ? std::max(trial.most_trips, GenerousLimit(result_.most_trips()))
                              : ProbedModel::kNoLimit);
}

void SideBySide::JudgeQueue(bool is_last) {
  if (is_last) reference_.Unload();
  if (!queue_.empty()) result_load_error_ = result_.Load();
  for (Trial& trial : queue_) trial.outputs = RunResult(trial);
  if (is_last) result_.Unload();
  for (Trial& trial : queue_) Judge(trial);
  queue_.clear();
  queued_bytes_ = 0;
}

void SideBySide::Judge(Trial& trial) {
  if (!trial.outputs.ok()) {
    if (!trial.is_made_up) {
      comparison_.failures.push_back(
          WithContext("sample " + Quote(trial.name), trial.outputs.status()));
    } else if (comparison_.broken.empty()) {
      comparison_.broken = absl::StrCat(trial.name == "sample" ? "" : "with " + trial.name + ", ",
                                        trial.outputs.status().message());
    }
    return;
  }
  if (options_.inspect && inspection_fault_.empty())
    inspection_fault_ = options_.inspect(*trial.outputs);
  if (trial.runs.empty()) return;
  ++comparison_.samples;
  compared_by_rows_ |= trial.change.has_value();
  for (const ReferenceRun& run : trial.runs) {
    const bool was_proven = unproven_.empty();
    std::vector<OutputComparison> outputs = Judge(trial, run);
    // The sample to look into is the first that needs it.
    if (was_proven && !unproven_.empty()) {
      blind_spot_ = DescribeNoise(unproven_[0].name, unproven_[0].difference);
      if (trial.is_made_up && !trial.change) blind_inputs_ = {run.inputs, trial.inputs};
    }
    if (trial.change) CheckThatOutputsFollow(trial, outputs);
    FindBlindSpot(trial, outputs);
    int64_t outside = 0;
    for (const OutputComparison& output : outputs)
      outside += output.difference.outside + (output.difference.mismatch.empty() ? 0 : 1);
    if (outside > worst_outside_) {
      worst_outside_ = outside;
      worst_inputs_ = {run.inputs, trial.inputs};
    }
    MergeOutputs(outputs, comparison_);
  }
}

std::vector<OutputComparison> SideBySide::Judge(const Trial& trial, const ReferenceRun& run) {
  std::string name = trial.name;
  if (trial.change) {
    absl::StrAppend(&name, ", row ", run.rows[0],
                    run.rows.size() > 1 ? absl::StrCat(" to ", run.rows.back()) : "");
  }
  NameMap shared = pairing_.outputs;
  for (auto& pair : shared) pair.first = pair.second;
  NamedTensors whole = Renamed(*trial.outputs, models_.b(), shared);
  // The result's outputs and those of a run of the reference, cut to the same rows.
  const auto align = [&](NamedTensors reference) {
    NamedTensors actual = whole;
    for (size_t i = 0; trial.change && i < std::min(actual.size(), reference.size()); ++i)
      trial.change->Align(run.rows, actual[i].second, reference[i].second);
    return std::pair(std::move(actual), std::move(reference));
  };
  const auto run_again = [&](ProbedModel& model) -> absl::StatusOr<NamedTensors> {
    if (models_.draws()) model.Unload();
    ABSL_ASSIGN_OR_RETURN(const NamedTensors values, model.Run(run.inputs, trial.most_trips));
    return align(Renamed(values, models_.a(), pairing_.outputs)).second;
  };
  auto [actual, reference] = align(run.outputs);
  std::vector<OutputComparison> outputs =
      MeasureOutputs(name, actual, reference, options_.tolerance);
  const auto adds_nothing = [&](const OutputComparison& output) {
    if (output.difference.passed()) return true;
    const auto earlier =
        std::ranges::find(comparison_.outputs, output.name, &OutputComparison::name);
    return earlier != comparison_.outputs.end() && !earlier->difference.passed();
  };
  // No further run could change the verdict on an output that has failed already.
  if (std::ranges::all_of(outputs, adds_nothing)) return outputs;
  if (models_.draws()) {
    // The sessions' draws stay in step only while they make the same runs, so both start afresh.
    result_.Unload();
    whole = Renamed(RunResult(trial).value_or(*trial.outputs), models_.b(), shared);
    actual = align(run.outputs).first;
    reference = run_again(reference_).value_or(reference);
    outputs = MeasureOutputs(name, actual, reference, options_.tolerance);
  }
  const auto proves_nothing = [&](const OutputComparison& output) {
    const std::string& mismatch = output.difference.mismatch;
    if (!trial.is_made_up || mismatch.empty()) return false;
    const Tensor* got = actual.Find(output.name);
    const Tensor* wanted = reference.Find(output.name);
    if (!got || !wanted) return false;
    // On an empty input, an empty output may have other dims.
    if (wanted->size() == 0) return got->size() == 0 && HasEmptyTensor(run.inputs);
    // Where the reference gives NaN, as for 0/0 on zeros, it has failed.
    return got->dims() == wanted->dims() && StatsOf(*wanted).nans > 0 &&
           (comparison_.samples > 1 || mismatch == Difference::kAllNan);
  };
  const auto failed = std::ranges::stable_partition(outputs, std::not_fn(proves_nothing));
  for (const OutputComparison& output : failed) {
    if (output.difference.mismatch == Difference::kAllNan) all_nan_.push_back(output);
    for (NamedTensors* side : {&actual, &reference})
      std::erase_if(*side, [&](const auto& entry) { return entry.first == output.name; });
  }
  outputs.erase(failed.begin(), failed.end());
  if (AllPassed(outputs) || !options_.must_agree) return outputs;
  return MeasureBeyondNoise(
      name, actual, reference, options_.tolerance, reference, [&] { return run_again(jittered_); },
      comparison_, &unproven_);
}

void SideBySide::CheckThatOutputsFollow(const Trial& trial,
                                        std::vector<OutputComparison>& outputs) {
  const Shapes shapes = InferShapes(models_.b());
  // An output that holds sizes, as that of Shape does, rightly changes with the batch.
  std::erase_if(outputs, [&](const OutputComparison& output) {
    const Value* value = models_.b().graph().Find(output.name);
    return value && !output.difference.passed() && shapes[*value].contents &&
           std::ranges::any_of(*shapes[*value].contents, &Element::is_size) &&
           output.difference.mismatch.empty();
  });
  for (OutputComparison& output : outputs) {
    const Value* value = models_.b().graph().Find(output.name);
    const Tensor* got = trial.outputs->Find(output.name);
    const Tensor* was = trial.runs[0].outputs.Find(output.name);
    if (!value || !got || !was || got->dims() != was->dims() || got->dims().empty() ||
        got->dims()[0] != trial.change->taken)
      continue;
    if (!output.difference.passed() || IsSizedByTheGraph(*value)) {
      output.difference.mismatch =
          absl::StrCat("still ", FormatTensorType(got->type(), got->dims()), " at a batch of ",
                       trial.change->given);
    }
  }
}

void SideBySide::FindBlindSpot(const Trial& trial, const std::vector<OutputComparison>& outputs) {
  // Against the output's root mean square. A weight that is 1% off would be lost in more noise.
  constexpr double kLoudNoise = 1e-3;
  if (!blind_spot_.empty() || !options_.must_agree || !options_.tolerance.is_default() ||
      options_.rounding > 0)
    return;
  for (const auto& [name, difference, sample, rows, rows_agreeing] : outputs) {
    const Value* value = models_.b().graph().Find(name);
    const Tensor* tensor = trial.outputs->Find(name);
    if (!value || !tensor || !difference.passed() || difference.elements == 0) continue;
    const double scale =
        std::sqrt(difference.reference_squares / static_cast<double>(difference.elements));
    if (trial.is_made_up && comparison_.samples == 1 && IsSaturated(*value, *tensor)) {
      blind_spot_ = Quote(name) + " is saturated on made-up inputs";
    } else if (difference.max_absolute > kLoudNoise * scale && difference.rtol < kLoudNoise) {
      blind_spot_ = DescribeNoise(name, difference);
    } else {
      continue;
    }
    if (trial.is_made_up && !trial.change) blind_inputs_ = {trial.runs[0].inputs, trial.inputs};
    return;
  }
}

bool SideBySide::LookInside() {
  const Model& a = models_.a();
  const Model& b = models_.b();
  // The inner values of a real sample may take any amount of memory.
  const auto make_up = [&]() -> absl::StatusOr<Inputs> {
    const InputOptions options{.seed = options_.seed, .batch = 1};
    ABSL_ASSIGN_OR_RETURN(const ChosenSizes sizes, ChooseSizes(a, options, {}));
    ABSL_ASSIGN_OR_RETURN(NamedTensors first, MakeInputs(a, options, {}, sizes, {.gentle = true}));
    ABSL_ASSIGN_OR_RETURN(NamedTensors second,
                          CarryOver(a, first, b, pairing_.inputs, options_.seed));
    return Inputs{std::move(first), std::move(second)};
  };
  const absl::StatusOr<Inputs> inputs = blind_inputs_ ? *blind_inputs_ : make_up();
  return inputs.ok() && !is_fed_from_inside() && Fits(inputs->result, b) &&
         CompareInStretches(a, inputs->reference, b, inputs->result, pairing_.outputs,
                            options_.provider, comparison_);
}

void SideBySide::FailUnproven() {
  for (const OutputComparison& failure : unproven_) {
    const auto output =
        std::ranges::find(comparison_.outputs, failure.name, &OutputComparison::name);
    if (output == comparison_.outputs.end()) continue;
    output->difference.outside += failure.difference.outside;
    output->difference.atol = failure.difference.atol;
    output->difference.rtol = failure.difference.rtol;
  }
}

void SideBySide::NoteUntakenBranches() {
  // A branch that the two have in common is named once, as the reference has it.
  const bool same_branches = HaveSameOps(models_.a(), models_.b()) &&
                             reference_.NeverTaken().size() == result_.NeverTaken().size();
  absl::flat_hash_set<std::string> named;
  for (const ProbedModel* model : {&reference_, &result_}) {
    if (model == &result_ && same_branches) break;
    for (const Graph* scope : model->NeverTaken()) {
      if (named.insert(scope->path()).second) comparison_.never_taken.push_back(scope->path());
    }
  }
  if (!named.empty())
    AddNote("never taken, and so not tested: " + QuoteList(comparison_.never_taken, 4),
            comparison_);
}

Comparison SideBySide::Finish() {
  JudgeQueue(/*is_last=*/true);
  for (const OutputComparison& output : all_nan_) {
    if (std::ranges::count(comparison_.outputs, output.name, &OutputComparison::name) == 0)
      comparison_.outputs.push_back(output);
  }
  for (ProbedModel* model : {&reference_, &result_, &jittered_}) model->Unload();
  if (!blind_spot_.empty() && comparison_.passed()) {
    // Inner values that are rounded to a coarser type cannot agree.
    const bool looked = options_.rounding == 0 && LookInside();
    if (looked && comparison_.passed()) unproven_.clear();
    AddNote(
        absl::StrCat(blind_spot_, looked ? ", so inner values were compared too"
                                  : unproven_.empty()
                                      ? ", so a small fault could pass"
                                      : ", but no inner values could show that this is the cause"),
        comparison_);
  }
  FailUnproven();
  NoteUntakenBranches();
  return std::move(comparison_);
}

}  // namespace onnxedit
