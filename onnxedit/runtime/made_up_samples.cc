#include "onnxedit/runtime/made_up_samples.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/runtime/make_inputs.h"
#include "onnxedit/runtime/shared_inputs.h"
#include "onnxedit/runtime/thresholds.h"

namespace onnxedit {
namespace {

using Kind = SizeChoice::Kind;
using Fills = std::map<std::string, Fill>;

// In elements of all inputs. A small sample can afford a larger batch too. No sample is larger than
// both the first and kLargeSample.
constexpr int64_t kSmallSample = 1 << 12;
constexpr int64_t kLargeSample = 1 << 19;
constexpr size_t kMostFilledSamples = 32;
constexpr int kMostRetries = 48;

int64_t ElementsIn(const ChosenSizes& sizes) {
  int64_t elements = 0;
  for (const auto& [input, dims] : sizes.dims)
    elements += std::min(ElementCount(dims).value_or(INT32_MAX), int64_t{INT32_MAX});
  return elements;
}

size_t HashOf(const NamedTensors& inputs) {
  size_t hash = 0;
  for (const auto& [name, tensor] : inputs)
    hash = absl::HashOf(hash, name, tensor.dims(), tensor.bytes());
  return hash;
}

// Each input's fills alone, taking turns, and then together, for conditions on several inputs.
std::vector<Fills> Combine(const std::map<std::string, std::vector<Fill>>& by_input) {
  std::vector<Fills> all;
  for (size_t turn = 0; turn < kMostFilledSamples; ++turn) {
    for (const auto& [name, fills] : by_input) {
      if (turn < fills.size()) all.push_back({{name, fills[turn]}});
    }
  }
  for (size_t i = 0; i < all.size() && all.size() < kMostFilledSamples; ++i) {
    for (auto next = by_input.upper_bound(all[i].rbegin()->first); next != by_input.end(); ++next) {
      for (const Fill& fill : next->second) {
        Fills more = all[i];
        more[next->first] = fill;
        all.push_back(std::move(more));
      }
    }
  }
  all.resize(std::min(all.size(), kMostFilledSamples));
  return all;
}

std::string NameOf(const Fills& fills) {
  return absl::StrJoin(fills, ", ", [](std::string* out, const auto& entry) {
    const auto& [name, fill] = entry;
    absl::StrAppendFormat(out, "%s%s%g%s", Escape(name), fill.whole ? "=" : " with ",
                          static_cast<double>(fill.values[0]), fill.values.size() > 1 ? "..." : "");
  });
}

class Sampler {
 public:
  Sampler(const SampleSubject& subject, const InputOptions& options, SampleVisitor visit)
      : subject_(subject), model_(subject.model), options_(options), visit_(visit) {}

  absl::Status Run(const Thresholds& thresholds) {
    ABSL_ASSIGN_OR_RETURN(const ChosenSizes sizes, ChooseSizes(model_, options_, {}));
    ABSL_ASSIGN_OR_RETURN(NamedTensors first, MakeInputs(model_, options_, {}, sizes, {}));
    first_elements_ = ElementsIn(sizes);
    usual_.attempt = sizes.attempt;
    ABSL_ASSIGN_OR_RETURN(const bool first_ran, Offer("sample", std::move(first)));
    ran_ = first_ran;
    if (!ran_) {
      outcomes_.clear();  // The sample is the same again if it has no floats.
      ABSL_ASSIGN_OR_RETURN(gentle_, Try("sample", usual_, options_.batch, {.gentle = true}));
      ran_ = gentle_;
    }
    if (!ran_) ABSL_RETURN_IF_ERROR(Search("sample", {}, {}));
    if (RepeatsAName()) ABSL_RETURN_IF_ERROR(Search("unequal sizes", {.unequal = true}, {}));
    if (ran_) ABSL_RETURN_IF_ERROR(VarySizes(thresholds));
    for (const Fills& fills : Combine(thresholds.fills))
      ABSL_RETURN_IF_ERROR(Search(NameOf(fills), usual_, {.fills = fills}));
    ABSL_RETURN_IF_ERROR(VaryValues("a padded mask", {.padded = true}));
    if (!subject_.zeros) return absl::OkStatus();
    ABSL_RETURN_IF_ERROR(VaryValues("negative integers", {.negative = true}));
    return Search("zeros", usual_, {.zeros = true}, /*grows=*/false);
  }

 private:
  bool RepeatsAName() const {
    return std::ranges::any_of(model_.required_inputs(), [](const Value* input) {
      const Shape dims = Declared(*input).dims.value_or(Shape());
      return std::ranges::any_of(
          dims, [&](const Dim& dim) { return dim.symbol() && std::ranges::count(dims, dim) > 1; });
    });
  }

  absl::Status VarySizes(const Thresholds& thresholds) {
    const auto vary = [&](const std::string& name, Kind kind, int64_t batch) {
      SizeChoice choice = usual_;
      choice.kind = kind;
      return Try(name, choice, batch, {});
    };
    const int64_t batch = first_elements_ <= kSmallSample ? options_.batch + 1 : 1;
    ABSL_ASSIGN_OR_RETURN(const bool other_ran, vary("other sizes", Kind::kOther, batch));
    if (!other_ran) ABSL_RETURN_IF_ERROR(vary("another batch", Kind::kUsual, batch).status());
    ABSL_ASSIGN_OR_RETURN(const bool one_ran, vary("size 1", Kind::kOne, 1));
    if (!one_ran) ABSL_RETURN_IF_ERROR(vary("batch 1", Kind::kUsual, 1).status());
    ABSL_RETURN_IF_ERROR(vary("odd sizes", Kind::kOdd, 1).status());
    ABSL_RETURN_IF_ERROR(vary("an empty cache", Kind::kEmptyCache, 1).status());
    for (const auto& fixed : thresholds.sizes) {
      SizeChoice choice = usual_;
      choice.fixed = fixed;
      const std::string name = absl::StrCat(Escape(fixed.first.ToString()), "=", fixed.second);
      ABSL_RETURN_IF_ERROR(Try(name, choice, 1, {}).status());
    }
    return absl::OkStatus();
  }

