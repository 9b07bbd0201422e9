#ifndef ONNXEDIT_RUNTIME_PROBED_MODEL_H_
#define ONNXEDIT_RUNTIME_PROBED_MODEL_H_

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "onnxedit/session.h"

namespace onnxedit {

// A copy with its functions inlined; nothing if it calls none, or if that fails.
std::optional<Model> Inlined(const Model& model);

// Runs a model with probes (probes.h), in a session that is made on first need.
class ProbedModel {
 public:
  static constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();

  // `model` must outlive it. With `jitter`, each run has other rounding errors, of at least that
  // relative size.
  ProbedModel(const Model& model, SessionOptions options, std::optional<double> jitter = {})
      : model_(model), options_(std::move(options)), jitter_(jitter) {}

  // Changes what the next session runs, after the probes have been added.
  void Adjust(std::function<void(onnx::ModelProto&)> adjust) { adjust_ = std::move(adjust); }
  absl::Status Load();
  // Fails once the body of a loop has run `most_trips` times.
  absl::StatusOr<NamedTensors> Run(NamedTensors inputs, int64_t most_trips = kNoLimit);
  // Frees the session. The next one starts its random draws afresh.
  void Unload();

  // Over the runs that succeeded: the most trips of any loop in one run,
  int64_t most_trips() const;
  // and the outermost branches and bodies that none entered.
  std::vector<const Graph*> NeverTaken() const;

 private:
  const Model& model_;
  SessionOptions options_;
  std::function<void(onnx::ModelProto&)> adjust_;
  std::optional<double> jitter_;
  std::optional<Model> inlined_;
  std::shared_ptr<Probes> probes_;
  std::optional<absl::StatusOr<Session>> session_;
  uint64_t runs_ = 0;
  absl::flat_hash_map<const Graph*, int64_t> most_visits_;
};

}  // namespace onnxedit

#endif  // ONNXEDIT_RUNTIME_PROBED_MODEL_H_
