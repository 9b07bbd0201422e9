#include "onnxedit/compare.h"

#include <algorithm>

#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/runtime/judge.h"
#include "onnxedit/runtime/layers.h"
#include "onnxedit/runtime/made_up_samples.h"
#include "onnxedit/runtime/shared_inputs.h"
#include "onnxedit/runtime/side_by_side.h"
#include "onnxedit/select.h"
#include "onnxedit/session.h"

namespace onnxedit {
namespace {

std::vector<Sample> SamplesOf(const CompareOptions& options) {
  return options.samples.empty() ? *FindSamples({}, {}) : options.samples;
}

// Goes on past a sample that fails, unless all do.
absl::Status ForEachSample(const CompareOptions& options, std::vector<absl::Status>& failures,
                           absl::FunctionRef<absl::Status(const Sample&)> visit) {
  const std::vector<Sample> samples = SamplesOf(options);
  for (size_t i = 0; i < samples.size(); ++i) {
    if (const absl::Status status = visit(samples[i]); !status.ok()) failures.push_back(status);
    ABSL_RETURN_IF_ERROR(GoOn(options.progress, i + 1, samples.size()));
  }
  return failures.size() == samples.size() ? failures[0] : absl::OkStatus();
}

}  // namespace

absl::StatusOr<Comparison> Compare(const Model& a, const Model& b, const CompareOptions& options) {
  const Pairing pairing = PairByName(a, b);
  ABSL_ASSIGN_OR_RETURN(const InputOptions both, SuitBoth(a, b, pairing.inputs, options.inputs));
  SideBySide sides(a, b, pairing, {options.tolerance, options.provider, options.inputs.seed});
  ABSL_RETURN_IF_ERROR(WithContext("the first model", sides.LoadReference()));
  const bool is_made_up = AreMadeUp(options.samples);
  const auto add = [&](const std::string& name, NamedTensors first) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(NamedTensors second,
                          CarryOver(a, first, b, pairing.inputs, options.inputs.seed));
    return WithContext("the first model",
                       sides.Add(name, is_made_up, {std::move(first), std::move(second)}));
  };
  std::vector<absl::Status> failures;
  absl::Status first_error;
  if (is_made_up) {
    ABSL_RETURN_IF_ERROR(OfferMadeUpSamples(
        {a, b, Reversed(pairing.inputs), false, options.tolerance.is_default()}, both,
        [&](const std::string& name, NamedTensors inputs) -> absl::StatusOr<bool> {
          const absl::Status status = add(name, std::move(inputs));
          first_error.Update(status);
          ABSL_RETURN_IF_ERROR(GoOn());
          return status.ok();
        }));
  } else {
    ABSL_RETURN_IF_ERROR(
        ForEachSample(options, failures, [&](const Sample& sample) -> absl::Status {
          ABSL_ASSIGN_OR_RETURN(NamedTensors inputs, ReadInputs(a, sample, both));
          return add(sample.name, std::move(inputs));
        }));
  }
  Comparison comparison = sides.Finish();
  ABSL_RETURN_IF_ERROR(GoOn());
  ABSL_RETURN_IF_ERROR(WithContext("the second model", sides.result_load_error()));
  for (const absl::Status& failure : comparison.failures)
    failures.push_back(WithContext("the second model", failure));
  comparison.failures = std::move(failures);
  if (comparison.samples == 0 && comparison.broken.empty())
    return is_made_up ? first_error : comparison.failures.back();
  NoteUnpaired(a, b, pairing, "the first model", "the second model", comparison);
  if (const auto& inputs = sides.worst_inputs(); options.layers && inputs) {
    ABSL_RETURN_IF_ERROR(CompareLayers(sides.models().a(), inputs->reference, sides.models().b(),
                                       inputs->result, options, comparison));
  }
  return comparison;
}

absl::StatusOr<Comparison> Compare(const Model& model, const std::vector<Sample>& expected,
                                   const CompareOptions& options) {
  Comparison comparison;
  const size_t sample_count = SamplesOf(options).size();
  if (expected.size() > sample_count) {
    comparison.notes.push_back(absl::StrCat("there are outputs for ",
                                            Count(std::ssize(expected), "sample"),
                                            ", but inputs for ", sample_count));
  }
  if (DrawsRandomNumbers(model))
    comparison.notes.emplace_back("the model draws random numbers, and not those that were saved");
  std::optional<ProbedModel> session;
  std::optional<ProbedModel> jittered;
  std::vector<std::string> session_outputs;
  ABSL_RETURN_IF_ERROR(
      ForEachSample(options, comparison.failures, [&](const Sample& sample) -> absl::Status {
        const auto saved = sample_count == 1 && expected.size() == 1
                               ? expected.begin()
                               : std::ranges::find(expected, sample.name, &Sample::name);
        if (saved == expected.end())
          return NotFound("there are no expected outputs for sample ", Quote(sample.name),
                          "; they pair up by name");
        ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> given, NamesIn(*saved));
        std::vector<std::string> names;
        for (const std::string& name : given) {
          const Value* value = OwnerOf(name, model);
          if (!value && comparison.samples == 0)
            comparison.notes.push_back("the model has no value " + Quote(name));
          if (value && (!value->is_input() || value->is_output())) names.push_back(value->name());
        }
        if (names.empty() && sample_count > 1)
          return NotFound("the model has none of the values expected for sample ",
                          Quote(sample.name));
        if (names.empty()) return absl::OkStatus();
        if (!session || names != session_outputs) {
          const SessionOptions settings{.outputs = names, .provider = options.provider};
          session.emplace(model, settings);
          jittered.emplace(model, settings, 0);
          session_outputs = names;
        }
        ABSL_ASSIGN_OR_RETURN(const NamedTensors inputs, ReadInputs(model, sample, options.inputs));
        ABSL_ASSIGN_OR_RETURN(const NamedTensors actual, session->Run(inputs));
        ABSL_ASSIGN_OR_RETURN(const NamedTensors reference, ReadSample(*saved, actual));
        const auto rerun = [&] { return jittered->Run(inputs); };
        // The noise that random draws add would excuse anything.
        const NamedTensors plain = DrawsRandomNumbers(model) ? NamedTensors() : actual;
        ++comparison.samples;
        MergeOutputs(MeasureBeyondNoise(sample.name, actual, reference, options.tolerance, plain,
                                        rerun, comparison),
                     comparison);
        return absl::OkStatus();
      }));
  for (const Node* node :
       options.layers ? SortedNodes(model.graph()) : std::vector<const Node*>()) {
    for (const OutputComparison& output : comparison.outputs) {
      if (std::ranges::count(node->proto().output(), output.name) == 0) continue;
      ++comparison.inner_values;
      if (!comparison.divergence && !output.difference.passed()) {
        comparison.divergence = {node->name(), node->op_type(), output.name, output.difference};
      }
    }
  }
  return comparison;
}

}  // namespace onnxedit
