#include "onnxedit/edit/repair/steps.h"

#include <algorithm>
#include <map>

#include "onnxedit/base/errors.h"

namespace onnxedit {
namespace {

using Dimension = onnx::TensorShapeProto::Dimension;

// An axis of an input whose fixed size changes.
struct Resized {
  const Value* input;
  int axis;
  int64_t old_size;
  Dimension now;
};

std::vector<Resized> ResizedAxes(const InputTypes& types) {
  std::vector<Resized> axes;
  for (const auto& [input, type] : types) {
    if (input->declared_type() == nullptr) continue;
    const onnx::TensorShapeProto& old = input->declared_type()->tensor_type().shape();
    const onnx::TensorShapeProto& now = type.tensor_type().shape();
    for (int axis = 0; axis < std::min(old.dim_size(), now.dim_size()); ++axis) {
      const int64_t size = old.dim(axis).has_dim_value() ? old.dim(axis).dim_value() : -1;
      if (size >= 0 && (!now.dim(axis).has_dim_value() || now.dim(axis).dim_value() != size))
        axes.push_back({input, axis, size, now.dim(axis)});
    }
  }
  return axes;
}

// The declared types, with only those axes changed.
InputTypes WithOnly(const std::vector<Resized>& axes) {
  InputTypes types;
  for (const auto& [input, axis, old_size, now] : axes) {
    if (types.empty() || types.back().first != input)
      types.emplace_back(input, *input->declared_type());
    *types.back().second.mutable_tensor_type()->mutable_shape()->mutable_dim(axis) = now;
  }
  return types;
}

// Changes nothing if it fails, or if the changes cancel.
absl::StatusOr<RepairOutcome> TryStep(Model& model, const InputTypes& types,
                                      const DimsChange& change,
                                      absl::FunctionRef<void()> rename_symbols, BatchGuess guess) {
  Transaction step(model);
  step.RefreshShapes();
  const std::shared_ptr<const InferenceResult> before = CurrentInference(model);
  ABSL_RETURN_IF_ERROR(DeclareInputs(step, types));
  rename_symbols();
  ABSL_ASSIGN_OR_RETURN(const RepairOutcome outcome, RepairBakedSizes(step, before, change, guess));
  if (!outcome.changes_cancel) ABSL_RETURN_IF_ERROR(step.Commit().status());
  return outcome;
}

// With a symbol for each new size nothing cancels, and inference finds the node that takes only one
// product of them, such as the Add of a detector's anchors.
absl::Status OpenAxes(Model& model, std::vector<Resized> axes) {
  std::map<std::pair<int64_t, std::string>, std::string> symbols;
  for (Resized& axis : axes) {
    const std::string own = absl::StrCat(axis.input->name(), "_axis", axis.axis);
    const std::pair change(axis.old_size, axis.now.SerializeAsString());
    axis.now.set_dim_param(symbols.try_emplace(change, own).first->second);
  }
  ABSL_ASSIGN_OR_RETURN(const RepairOutcome outcome,
                        TryStep(model, WithOnly(axes), {}, [] {}, BatchGuess::kStaysFirst));
  if (axes.empty() || outcome.changes_cancel)
    return Refused("the graph was made for other sizes of these symbols");
  const auto is_opened = [&](const Dim& symbol) {
    return std::ranges::any_of(symbols,
                               [&](const auto& entry) { return entry.second == *symbol.symbol(); });
  };
  for (const InferenceResult::Pin& pin : CurrentInference(model)->pins) {
    if (std::ranges::count_if(pin.size.Symbols(), is_opened) < 2) continue;
    return Undecided(pin.node, absl::StrCat("works with ", pin.value,
                                            " positions that were laid out for the old sizes"));
  }
  return absl::OkStatus();
}

// Adds the step from the symbols of OpenAxes to the sizes that were asked for.
DimsChange WithOpenedAxes(DimsChange change, const std::vector<Resized>& axes) {
  for (const Resized& axis : axes) {
    const Dimension& opened = axis.input->declared_type()->tensor_type().shape().dim(axis.axis);
    change.symbols[Dim::Symbol(opened.dim_param()).ToString()] =
        axis.now.has_dim_value() ? Dim(axis.now.dim_value()) : Dim::Symbol(axis.now.dim_param());
  }
  return change;
}

absl::Status Step(Model& model, const InputTypes& types, const DimsChange& change,
                  absl::FunctionRef<void()> rename_symbols) {
  absl::StatusOr<RepairOutcome> outcome =
      TryStep(model, types, change, rename_symbols, BatchGuess::kStaysFirst);
  if (absl::IsFailedPrecondition(outcome.status()) && !change.batch_axes.empty()) {
    const auto other = TryStep(model, types, change, rename_symbols, BatchGuess::kTakesFreeEntry);
    if (other.ok()) outcome = other;
  }
  if (!outcome.ok() || !outcome->changes_cancel) return outcome.status();
  const std::vector<Resized> axes = ResizedAxes(types);
  ABSL_RETURN_IF_ERROR(OpenAxes(model, axes));
  return Step(model, types, WithOpenedAxes(change, axes), rename_symbols);
}

}  // namespace

absl::Status DeclareInputs(Transaction& edit, const InputTypes& types) {
  for (const auto& [input, type] : types) {
    const onnx::TypeProto* old = input->declared_type();
    if (type.SerializeAsString() != (old ? old->SerializeAsString() : ""))
      ABSL_RETURN_IF_ERROR(edit.Declare(*input, type));
  }
  return absl::OkStatus();
}

absl::Status ChangeInputs(Model& model, Transaction& edit, const InputTypes& types,
                          const DimsChange& change, absl::FunctionRef<void()> rename_symbols) {
  // The batch changes in a step of its own, so that any size that changes there is due to it.
  std::vector<Resized> others = ResizedAxes(types);
  const size_t batch_axes = std::erase_if(others, [&](const Resized& axis) {
    return std::ranges::count(change.batch_axes, std::pair(axis.input, size_t(axis.axis))) > 0;
  });
  const bool symbols_may_be_baked =
      !change.mentioned.empty() && !CurrentInference(model)->pins.empty();
  if (!others.empty()) {
    edit.Note(
        "a graph need not show every size that its exporter baked in, so compare the result with "
        "the source model at the new size");
  }
  if (!others.empty() && (batch_axes > 0 || symbols_may_be_baked))
    ABSL_RETURN_IF_ERROR(Step(model, WithOnly(others), {}, [] {}));
  return Step(model, types, change, rename_symbols);
}

}  // namespace onnxedit
