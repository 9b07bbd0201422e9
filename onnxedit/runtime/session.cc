#include "onnxedit/session.h"

#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/io/external_data.h"
#include "onnxedit/io/splice.h"
#include "onnxedit/model/model_state.h"
#include "onnxedit/progress.h"
#include "onnxedit/rewriter.h"
#include "onnxedit/runtime/fragment.h"
#include "onnxedit/runtime/ort.h"
#include "onnxedit/runtime/probes.h"
#include "onnxedit/runtime/proto_to_run.h"
#include "onnxedit/select.h"
#include "onnxedit/shape/calls.h"
#include "onnxedit/shape/inference.h"
#include "onnxedit/tensor/payload.h"

namespace onnxedit {
namespace {

using Proto = onnx::TensorProto;

// The runtime cannot read a shape from a file, and reads ones this small quicker from the model.
constexpr uint64_t kSmallestMapped = 16 << 10;

using Files = absl::flat_hash_set<std::shared_ptr<const InputFile>>;

absl::Status CheckUnchanged(const Files& files) {
  for (const auto& file : files) ABSL_RETURN_IF_ERROR(file->CheckUnchanged());
  return absl::OkStatus();
}

// Hands the weights to the runtime where they lie.
class WeightLender {
 public:
  explicit WeightLender(const Model& model) : weights_(model.state().weights) {}

  // Those that no path leads to are fed as inputs, which takes no copy either.
  absl::StatusOr<NamedTensors> TakeUnreachable(onnx::ModelProto& proto) {
    constexpr uint64_t kSmallestFed = 1 << 20;
    onnx::GraphProto& graph = *proto.mutable_graph();
    NamedTensors fed;
    for (int i = graph.initializer_size(); i-- > 0;) {
      const Proto& tensor = graph.initializer(i);
      const Payload* payload = weights_.Find(tensor);
      if (!payload || payload->blob.size() < kSmallestFed || !LocationFor(*payload).empty())
        continue;
      const KeepInFiles mapped;
      ABSL_ASSIGN_OR_RETURN(Tensor values, weights_.Read(tensor));
      if (values.blob().in_file()) files_.insert(values.blob().range().file);
      if (std::ranges::count(graph.input(), tensor.name(), &onnx::ValueInfoProto::name) == 0) {
        onnx::ValueInfoProto& input = *graph.add_input();
        input.set_name(tensor.name());
        *input.mutable_type() = MakeTensorType(values.type(), values.dims());
      }
      fed.emplace_back(tensor.name(), std::move(values));
      graph.mutable_initializer()->SwapElements(i, graph.initializer_size() - 1);
      graph.mutable_initializer()->RemoveLast();
    }
    return fed;
  }

  absl::StatusOr<std::string> Write(const onnx::ModelProto& proto) {
    ABSL_ASSIGN_OR_RETURN(
        const Rope rope,
        Serialize(
            proto, [&](Proto& tensor, bool movable) -> absl::StatusOr<std::optional<Embedded>> {
              const Payload* payload = weights_.Find(tensor);
              if (payload == nullptr) return std::nullopt;
              ABSL_RETURN_IF_ERROR(
                  WithContext("tensor " + Quote(tensor.name()), weights_.CheckSize(tensor)));
              const std::string& location = LocationFor(*payload);
              if (movable && !location.empty() && payload->blob.size() >= kSmallestMapped) {
                files_.insert(payload->blob.range().file);
                SetExternal(tensor, location, payload->blob.range().offset, payload->blob.size());
                return std::nullopt;
              }
              RestoreHeader(*payload, tensor);
              return Embedded{payload->field, payload->blob};
            }));
    if (rope.size() > kLargestMessage)
      return Refused("over 2 GiB of weights inside subgraphs are in no file; save the model first");
    return rope.Flatten();
  }

  const Files& files() const { return files_; }

  // The runtime opens the files by name, and a save may have given a name to another file.
  absl::Status CheckNames() const {
    for (const auto& [file, location] : locations_) {
      if (!location.empty() && FileId::Of(file->path()) != file->id())
        return absl::AbortedError(Quote(file->path().native()) + " was replaced; try again");
    }
    return absl::OkStatus();
  }

 private:
  // Relative to the root folder; empty if the payload is not raw bytes in a file with a name. The
  // load has made sure that the model may refer to that file.
  const std::string& LocationFor(const Payload& payload) {
    const InputFile* file = HasRawLayout(payload.field) ? payload.blob.range().file.get() : nullptr;
    const auto [entry, is_new] = locations_.try_emplace(file);
    if (is_new && file && FileId::Of(file->path()) == file->id()) {
      std::error_code error;
      entry->second = std::filesystem::canonical(file->path(), error).relative_path();
    }
    return entry->second;
  }