  // At the usual sizes, so that it is a repeat, and is not run, if it concerns no input.
  absl::Status VaryValues(const std::string& name, const ValueChoice& values) {
    SizeChoice choice = usual_;
    return ran_ ? Try(name, choice, options_.batch, values).status() : absl::OkStatus();
  }

  // Until the reference runs: at batch 1, at the usual batch, and then at ever larger sizes. The
  // first sizes that it runs on become the usual ones.
  absl::Status Search(const std::string& name, SizeChoice choice, const ValueChoice& values,
                      bool grows = true) {
    if (ran_) {
      ABSL_ASSIGN_OR_RETURN(const bool ran, Try(name, choice, 1, values));
      if (ran) return absl::OkStatus();
    }
    for (;; ++choice.attempt) {
      ABSL_ASSIGN_OR_RETURN(const bool ran, Try(name, choice, options_.batch, values));
      if (ran && !std::exchange(ran_, true)) usual_ = choice;
      if (ran || !grows || !HasAttemptAfter(choice.attempt) || ++retries_ > kMostRetries)
        return absl::OkStatus();
    }
  }

  // Whether the reference runs on that sample. It moves `choice` on to the attempt that was taken.
  absl::StatusOr<bool> Try(const std::string& name, SizeChoice& choice, int64_t batch,
                           ValueChoice values) {
    values.gentle |= gentle_;
    InputOptions options = options_;
    options.batch = batch;
    const absl::StatusOr<ChosenSizes> sizes = ChooseSizes(model_, options, {}, choice);
    if (!sizes.ok() || ElementsIn(*sizes) > std::max(kLargeSample, 2 * first_elements_))
      return false;
    // Sizes that inference faults may crash the runtime, unless it has just run on them.
    const bool is_known_to_run = choice.kind == Kind::kUsual && !choice.fixed &&
                                 batch == options_.batch && sizes->attempt == usual_.attempt &&
                                 choice.unequal == usual_.unequal;
    if (!sizes->suit && !is_known_to_run && !SuitOtherReference(*sizes)) return false;
    choice.attempt = sizes->attempt;
    // A value that the input's type cannot hold makes no sample.
    absl::StatusOr<NamedTensors> inputs = MakeInputs(model_, options, {}, *sizes, values);
    return inputs.ok() ? Offer(name, *std::move(inputs)) : false;
  }

  // Sizes that only the result cannot take are the very ones to try.
  bool SuitOtherReference(const ChosenSizes& sizes) const {
    if (!subject_.other_is_reference) return false;
    absl::flat_hash_map<const Value*, Dims> theirs;
    for (const auto& [name, own_name] : subject_.inputs) {
      const auto own = sizes.dims.find(model_.graph().Find(own_name));
      if (own == sizes.dims.end()) continue;
      const Value* input = subject_.other.graph().Find(name);
      Dims& dims = theirs[input] = own->second;
      // A fixed batch is run a few rows at a time.
      const Shape declared = Declared(*input).dims.value_or(Shape());
      for (size_t axis = 0; axis < std::min(dims.size(), declared.size()); ++axis)
        dims[axis] = declared[axis].constant().value_or(dims[axis]);
    }
    return Suits(subject_.other, theirs);
  }

  absl::StatusOr<bool> Offer(const std::string& name, NamedTensors inputs) {
    const auto [outcome, is_new] = outcomes_.try_emplace(HashOf(inputs));
    if (is_new) {
      ABSL_ASSIGN_OR_RETURN(outcome->second, visit_(name, std::move(inputs)));
    }
    return outcome->second;
  }

  const SampleSubject& subject_;
  const Model& model_;
  const InputOptions& options_;
  SampleVisitor visit_;
  SizeChoice usual_;
  bool ran_ = false;
  bool gentle_ = false;
  int64_t first_elements_ = 0;
  int retries_ = 0;
  absl::flat_hash_map<size_t, bool> outcomes_;  // By a hash of the inputs.
};

}  // namespace

bool AreMadeUp(const std::vector<Sample>& samples) {
  return std::ranges::all_of(
      samples, [](const Sample& sample) { return sample.files.empty() && sample.tensors.empty(); });
}

absl::Status OfferMadeUpSamples(const SampleSubject& subject, const InputOptions& options,
                                SampleVisitor visit) {
  Thresholds thresholds = FindThresholds(subject.model, subject.on_the_edge);
  Thresholds others = FindThresholds(subject.other, subject.on_the_edge);
  const auto add_new = [](const auto& from, auto& to) {
    for (const auto& entry : from) {
      if (std::ranges::count(to, entry) == 0) to.push_back(entry);
    }
  };
  for (const auto& [theirs, ours] : subject.inputs) {
    if (others.fills.contains(theirs)) add_new(others.fills[theirs], thresholds.fills[ours]);
  }
  add_new(others.sizes, thresholds.sizes);
  return Sampler(subject, options, visit).Run(thresholds);
}

}  // namespace onnxedit
