#include "onnxedit/compare.h"

#include <algorithm>

#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/runtime/by_name.h"
#include "onnxedit/runtime/layers.h"
#include "onnxedit/runtime/shared_inputs.h"
#include "onnxedit/select.h"
#include "onnxedit/session.h"

namespace onnxedit {
namespace {

std::vector<Sample> SamplesOf(const CompareOptions& options) {
  return options.samples.empty() ? *FindSamples({}, {}) : options.samples;
}

// Goes on past a sample that fails, unless all do.
absl::Status ForEachSample(const CompareOptions& options, Comparison& comparison,
                           absl::FunctionRef<absl::Status(const Sample&)> visit) {
  const std::vector<Sample> samples = SamplesOf(options);
  for (size_t i = 0; i < samples.size(); ++i) {
    if (const absl::Status status = visit(samples[i]); !status.ok())
      comparison.failures.push_back(status);
    ABSL_RETURN_IF_ERROR(GoOn(options.progress, i + 1, samples.size()));
  }
  return comparison.failures.size() == samples.size() ? comparison.failures[0] : absl::OkStatus();
}

void NoteUnmatched(const Model& own, const Model& other, std::string_view which,
                   Comparison& comparison) {
  std::vector<std::string> names = NamesOf(own.graph().outputs());
  std::erase_if(names, [&](const std::string& name) {
    const Value* namesake = other.graph().Find(name);
    return namesake && namesake->is_output();
  });
  if (!names.empty())
    comparison.notes.push_back(absl::StrCat("only the ", which, " model has ", QuoteList(names)));
}

// A sequence's elements come back as NAME[0], NAME[1], ...
std::string_view SequenceOf(std::string_view name) {
  return name.ends_with(']') ? name.substr(0, name.rfind('[')) : "";
}

}  // namespace

bool Comparison::passed() const {
  const auto elements = [](const OutputComparison& output) { return output.difference.elements; };
  return failures.empty() && !divergence && std::ranges::any_of(outputs, elements) &&
         std::ranges::all_of(
             outputs, [](const OutputComparison& output) { return output.difference.passed(); });
}

void Comparison::Add(const std::string& sample, const NamedTensors& actual,
                     const NamedTensors& reference, const Tolerance& tolerance) {
  ++samples;
  absl::flat_hash_map<std::string, size_t> places;
  for (const OutputComparison& output : outputs) places.emplace(output.name, places.size());
  const auto entry_for = [&](std::string_view name) -> OutputComparison& {
    const auto [place, is_new] = places.try_emplace(name, outputs.size());
    return is_new ? outputs.emplace_back(std::string(name)) : outputs[place->second];
  };
  const ByName actuals(actual);
  const ByName references(reference);
  for (const auto& [own, other] :
       {std::pair(&reference, &actuals), std::pair(&actual, &references)}) {
    for (const auto& [name, tensor] : *own) {
      const std::string_view sequence = SequenceOf(name);
      if (!sequence.empty() && !other->Find(name) && other->Find(absl::StrCat(sequence, "[0]"))) {
        entry_for(sequence).difference.mismatch = "the sequences differ in length";
      }
    }
  }
  for (const auto& [name, wanted] : reference) {
    const Tensor* got = actuals.Find(name);
    if (got == nullptr) continue;
    OutputComparison& output = entry_for(name);
    const Difference difference = Measure(*got, wanted, tolerance);
    if (output.worst_sample.empty() || difference.max_absolute > output.difference.max_absolute)
      output.worst_sample = sample;
    output.difference.Merge(difference);
    if (!IsFloat(wanted.type()) || got->dims() != wanted.dims() || ClassCount(wanted) < 2) continue;
    const auto ours = TopClasses(*got, 1);
    const auto theirs = TopClasses(wanted, 1);
    for (size_t row = 0; row < std::min(ours.size(), theirs.size()); ++row) {
      ++output.rows;
      output.rows_agreeing += ours[row][0].index == theirs[row][0].index ? 1 : 0;
    }
  }
}

absl::StatusOr<Comparison> Compare(const Model& a, const Model& b, const CompareOptions& options) {
  Comparison comparison;
  NoteUnmatched(a, b, "first", comparison);
  NoteUnmatched(b, a, "second", comparison);
  ABSL_ASSIGN_OR_RETURN(InputOptions both, SuitBoth(a, b, options.inputs));
  const std::vector<Sample> samples = SamplesOf(options);
  const bool flips =
      samples.size() == 1 && samples[0].files.empty() && samples[0].tensors.empty() && HasFlag(a);
  std::array<std::optional<Session>, 2> sessions;
  const auto run = [&](int side, const NamedTensors& inputs) -> absl::StatusOr<NamedTensors> {
    std::optional<Session>& session = sessions[side];
    if (!session) {
      ABSL_ASSIGN_OR_RETURN(session,
                            Session::Create(side == 0 ? a : b, {.provider = options.provider}));
    }
    absl::StatusOr<NamedTensors> outputs = session->Run(inputs);
    if (samples.size() == 1 && !flips)
      session.reset();  // Then only one model is in memory at a time.
    return outputs;
  };
  const auto inputs_for =
      [&](const Sample& sample) -> absl::StatusOr<std::pair<NamedTensors, NamedTensors>> {
    ABSL_ASSIGN_OR_RETURN(NamedTensors first, ReadInputs(a, sample, both));
    ABSL_ASSIGN_OR_RETURN(NamedTensors second, CarryOver(a, first, b, options.inputs.seed));
    return std::pair(std::move(first), std::move(second));
  };
  bool reference_ran = false;
  const auto compare = [&](const Sample& sample) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const auto inputs, inputs_for(sample));
    const absl::StatusOr<NamedTensors> reference = run(0, inputs.first);
    reference_ran = reference.ok();
    if (!reference.ok()) return WithContext("the first model", reference.status());
    const absl::StatusOr<NamedTensors> actual = run(1, inputs.second);
    if (!actual.ok()) return WithContext("the second model", actual.status());
    comparison.Add(sample.name, *actual, *reference, options.tolerance);
    return absl::OkStatus();
  };
  ABSL_RETURN_IF_ERROR(ForEachSample(options, comparison, compare));
  if (flips && comparison.passed()) {
    both.flags = !both.flags;
    // The other branch may want other inputs, as a decoder without its cache does.
    const absl::Status status = compare({"flags flipped", {}});
    if (reference_ran) ABSL_RETURN_IF_ERROR(status);
    if (comparison.passed()) both.flags = !both.flags;
  }
  if (!options.layers) return comparison;

  for (std::optional<Session>& session : sessions) session.reset();
  const auto worst = std::ranges::max_element(
      comparison.outputs, {},
      [](const OutputComparison& output) { return output.difference.outside; });
  const auto chosen = worst == comparison.outputs.end()
                          ? samples.begin()
                          : std::ranges::find(samples, worst->worst_sample, &Sample::name);
  ABSL_ASSIGN_OR_RETURN(const auto inputs,
                        inputs_for(chosen == samples.end() ? samples[0] : *chosen));
  ABSL_RETURN_IF_ERROR(CompareLayers(a, inputs.first, b, inputs.second, options, comparison));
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
  std::optional<Session> session;
  std::vector<std::string> session_outputs;
  ABSL_RETURN_IF_ERROR(
      ForEachSample(options, comparison, [&](const Sample& sample) -> absl::Status {
        const auto saved = sample_count == 1 && expected.size() == 1
                               ? expected.begin()
                               : std::ranges::find(expected, sample.name, &Sample::name);
        if (saved == expected.end())
          return NotFound("there are no expected outputs for sample ", Quote(sample.name),
                          "; they pair up by name");
        ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> given, NamesIn(*saved));
        std::vector<std::string> names;
        for (const std::string& name : given) {
          const Value* value = model.graph().Find(name);
          if (!value) value = model.graph().Find(SequenceOf(name));
          if (!value && comparison.samples == 0)
            comparison.notes.push_back("the model has no value " + Quote(name));
          if (value && (!value->is_input() || value->is_output())) names.push_back(value->name());
        }
        if (names.empty() && sample_count > 1)
          return NotFound("the model has none of the values expected for sample ",
                          Quote(sample.name));
        if (names.empty()) return absl::OkStatus();
        if (!session || names != session_outputs) {
          ABSL_ASSIGN_OR_RETURN(
              session, Session::Create(model, {.outputs = names, .provider = options.provider}));
          session_outputs = names;
        }
        ABSL_ASSIGN_OR_RETURN(const NamedTensors inputs, ReadInputs(model, sample, options.inputs));
        ABSL_ASSIGN_OR_RETURN(const NamedTensors actual, session->Run(inputs));
        ABSL_ASSIGN_OR_RETURN(const NamedTensors reference, ReadSample(*saved, actual));
        comparison.Add(sample.name, actual, reference, options.tolerance);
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
