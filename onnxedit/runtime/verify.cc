// Holds an edited model against its original.
#include <algorithm>

#include "absl/strings/str_format.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/compare.h"
#include "onnxedit/edit/batch_axis.h"
#include "onnxedit/runtime/shared_inputs.h"
#include "onnxedit/select.h"
#include "onnxedit/session.h"
#include "onnxedit/shape/ops.h"
#include "onnxedit/shapes.h"

namespace onnxedit {
namespace {

constexpr int64_t kMostRows = 8;

// Part `part` of `parts` along `axis`, repeated `times`.
Tensor Rows(const Tensor& tensor, size_t axis, int64_t part, int64_t parts, int64_t times) {
  Dims dims = tensor.dims();
  const int64_t outer = ElementCount(std::span(dims).first(axis)).value_or(0);
  const size_t size = outer == 0 ? 0 : tensor.bytes().size() / outer / parts;
  std::string bytes;
  for (int64_t i = 0; i < outer * times; ++i)
    bytes += tensor.bytes().substr(((i / times * parts) + part) * size, size);
  dims[axis] = dims[axis] / parts * times;
  return Tensor::FromBytes(tensor.type(), dims, std::move(bytes)).value_or(tensor);
}

// The one axis on which `dims` is not what `wanted` allows.
std::optional<size_t> OddAxis(const Dims& dims, const Shape& wanted) {
  std::vector<size_t> odd;
  for (size_t axis = 0; dims.size() == wanted.size() && axis < dims.size(); ++axis) {
    if (wanted[axis].is_constant() && wanted[axis] != dims[axis]) odd.push_back(axis);
  }
  return odd.size() == 1 ? std::optional(odd[0]) : std::nullopt;
}

class Verifier {
 public:
  Verifier(const Model& original, const Model& edited, Expectation expectation,
           const CompareOptions& options)
      : original_(original), edited_(edited), expectation_(expectation), options_(options) {
    if (!options.tolerance.rtol && expectation == Expectation::kHalfPrecision)
      options_.tolerance.rtol = 5e-2;
    if (!options.tolerance.rtol && expectation == Expectation::kQuantized)
      options_.tolerance.rtol = 0.5;
  }

  absl::StatusOr<Verification> Run() {
    ABSL_RETURN_IF_ERROR(RuntimeVersion().status());
    if (expectation_ == Expectation::kSameValues) return OfPart();
    // Inputs that suit both, or else the result alone.
    const absl::StatusOr<InputOptions> both = SuitBoth(edited_, original_, options_.inputs);
    ABSL_ASSIGN_OR_RETURN(const NamedTensors inputs,
                          MakeInputs(edited_, both.value_or(options_.inputs)));
    const bool frees_batch = both.ok() && expectation_ == Expectation::kSameResults && FreesBatch();
    if (frees_batch || !both.ok()) {
      // Not the batch that the original has, or there would be nothing to tell apart.
      InputOptions other = options_.inputs;
      const std::vector<BatchAxis> axes = FindBatchAxes(original_, InferShapes(original_));
      for (const auto& [input, axis, why_not] : axes) {
        if (axis && (*InferShapes(original_)[*input].dims)[*axis] == other.batch) ++other.batch;
      }
      ABSL_ASSIGN_OR_RETURN(const NamedTensors own, MakeInputs(edited_, other));
      return OfOtherDims(own);
    }
    const absl::StatusOr<NamedTensors> actual = RunOnce(edited_, inputs);
    const absl::StatusOr<NamedTensors> carried =
        CarryOver(edited_, inputs, original_, options_.inputs.seed);
    const absl::StatusOr<NamedTensors> reference =
        carried.ok() ? RunOnce(original_, *carried) : carried;
    if (!actual.ok()) return Broken(actual.status(), reference.status());
    if (BeliesDeclarations(*actual)) return result_;
    if (!reference.ok()) return OnlyRan("the original does not run on those inputs");
    result_.comparison.Add("sample", *actual, Renamed(*reference), options_.tolerance);
    return Conclude("");
  }

 private:
  absl::StatusOr<NamedTensors> RunOnce(const Model& model, const NamedTensors& inputs,
                                       std::vector<std::string> outputs = {}) const {
    ABSL_ASSIGN_OR_RETURN(
        const Session session,
        Session::Create(model, {.outputs = std::move(outputs), .provider = options_.provider}));
    return session.Run(inputs);
  }

  // Outputs that were renamed go by their position.
  NamedTensors Renamed(NamedTensors outputs) const {
    const std::vector<std::string> before = NamesOf(original_.graph().outputs());
    const std::vector<std::string> after = NamesOf(edited_.graph().outputs());
    if (before.size() != after.size() || outputs.size() != after.size()) return outputs;
    for (size_t i = 0; i < after.size(); ++i) {
      if (outputs[i].first == before[i]) outputs[i].first = after[i];
    }
    return outputs;
  }

