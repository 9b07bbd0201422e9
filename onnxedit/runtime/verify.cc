// Holds an edited model against its original.
#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/compare.h"
#include "onnxedit/dims.h"
#include "onnxedit/runtime/judge.h"
#include "onnxedit/runtime/made_up_samples.h"
#include "onnxedit/runtime/shared_inputs.h"
#include "onnxedit/runtime/side_by_side.h"
#include "onnxedit/session.h"

namespace onnxedit {
namespace {

SideBySide::Options OptionsFor(Expectation expectation, const CompareOptions& given) {
  SideBySide::Options options{given.tolerance, given.provider, given.inputs.seed};
  options.must_agree = expectation != Expectation::kRuns;
  if (expectation == Expectation::kHalfPrecision) {
    options.tolerance.least_rtol = 5e-2;
    options.tolerance.least_atol = 1e-6;  // The smallest float16 is 6e-8.
    options.rounding = 0x1p-11;
    if (options.tolerance.atol && !options.tolerance.rtol) options.tolerance.rtol = 5e-2;
  }
  if (expectation == Expectation::kQuantized && !options.tolerance.rtol)
    options.tolerance.rtol = 0.5;
  return options;
}

// 8-bit weights move single elements far, so each float output is judged as a whole.
void JudgeAsQuantized(Comparison& comparison) {
  constexpr double kLargestRelativeError = 1.0 / 3;
  for (OutputComparison& output : comparison.outputs) {
    Difference& difference = output.difference;
    if (difference.atol == 0) continue;
    const double squared_error =
        difference.actual_squares + difference.reference_squares - (2 * difference.products);
    const bool is_near =
        squared_error <= std::pow(kLargestRelativeError, 2) * difference.reference_squares;
    difference.outside = is_near ? 0 : difference.unequal;
  }
}

// What is wrong if an output lacks a size that the edit declared for it. Runtimes only warn of
// that.
std::string BeliedDeclaration(const Model& original, const Model& edited, const NameMap& pairs,
                              const NamedTensors& outputs) {
  const NameMap reversed = Reversed(pairs);
  const absl::flat_hash_map<std::string, std::string> origins(reversed.begin(), reversed.end());
  for (const auto& [name, tensor] : outputs) {
    const Value* output = edited.graph().Find(name);
    const ValueShape now = output ? Declared(*output) : ValueShape();
    const Value* old = origins.contains(name) ? original.graph().Find(origins.at(name)) : nullptr;
    const Shape was = old ? Declared(*old).dims.value_or(Shape()) : Shape();
    for (size_t axis = 0; now.dims && axis < std::min(now.dims->size(), tensor.dims().size());
         ++axis) {
      const Dim& size = (*now.dims)[axis];
      if (size.is_constant() && size != tensor.dims()[axis] &&
          !(axis < was.size() && was[axis] == size)) {
        return absl::StrCat("the result declares ", Quote(name), " as ", now.ToString(),
                            " but gives ", FormatTensorType(tensor.type(), tensor.dims()));
      }
    }
  }
  return "";
}

// If the edit changed the batch and other fixed dims too: the original with only the others
// changed, which can then be held against the result row by row.
std::optional<Model> WithNewDimsButOldBatch(const Model& original, const Model& edited,
                                            const NameMap& inputs) {
  NamedDims dims;
  bool changes_batch = false;
  bool changes_others = false;
  for (const auto& [old_name, new_name] : inputs) {
    const Value& input = *original.graph().Find(old_name);
    const Shape was = Declared(input).dims.value_or(Shape());
    const Shape now = Declared(*edited.graph().Find(new_name)).dims.value_or(Shape());
    if (!input.is_input() || was.size() != now.size()) return std::nullopt;
    std::vector<DimSpec> specs(was.size(), "_");
    for (size_t axis = 0; axis < was.size(); ++axis) {
      if (!was[axis].is_constant() || was[axis] == now[axis]) continue;
      if (IsBatchAxis(original, input, axis)) {
        changes_batch = true;
      } else if (now[axis].is_constant()) {
        changes_others = true;
        specs[axis] = now[axis].constant().value_or(0);
      }
    }
    if (std::ranges::count(specs, DimSpec("_")) < std::ssize(specs))
      dims.emplace_back(old_name, specs);
  }
  if (!changes_batch || !changes_others) return std::nullopt;
  Model resized = original.Clone();
  return SetDims(resized, dims).ok() ? std::optional(std::move(resized)) : std::nullopt;
}

class Verifier {
 public:
  Verifier(const Model& original, const Model& edited, const Pairing& pairing,
           Expectation expectation, const CompareOptions& options)
      : original_(original),
        edited_(edited),
        pairing_(pairing),
        back_(Reversed(pairing.inputs)),
        expectation_(expectation),
        options_(options),
        sides_(original, edited, pairing, [&] {
          SideBySide::Options settings = OptionsFor(expectation, options);
          settings.inspect = [this](const NamedTensors& outputs) {
            return BeliedDeclaration(original_, edited_, pairing_.outputs, outputs);
          };
          return settings;
        }()) {}

