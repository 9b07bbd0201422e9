// Running a model in ONNX Runtime. Part of onnxedit::runtime.
#ifndef ONNXEDIT_SESSION_H_
#define ONNXEDIT_SESSION_H_

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "onnxedit/model.h"
#include "onnxedit/tensor.h"

namespace onnxedit {

class Probes;

// ONNX Runtime is loaded on first need: from the path given here, or in the environment variable
// ONNXEDIT_ORT_LIBRARY, or else as libonnxruntime.so.1 from the program's library path. Version
// 1.17 or later will do. Fails if another has been loaded already.
absl::Status SetRuntimeLibrary(const std::filesystem::path& path);
absl::StatusOr<std::string> RuntimeVersion();
// The time that this process has spent inside ONNX Runtime.
double SecondsInRuntime();
// Whether a thread is inside it now. Safe in a signal handler.
bool IsInRuntime();

struct SessionOptions {
  // Any values of the main graph, by exact name; only what they need is run. Default: the outputs.
  std::vector<std::string> outputs = {};
  // Lets the runtime rewrite the graph and repack weights, as in deployment. That is faster for
  // many runs, but it copies weights, and it is no longer the model as written that runs.
  bool optimize = false;
  // "cpu", "cuda", "tensorrt", "xnnpack", ...: one that the loaded build has.
  std::string provider = "cpu";
  // Starts no threads, so that results do not depend on the number of cores.
  bool single_thread = false;
};

// A model as it was when the session was made, unsaved edits included. The runtime maps the weights
// from where they lie, so the model's size is no limit. Run is thread-safe.
class Session {
 public:
  static absl::StatusOr<Session> Create(const Model& model, const SessionOptions& options = {});

  // Inputs that the outputs do not need are ignored. A sequence goes in and comes back as NAME[0],
  // NAME[1], ..., and a map comes back as NAME.keys and NAME.values. An empty sequence is an empty
  // tensor named NAME[], and an empty optional one named NAME.none.
  absl::StatusOr<NamedTensors> Run(const NamedTensors& inputs) const;

  // For the library's own use: runs `proto`, whose placeholders are those of `model`.
  static absl::StatusOr<Session> Create(const Model& model, onnx::ModelProto proto,
                                        const SessionOptions& options,
                                        std::shared_ptr<Probes> probes = nullptr);

 private:
  struct State;
  explicit Session(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  std::shared_ptr<const State> state_;
};

}  // namespace onnxedit

#endif  // ONNXEDIT_SESSION_H_