  bool FreesBatch() const {
    return std::ranges::any_of(edited_.required_inputs(), [&](const Value* input) {
      const Value* old = Counterpart(edited_, *input, original_);
      const Shape now = InferShapes(edited_)[*input].dims.value_or(Shape());
      const Shape was = old ? InferShapes(original_)[*old].dims.value_or(Shape()) : Shape();
      return !std::ranges::equal(
          now, was, [](const Dim& a, const Dim& b) { return a.is_constant() || !b.is_constant(); });
    });
  }

  absl::StatusOr<Verification> OfPart() {
    ABSL_ASSIGN_OR_RETURN(const NamedTensors inputs, MakeInputs(original_, options_.inputs));
    std::vector<std::string> boundary = NamesOf(edited_.required_inputs());
    std::ranges::copy(NamesOf(edited_.graph().outputs()), std::back_inserter(boundary));
    ABSL_ASSIGN_OR_RETURN(const NamedTensors values, RunOnce(original_, inputs, boundary));
    const absl::StatusOr<NamedTensors> actual = RunOnce(edited_, values);
    if (!actual.ok()) return Broken(actual.status(), absl::OkStatus());
    result_.comparison.Add("sample", *actual, values, options_.tolerance);
    return Conclude(", fed from its inner values");
  }

  // After a change of batch, each sample must give what it gave alone.
  absl::StatusOr<Verification> OfOtherDims(const NamedTensors& inputs) {
    const absl::StatusOr<NamedTensors> actual = RunOnce(edited_, inputs);
    const absl::StatusOr<Session> session =
        Session::Create(original_, {.provider = options_.provider});
    if (!actual.ok()) return Broken(actual.status(), session.status());
    if (BeliesDeclarations(*actual)) return result_;
    std::vector<std::optional<size_t>> axes;
    std::optional<std::pair<int64_t, int64_t>> batch;  // Old and new.
    bool only_batch = session.ok() && expectation_ != Expectation::kRuns;
    for (const auto& [name, tensor] : inputs) {
      const Value* old = original_.graph().Find(name);
      const Shape was = old ? InferShapes(original_)[*old].dims.value_or(Shape()) : Shape();
      const std::optional<size_t> axis = axes.emplace_back(OddAxis(tensor.dims(), was));
      const auto fits = [](int64_t size, const Dim& dim) {
        return !dim.is_constant() || dim == size;
      };
      if (!axis) {
        only_batch &= std::ranges::equal(tensor.dims(), was, fits);
        continue;
      }
      const std::pair change(was[*axis].constant().value_or(0), tensor.dims()[*axis]);
      only_batch &= batch.value_or(change) == change && change.first > 0 && change.second > 0 &&
                    IsBatchAxis(*old, *axis);
      batch = change;
    }
    if (!only_batch || !batch) return OnlyRan("the original takes other dims");
    const auto [old_batch, new_batch] = *batch;
    for (int64_t row = 0; row < std::min(new_batch, kMostRows); ++row) {
      NamedTensors one = inputs;
      for (size_t i = 0; i < one.size(); ++i) {
        if (const std::optional<size_t> axis = axes[i])
          one[i].second = Rows(one[i].second, *axis, row, new_batch, old_batch);
      }
      ABSL_ASSIGN_OR_RETURN(NamedTensors reference, session->Run(one));
      NamedTensors rows = *actual;
      for (size_t i = 0; i < std::min(rows.size(), reference.size()); ++i) {
        Tensor& wanted = reference[i].second;
        const std::optional<size_t> axis =
            OddAxis(rows[i].second.dims(), Shape(wanted.dims().begin(), wanted.dims().end()));
        if (!axis || rows[i].second.dims()[*axis] * old_batch != wanted.dims()[*axis] * new_batch)
          continue;
        rows[i].second = Rows(rows[i].second, *axis, row, new_batch, 1);
        wanted = Rows(wanted, *axis, 0, old_batch, 1);
      }
      result_.comparison.Add(absl::StrCat("row ", row), rows, reference, options_.tolerance);
    }
    return Conclude(", row by row");
  }

  bool IsBatchAxis(const Value& input, size_t axis) const {
    const std::vector<BatchAxis> axes = FindBatchAxes(original_, InferShapes(original_));
    const auto found = std::ranges::find(axes, &input, &BatchAxis::input);
    return found != axes.end() && found->axis == axis;
  }

