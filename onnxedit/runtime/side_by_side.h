// Runs two models on the same samples, for Compare and Verify.
#ifndef ONNXEDIT_RUNTIME_SIDE_BY_SIDE_H_
#define ONNXEDIT_RUNTIME_SIDE_BY_SIDE_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "onnxedit/compare.h"
#include "onnxedit/runtime/pairing.h"
#include "onnxedit/runtime/probed_model.h"
#include "onnxedit/runtime/rows.h"
#include "onnxedit/runtime/same_draws.h"

namespace onnxedit {

// The reference runs on each sample at once, and the result when some have gathered. So if the
// samples are few or small, only one model is in memory at a time.
class SideBySide {
 public:
  struct Options {
    Tolerance tolerance = {};
    std::string provider = "cpu";
    uint64_t seed = 0;
    // The relative error of a coarser type that the result computes in.
    double rounding = 0;
    // If not, differences are only reported, and so the noise is not measured.
    bool must_agree = true;
    // Says what is wrong with the result's outputs in themselves, if anything is.
    std::function<std::string(const NamedTensors&)> inspect = nullptr;
  };
  struct Inputs {
    NamedTensors reference;
    NamedTensors result;
  };

  // The models must outlive it.
  SideBySide(const Model& reference, const Model& result, Pairing pairing, Options options);

  // Whether the result takes inner values of the reference, which Add then adds to its inputs.
  bool is_fed_from_inside() const { return !inner_inputs_.empty(); }
  absl::Status LoadReference() { return reference_.Load(); }

  // Fails, and drops the sample, if the reference does not run on it, or blows up on the first
  // made-up one. With `change`, it runs a few
  // rows at a time.
  absl::Status Add(const std::string& name, bool is_made_up, Inputs inputs,
                   std::optional<BatchChange> change = {});
  // A sample that only the result can take, and must run on.
  void AddForResult(const std::string& name, bool is_made_up, NamedTensors inputs);
  Comparison Finish();

  // What follows holds after Finish.
  const absl::Status& result_load_error() const { return result_load_error_; }
  const std::string& inspection_fault() const { return inspection_fault_; }
  bool compared_by_rows() const { return compared_by_rows_; }
  // Of the sample with most elements outside the tolerance, or else of the first.
  const std::optional<Inputs>& worst_inputs() const { return worst_inputs_; }
  const SameDraws& models() const { return models_; }

 private:
  struct ReferenceRun {
    std::vector<int64_t> rows;
    NamedTensors inputs;
    NamedTensors outputs;  // Under the result's names.
  };
  struct Trial {
    std::string name;
    bool is_made_up;
    NamedTensors inputs;
    std::optional<BatchChange> change;
    std::vector<ReferenceRun> runs;
    int64_t most_trips = ProbedModel::kNoLimit;
    absl::StatusOr<NamedTensors> outputs = NamedTensors();
  };

  absl::StatusOr<NamedTensors> RunResult(const Trial& trial);
  void Enqueue(Trial trial);
  void JudgeQueue(bool is_last);
  void Judge(Trial& trial);
  std::vector<OutputComparison> Judge(const Trial& trial, const ReferenceRun& run);
  void CheckThatOutputsFollow(const Trial& trial, std::vector<OutputComparison>& outputs);
  void FindBlindSpot(const Trial& trial, const std::vector<OutputComparison>& outputs);
  bool LookInside();
  void FailUnproven();
  void NoteUntakenBranches();

  SameDraws models_;
  Pairing pairing_;
  Options options_;
  NameMap inner_inputs_;
  ProbedModel reference_;
  ProbedModel jittered_;
  ProbedModel result_;
  std::vector<Trial> queue_;
  size_t queued_bytes_ = 0;
  bool reference_ran_ = false;
  bool result_ran_ = false;
  bool has_blown_up_ = false;

  Comparison comparison_;
  // Outputs that were all NaN on both sides, which count only if no sample gave numbers.
  std::vector<OutputComparison> all_nan_;
  // The failures of outputs that only loud noise excuses. They count unless inner values agree.
  std::vector<OutputComparison> unproven_;
  // Why an output that passed could hide a fault, and the made-up sample that showed it.
  std::string blind_spot_;
  std::optional<Inputs> blind_inputs_;
  absl::Status result_load_error_;
  std::string inspection_fault_;
  bool compared_by_rows_ = false;
  std::optional<Inputs> worst_inputs_;
  int64_t worst_outside_ = -1;
};

}  // namespace onnxedit

#endif  // ONNXEDIT_RUNTIME_SIDE_BY_SIDE_H_