  absl::StatusOr<Verification> Run() {
    original_error_ = sides_.LoadReference();
    const bool are_made_up = AreMadeUp(options_.samples);
    for (size_t i = 0; !are_made_up && i < options_.samples.size(); ++i) {
      ABSL_RETURN_IF_ERROR(AddGiven(options_.samples[i]));
      ABSL_RETURN_IF_ERROR(GoOn(options_.progress, i + 1, options_.samples.size()));
    }
    if (are_made_up || repeated_a_row_) ABSL_RETURN_IF_ERROR(AddMadeUp());
    result_.comparison = sides_.Finish();
    ABSL_RETURN_IF_ERROR(GoOn());
    if (expectation_ == Expectation::kQuantized && options_.tolerance.is_default())
      JudgeAsQuantized(result_.comparison);
    std::ranges::move(notes_, std::back_inserter(result_.comparison.notes));
    return Conclude();
  }

 private:
  uint64_t seed() const { return options_.inputs.seed; }

  // Runs the original on what the result is given, row by row if it must.
  absl::Status AddForBoth(const std::string& name, bool is_made_up, NamedTensors inputs) {
    ABSL_ASSIGN_OR_RETURN(NamedTensors carried,
                          CarryOver(edited_, inputs, original_, back_, seed()));
    std::optional<BatchChange> change;
    if (!Fits(carried, original_)) {
      change = BatchChange::Of(carried, original_);
      if (!change) return absl::OutOfRangeError("the original takes other dims");
    }
    return sides_.Add(name, is_made_up, {std::move(carried), std::move(inputs)}, change);
  }

  bool Record(const absl::Status& of_original) {
    original_ran_ |= of_original.ok();
    original_error_.Update(of_original);
    return of_original.ok();
  }

  // A sample may be made for the original or for the result, whose names and dims can differ.
  absl::Status AddGiven(const Sample& sample) {
    const absl::StatusOr<NamedTensors> for_original =
        ReadInputs(original_, sample, options_.inputs);
    if (for_original.ok() && sides_.is_fed_from_inside()) {
      Skip(sample, sides_.Add(sample.name, false, {*for_original, {}}));
      return absl::OkStatus();
    }
    absl::StatusOr<NamedTensors> inputs = ReadInputs(edited_, sample, options_.inputs);
    if (for_original.ok()) {
      absl::StatusOr<NamedTensors> carried =
          CarryOver(original_, *for_original, edited_, pairing_.inputs, seed());
      if (carried.ok() && Fits(*carried, edited_)) {
        Skip(sample, sides_.Add(sample.name, false, {*for_original, *std::move(carried)}));
        return absl::OkStatus();
      }
      const auto change = carried.ok() ? BatchChange::Of(*carried, edited_) : std::nullopt;
      if (change && !inputs.ok()) {
        // Equal rows would not show whether they mix, so made-up samples are added.
        repeated_a_row_ = true;
        std::vector<int64_t> rows;
        for (int64_t row = 0; row < change->taken; ++row) rows.push_back(row % change->given);
        inputs = change->Take(*carried, rows);
      }
    }
    if (!inputs.ok()) return for_original.ok() ? inputs.status() : for_original.status();
    const absl::Status status = sides_.is_fed_from_inside()
                                    ? absl::OutOfRangeError("the original takes other inputs")
                                    : AddForBoth(sample.name, false, *inputs);
    if (absl::IsOutOfRange(status)) {
      Record(status);
      sides_.AddForResult(sample.name, false, *std::move(inputs));
    } else {
      Skip(sample, status);
    }
    return absl::OkStatus();
  }