  // Whether an output lacks a size that the edit declared for it. Runtimes only warn of that.
  bool BeliesDeclarations(const NamedTensors& outputs) {
    const auto declared = [](const Value* value) {
      const onnx::TypeProto* type = value ? value->declared_type() : nullptr;
      return type ? ValueShape::FromProto(*type) : ValueShape();
    };
    const std::vector<const Value*> before = original_.graph().outputs();
    for (size_t i = 0; const auto& [name, tensor] : outputs) {
      const ValueShape now = declared(edited_.graph().Find(name));
      const Value* renamed = before.size() == outputs.size() ? before[i++] : nullptr;
      const Value* old = original_.graph().Find(name);
      const Shape was = declared(old ? old : renamed).dims.value_or(Shape());
      for (size_t axis = 0; now.dims && axis < std::min(now.dims->size(), tensor.dims().size());
           ++axis) {
        const Dim& size = (*now.dims)[axis];
        if (!size.is_constant() || size == tensor.dims()[axis] ||
            (axis < was.size() && was[axis] == size))
          continue;
        result_.summary =
            absl::StrCat("the result declares ", Quote(name), " as ", now.ToString(), " but gives ",
                         FormatTensorType(tensor.type(), tensor.dims()));
        return true;
      }
    }
    return false;
  }

  absl::StatusOr<Verification> Broken(const absl::Status& error, const absl::Status& original) {
    if (!original.ok())
      return WithContext("cannot verify, since neither the result nor the original runs", error);
    result_.summary = absl::StrCat("the result does not run: ", error.message());
    return result_;
  }

  Verification OnlyRan(std::string_view why) {
    result_.passed = true;
    result_.summary = absl::StrCat("the result runs; it was not compared, since ", why);
    return result_;
  }

  Verification Conclude(std::string_view how) {
    const std::vector<OutputComparison>& outputs = result_.comparison.outputs;
    if (outputs.empty()) return OnlyRan("it shares no output with the original");
    const OutputComparison& worst =
        *std::ranges::max_element(outputs, {}, [](const OutputComparison& output) {
          return std::tuple(!output.difference.passed(),
                            output.difference.mismatch != Difference::kAllNan,
                            output.difference.max_absolute);
        });
    const Difference& difference = worst.difference;
    const std::string figure = difference.mismatch.empty()
                                   ? absl::StrFormat("largest difference %.3g, in %s",
                                                     difference.max_absolute, Quote(worst.name))
                                   : absl::StrCat(Quote(worst.name), " is ", difference.mismatch);
    if (difference.mismatch == Difference::kAllNan)
      return OnlyRan("both give only NaN on made-up inputs");
    if (difference.passed() && !result_.comparison.passed())
      return OnlyRan("its outputs are empty");
    const auto is_random = [](const Node* node) { return IsOneOf(*node, kRandomOps); };
    if (difference.mismatch.empty() && !difference.passed() &&
        std::ranges::any_of(original_.nodes(), is_random))
      return OnlyRan("the model draws random numbers");
    result_.compared = expectation_ != Expectation::kRuns;
    if (!result_.compared && !difference.mismatch.empty())
      return OnlyRan("its outputs changed: " + figure);
    result_.passed = !result_.compared || result_.comparison.passed();
    const std::string_view verdict = !result_.compared ? "the result runs"
                                     : result_.passed  ? "the result agrees with the original"
                                                       : "the result differs from the original";
    result_.summary = absl::StrCat(verdict, how, " (", figure, ")");
    if (!result_.passed &&
        (expectation_ == Expectation::kHalfPrecision || expectation_ == Expectation::kQuantized))
      result_.summary += "; `compare --input` on real samples tells more";
    return result_;
  }

  const Model& original_;
  const Model& edited_;
  Expectation expectation_;
  CompareOptions options_;
  Verification result_;
};

}  // namespace

absl::StatusOr<Verification> Verify(const Model& original, const Model& edited,
                                    Expectation expectation, const CompareOptions& options) {
  absl::StatusOr<Verification> result = Verifier(original, edited, expectation, options).Run();
  if (!result.ok() || !result->passed || !HasFlag(original)) return result;
  CompareOptions flipped = options;
  flipped.inputs.flags = !options.inputs.flags;
  // The other branch may want other inputs, and then proves nothing either way.
  absl::StatusOr<Verification> other = Verifier(original, edited, expectation, flipped).Run();
  const auto gap = [](const Verification& verification) {
    double largest = 0;
    for (const OutputComparison& output : verification.comparison.outputs)
      largest = std::max(largest, output.difference.max_absolute);
    return largest;
  };
  const bool says_more = other.ok() && !other->comparison.outputs.empty() &&
                         (!other->passed || gap(*other) > gap(*result));
  return says_more ? other : result;
}

}  // namespace onnxedit
