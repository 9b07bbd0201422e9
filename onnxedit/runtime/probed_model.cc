#include "onnxedit/runtime/probed_model.h"

#include <algorithm>

#include "onnxedit/base/errors.h"
#include "onnxedit/convert.h"
#include "onnxedit/runtime/probes.h"
#include "onnxedit/runtime/proto_to_run.h"

namespace onnxedit {

std::optional<Model> Inlined(const Model& model) {
  if (model.CalledFunctions().empty()) return std::nullopt;
  Model copy = model.Clone();
  return InlineFunctions(copy).ok() ? std::optional(std::move(copy)) : std::nullopt;
}

absl::Status ProbedModel::Load() {
  if (session_) return session_->status();
  // Inside a function, types may differ from call to call.
  if (jitter_ && !inlined_) inlined_ = Inlined(model_);
  const Model& model = inlined_ ? *inlined_ : model_;
  ABSL_ASSIGN_OR_RETURN(onnx::ModelProto proto, ProtoToRun(model, options_.outputs));
  probes_ = std::make_shared<Probes>(model, proto, jitter_);
  if (adjust_) adjust_(proto);
  if (probes_->empty()) probes_ = nullptr;
  session_ = Session::Create(model, std::move(proto), options_, probes_);
  // What the runtime says of the model as written is what counts.
  if (!session_->ok() && !adjust_ && std::exchange(probes_, nullptr))
    session_ = Session::Create(model, options_);
  return session_->status();
}

absl::StatusOr<NamedTensors> ProbedModel::Run(NamedTensors inputs, int64_t most_trips) {
  ABSL_RETURN_IF_ERROR(Load());
  uint64_t seed = ++runs_ << 32;
  if (jitter_) {
    for (auto& [name, tensor] : inputs) tensor = Jittered(tensor, *jitter_, seed++);
  }
  if (!probes_) return (*session_)->Run(inputs);
  probes_->StartRun(seed, most_trips);
  ABSL_ASSIGN_OR_RETURN(NamedTensors outputs, (*session_)->Run(inputs));
  for (const auto& [scope, visits] : probes_->Visits())
    most_visits_[scope] = std::max(most_visits_[scope], visits);
  return outputs;
}

void ProbedModel::Unload() {
  if (session_ && session_->ok()) session_.reset();
}

int64_t ProbedModel::most_trips() const {
  int64_t most = 0;
  for (const auto& [scope, visits] : most_visits_) most = std::max(most, visits);
  return most;
}

std::vector<const Graph*> ProbedModel::NeverTaken() const {
  const auto is_untaken = [&](const Graph* scope) {
    const auto found = most_visits_.find(scope);
    return found != most_visits_.end() && found->second == 0;
  };
  std::vector<const Graph*> scopes = model_.scopes();
  std::erase_if(scopes, [&](const Graph* scope) {
    return !is_untaken(scope) || is_untaken(scope->parent());
  });
  return scopes;
}

}  // namespace onnxedit