  void Skip(const Sample& sample, const absl::Status& of_original) {
    if (Record(of_original)) return;
    notes_.push_back(absl::StrCat("sample ", Quote(sample.name),
                                  " proves nothing, since the original fails on it"));
  }

  absl::Status AddMadeUp() {
    // A quantised model is far from its original on a sample as unnatural as zeros.
    const bool zeros = expectation_ != Expectation::kQuantized;
    const bool is_exact = expectation_ < Expectation::kHalfPrecision;
    const auto offer = [&](const std::string& name,
                           const NamedTensors& inputs) -> absl::StatusOr<bool> {
      const bool ran = Record(sides_.is_fed_from_inside() ? sides_.Add(name, true, {inputs, {}})
                                                          : AddForBoth(name, true, inputs));
      ABSL_RETURN_IF_ERROR(GoOn());
      return ran;
    };
    bool frees_dims = false;
    if (original_error_.ok() && sides_.is_fed_from_inside()) {
      ABSL_RETURN_IF_ERROR(OfferMadeUpSamples({original_, edited_, back_, false, is_exact, zeros},
                                              options_.inputs, offer));
    } else if (original_error_.ok()) {
      const absl::StatusOr<InputOptions> both = SuitBothButForTheBatch();
      frees_dims = both.ok() && both->dims.size() > options_.inputs.dims.size();
      ABSL_RETURN_IF_ERROR(
          OfferMadeUpSamples({edited_, original_, pairing_.inputs, true, is_exact, zeros},
                             both.value_or(options_.inputs), offer));
    }
    if (original_ran_ && !frees_dims) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(NamedTensors own, MakeInputs(edited_, options_.inputs));
    sides_.AddForResult(original_ran_ ? "sizes that the original does not take" : "sample", true,
                        std::move(own));
    return absl::OkStatus();
  }

  absl::StatusOr<InputOptions> SuitBothButForTheBatch() const {
    InputOptions options = options_.inputs;
    std::optional<Dim> old_batch;
    const auto fixed_batch = [&](const Value& input, size_t axis) {
      const Dim size = (*Declared(input).dims)[axis];
      if (!size.is_constant() || !IsBatchAxis(original_, input, axis)) return false;
      old_batch = size;
      return true;
    };
    ABSL_ASSIGN_OR_RETURN(options, SuitBoth(edited_, original_, back_, options, fixed_batch));
    // The original's own batch would leave nothing to tell apart.
    if (old_batch && *old_batch == options.batch) ++options.batch;
    return options;
  }

  absl::StatusOr<Verification> Conclude() {
    Comparison& comparison = result_.comparison;
    std::string error = comparison.broken;
    if (error.empty() && !comparison.failures.empty())
      error = std::string(comparison.failures[0].message());
    const bool original_is_broken = !original_ran_ && !absl::IsOutOfRange(original_error_);
    if (!error.empty() && original_is_broken)
      return Refused("cannot verify, since neither the result nor the original runs: ", error);
    if (original_is_broken && !AreMadeUp(options_.samples))
      return WithContext("cannot verify, since the original runs on no sample", original_error_);
    if (!error.empty()) return Fail("the result does not run: " + error);
    if (!sides_.inspection_fault().empty()) return Fail(sides_.inspection_fault());
    if (!original_ran_) {
      return OnlyRan(original_is_broken ? "the original does not run on those inputs"
                                        : std::string(original_error_.message()));
    }
    if (!sides_.is_fed_from_inside() && expectation_ != Expectation::kSameValues)
      NoteUnpaired(original_, edited_, pairing_, "the original", "the result", comparison);
    if (pairing_.outputs.empty()) return OnlyRan("it shares no output with the original");
    if (comparison.outputs.empty()) return OnlyRan("no sample gave outputs that could be");
    return ConcludeFromOutputs();
  }