  const WeightStore& weights_;
  absl::flat_hash_map<const InputFile*, std::string> locations_;
  Files files_;  // Those that are mapped.
};

// Finds what would crash the runtime, among the main graph's `nodes` and in other scopes.
absl::Status CheckRunnable(const Model& model, const std::vector<const Node*>& nodes) {
  const std::shared_ptr<const InferenceResult> inferred = CurrentInference(model);
  for (const Fault& hazard : inferred->hazards) {
    if (!hazard.node->graph().is_main() || std::ranges::count(nodes, hazard.node) > 0)
      return Refused("cannot run the model: ", hazard.message);
  }
  return absl::OkStatus();
}

absl::Status Explain(const absl::Status& error, const Runtime& runtime, const Model& model) {
  const std::string message(error.message());
  const std::string engine = "ONNX Runtime " + runtime.version;
  if (absl::StrContains(message, "IR version") || absl::StrContains(message, "under development")) {
    return Refused(engine, " is too old for this model, which has IR version ",
                   model.structure().ir_version(), " and opset ", model.opset(),
                   "; set ONNXEDIT_ORT_LIBRARY to a newer one, or lower them with `convert`");
  }
  return WithContext(engine + " cannot load the model", error);
}

absl::StatusOr<OrtPointer<OrtSessionOptions>> Configure(const Runtime& runtime,
                                                        const SessionOptions& options) {
  const OrtApi& api = *runtime.api;
  OrtSessionOptions* settings = nullptr;
  ABSL_RETURN_IF_ERROR(runtime.Check(api.CreateSessionOptions(&settings)));
  OrtPointer<OrtSessionOptions> owned(settings, api.ReleaseSessionOptions);
  const auto set = [&](const char* key, const char* value) {
    return runtime.Check(api.AddSessionConfigEntry(settings, key, value));
  };
  ABSL_RETURN_IF_ERROR(set("session.model_external_initializers_file_folder_path", "/"));
  if (options.optimize) {
    // It merges Splits that differ in their number of outputs.
    ABSL_RETURN_IF_ERROR(
        set("optimization.disable_specified_optimizers", "CommonSubexpressionElimination"));
  } else {
    ABSL_RETURN_IF_ERROR(
        runtime.Check(api.SetSessionGraphOptimizationLevel(settings, ORT_DISABLE_ALL)));
    ABSL_RETURN_IF_ERROR(set("session.disable_prepacking", "1"));
    // An arena keeps all that it ever held, for as long as any output lives. And idle threads that
    // spin would take the cores from the next session.
    ABSL_RETURN_IF_ERROR(runtime.Check(api.DisableCpuMemArena(settings)));
    ABSL_RETURN_IF_ERROR(runtime.Check(api.DisableMemPattern(settings)));
    ABSL_RETURN_IF_ERROR(set("session.force_spinning_stop", "1"));
  }
  if (options.single_thread)
    ABSL_RETURN_IF_ERROR(runtime.Check(api.SetIntraOpNumThreads(settings, 1)));
  ABSL_RETURN_IF_ERROR(runtime.AddProvider(settings, options.provider));
  return owned;
}

}  // namespace

struct Session::State {
  const Runtime* runtime;
  std::shared_ptr<Probes> probes;  // Outlives the session, which calls it.
  std::shared_ptr<OrtSession> session;
  NamedTensors weights;
  std::vector<onnx::ValueInfoProto> inputs;
  Files mapped_files;
  absl::flat_hash_set<std::string> optional_inputs;
  std::vector<std::string> outputs;
};

absl::StatusOr<onnx::ModelProto> ProtoToRun(const Model& model,
                                            const std::vector<std::string>& names) {
  if (names.empty()) {
    ABSL_RETURN_IF_ERROR(CheckRunnable(model, model.graph().nodes()));
    return model.state().transaction ? model.state().index->Snapshot() : model.structure();
  }
  std::vector<const Value*> outputs;
  absl::flat_hash_set<const Value*> seen;
  for (const std::string& name : names) {
    const Value* output = model.graph().Find(name);
    if (output == nullptr) return NotFound("no value is named ", Quote(name));
    if (seen.insert(output).second) outputs.push_back(output);
  }
  const auto declared = [&](const Value& value) {
    const bool is_fed = value.is_input() && !model.IsFixed(value) && value.declared_type();
    return is_fed ? std::optional(*value.declared_type()) : std::nullopt;
  };
  const std::vector<const Node*> nodes = NodesBehind(outputs, [](const Value&) { return false; });
  ABSL_RETURN_IF_ERROR(CheckRunnable(model, nodes));
  return MakeFragment(model, nodes, outputs, declared);
}

absl::StatusOr<Session> Session::Create(const Model& model, const SessionOptions& options) {
  ABSL_ASSIGN_OR_RETURN(onnx::ModelProto proto, ProtoToRun(model, options.outputs));
  return Create(model, std::move(proto), options);
}

absl::StatusOr<Session> Session::Create(const Model& model, onnx::ModelProto proto,
                                        const SessionOptions& options,
                                        std::shared_ptr<Probes> probes) {
  if (proto.functions_size() > 0) ABSL_RETURN_IF_ERROR(CheckCallsExpand(model));
  auto state = std::make_shared<State>();
  ABSL_ASSIGN_OR_RETURN(state->runtime, LoadRuntime());
  const Runtime& runtime = *state->runtime;
  WeightLender lender(model);
  ABSL_ASSIGN_OR_RETURN(state->weights, lender.TakeUnreachable(proto));
  for (const Proto& initializer : proto.graph().initializer())
    state->optional_inputs.insert(initializer.name());
  for (const auto& input : proto.graph().input()) state->inputs.push_back(input);
  for (const auto& output : proto.graph().output()) state->outputs.push_back(output.name());
  ABSL_ASSIGN_OR_RETURN(const std::string bytes, lender.Write(proto));
  state->mapped_files = lender.files();
  ABSL_RETURN_IF_ERROR(CheckUnchanged(state->mapped_files));

  const RuntimeClock clock;
  ABSL_ASSIGN_OR_RETURN(const auto settings, Configure(runtime, options));
  if (probes) ABSL_RETURN_IF_ERROR(probes->Register(runtime, settings.get()));
  state->probes = std::move(probes);
  OrtSession* session = nullptr;
  const absl::Status status = runtime.Check(runtime.api->CreateSessionFromArray(
      runtime.environment, bytes.data(), bytes.size(), settings.get(), &session));
  if (!status.ok()) return Explain(status, runtime, model);
  state->session.reset(session, [&runtime, creator = getpid()](OrtSession* done) {
    // A forked child has none of the session's threads, and would wait for them for ever.
    if (getpid() != creator) return;
    const RuntimeClock release_clock;
    runtime.api->ReleaseSession(done);
  });
  ABSL_RETURN_IF_ERROR(lender.CheckNames());
  return Session(std::move(state));
}

absl::StatusOr<NamedTensors> Session::Run(const NamedTensors& inputs) const {
  // Before the run, since a truncated file would end the process, and again after it.
  ABSL_RETURN_IF_ERROR(CheckUnchanged(state_->mapped_files));
  const Runtime& runtime = *state_->runtime;
  absl::flat_hash_map<std::string_view, const Tensor*> given;
  for (const NamedTensors* list : {&inputs, &state_->weights}) {
    for (const auto& [name, tensor] : *list) given.try_emplace(name, &tensor);
  }
  std::vector<const char*> names;
  std::vector<OrtPointer<OrtValue>> owned;
  std::vector<const OrtValue*> values;
  for (const onnx::ValueInfoProto& input : state_->inputs) {
    const std::string& name = input.name();
    const auto find = [&](const std::string& part) {
      const auto found = given.find(part);
      return found == given.end() ? nullptr : found->second;
    };
    ABSL_ASSIGN_OR_RETURN(OrtPointer<OrtValue> value, runtime.Wrap(name, input.type(), find));
    if (!value && (state_->optional_inputs.contains(name) || input.type().has_optional_type()))
      continue;
    if (!value) return Invalid("input ", Quote(name), " is missing");
    names.push_back(name.c_str());
    values.push_back(owned.emplace_back(std::move(value)).get());
  }
  std::vector<const char*> wanted;
  for (const std::string& name : state_->outputs) wanted.push_back(name.c_str());
  std::vector<OrtValue*> results(wanted.size());
  {
    const RuntimeClock clock;
    OrtRunOptions* settings = nullptr;
    ABSL_RETURN_IF_ERROR(runtime.Check(runtime.api->CreateRunOptions(&settings)));
    const OrtPointer<OrtRunOptions> owned_settings(settings, runtime.api->ReleaseRunOptions);
    const std::stop_callback on_stop(StopScope::token(), [&] {
      runtime.Check(runtime.api->RunOptionsSetTerminate(settings)).IgnoreError();
    });
    const absl::Status ran = runtime.Check(
        runtime.api->Run(state_->session.get(), settings, names.data(), values.data(),
                         values.size(), wanted.data(), wanted.size(), results.data()));
    if (!ran.ok()) ABSL_RETURN_IF_ERROR(GoOn());
    ABSL_RETURN_IF_ERROR(WithContext("ONNX Runtime cannot run the model", ran));
  }
  NamedTensors outputs;
  absl::Status status;
  for (size_t i = 0; i < results.size(); ++i) {
    const std::string& name = state_->outputs[i];
    const size_t first = outputs.size();
    status.Update(runtime.Unwrap({results[i], runtime.api->ReleaseValue}, name, outputs));
    // An output that is an input or a weight is not a copy, and would not outlive its source.
    if (first + 1 == outputs.size() &&
        (given.contains(name) || state_->optional_inputs.contains(name)) &&
        !outputs.back().second.bytes().empty()) {
      Tensor& tensor = outputs.back().second;
      tensor = *Tensor::FromBytes(tensor.type(), tensor.dims(), std::string(tensor.bytes()));
    }
  }
  ABSL_RETURN_IF_ERROR(status);
  ABSL_RETURN_IF_ERROR(CheckUnchanged(state_->mapped_files));
  return outputs;
}

}  // namespace onnxedit