  Verification ConcludeFromOutputs() {
    const Comparison& comparison = result_.comparison;
    const auto is_all_nan = [](const OutputComparison& output) {
      return output.difference.mismatch == Difference::kAllNan;
    };
    const OutputComparison& worst =
        *std::ranges::max_element(comparison.outputs, {}, [&](const OutputComparison& output) {
          return std::tuple(!output.difference.passed(), !is_all_nan(output),
                            output.difference.max_absolute);
        });
    const Difference& difference = worst.difference;
    std::string figure = difference.mismatch.empty()
                             ? absl::StrFormat("largest difference %.3g, in %s",
                                               difference.max_absolute, Quote(worst.name))
                             : absl::StrCat(Quote(worst.name), " is ", difference.mismatch);
    if (!difference.passed() && comparison.samples > 1)
      absl::StrAppend(&figure, " of ", Quote(worst.worst_sample));
    if (is_all_nan(worst)) return OnlyRan("both give only NaN in " + Quote(worst.name));
    if (difference.passed() && !comparison.passed()) return OnlyRan("its outputs are empty");
    result_.compared = expectation_ != Expectation::kRuns;
    if (!result_.compared && !difference.mismatch.empty())
      return OnlyRan("its outputs changed: " + figure);
    result_.passed = !result_.compared || comparison.passed();
    const std::string_view verdict = !result_.compared ? "the result runs"
                                     : result_.passed  ? "the result agrees with the original"
                                                       : "the result differs from the original";
    const std::string_view how = sides_.is_fed_from_inside() ? ", fed from its inner values"
                                 : sides_.compared_by_rows() ? ", row by row"
                                                             : "";
    result_.summary =
        absl::StrCat(verdict, how, " (", Count(comparison.samples, "sample"), "; ", figure, ")");
    if (!result_.passed && expectation_ >= Expectation::kHalfPrecision &&
        AreMadeUp(options_.samples))
      result_.summary += "; real samples would tell more";
    return result_;
  }

  Verification Fail(std::string summary) {
    result_.summary = std::move(summary);
    return result_;
  }

  Verification OnlyRan(std::string_view why) {
    result_.passed = true;
    result_.summary = absl::StrCat("the result runs; it was not compared, since ", why);
    return result_;
  }

  const Model& original_;
  const Model& edited_;
  const Pairing& pairing_;
  const NameMap back_;  // From the result's inputs to the original's values.
  Expectation expectation_;
  const CompareOptions& options_;
  SideBySide sides_;
  bool original_ran_ = false;
  // The first. It is kOutOfRange if the original cannot take the result's inputs at all.
  absl::Status original_error_;
  bool repeated_a_row_ = false;
  std::vector<std::string> notes_;
  Verification result_;
};

}  // namespace

absl::StatusOr<Verification> Verify(const Model& original, const Model& edited,
                                    Expectation expectation, const CompareOptions& options,
                                    const Lineage* lineage) {
  ABSL_RETURN_IF_ERROR(RuntimeVersion().status());
  const Pairing pairing =
      PairEdited(original, edited, lineage, expectation == Expectation::kSameValues);
  const std::optional<Model> resized = WithNewDimsButOldBatch(original, edited, pairing.inputs);
  if (!resized) return Verifier(original, edited, pairing, expectation, options).Run();
  ABSL_ASSIGN_OR_RETURN(Verification verification,
                        Verifier(*resized, edited, pairing, expectation, options).Run());
  verification.comparison.notes.emplace_back(
      "the original was given the new dims too, but for the batch, so only that was tested");
  return verification;
}

}  // namespace onnxedit
