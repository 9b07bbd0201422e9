// Nodes of our own in a model on its way to the runtime, which watch or disturb its run.
#ifndef ONNXEDIT_RUNTIME_PROBES_H_
#define ONNXEDIT_RUNTIME_PROBES_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "onnxedit/model.h"
#include "onnxedit/runtime/ort.h"

namespace onnxedit {

// Moves each float by a few units in its last place, or by `least_error` of its value if that is
// more. Numbers with few digits, such as 3 or 0.5, were not rounded and stay as they are.
Tensor Jittered(const Tensor& tensor, double least_error, uint64_t seed);

// The probes of one session, which runs one sample at a time. They are a custom op, and so work at
// any opset and in any scope.
class Probes : private OrtCustomOp {
 public:
  // Adds probes to `proto`, which is `model` or a fragment of it. They count the runs of branches
  // and loop bodies, and turn an integer division by zero, which would end the process, into an
  // error. With `jitter`, as Jittered's `least_error`, they also disturb each result that was
  // rounded.
  Probes(const Model& model, onnx::ModelProto& proto, std::optional<double> jitter);
  Probes(const Probes&) = delete;
  Probes& operator=(const Probes&) = delete;

  bool empty() const { return probes_.empty(); }
  absl::Status Register(const Runtime& runtime, OrtSessionOptions* options);

  // The next run fails once any one body has run `most_visits` times.
  void StartRun(uint64_t seed, int64_t most_visits);
  // How often the last run entered each branch and body.
  std::vector<std::pair<const Graph*, int64_t>> Visits() const;

 private:
  struct Probe {
    enum class Kind : uint8_t { kVisit, kDivisor, kJitter, kJitterAroundHalf };

    Probes* owner;
    Kind kind;
    const Graph* scope;
    int64_t visits = 0;
  };
  using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

  void Insert(const Model& model, const Graph& scope, Nodes& nodes);
  std::string FreshName();
  onnx::NodeProto NewProbe(Probe::Kind kind, const Graph& scope, const std::string& input,
                           const std::string& output);
  absl::Status Compute(Probe& probe, OrtKernelContext* context);

  std::optional<double> jitter_;
  std::vector<Probe> probes_;
  int64_t names_ = 0;
  const Runtime* runtime_ = nullptr;
  std::shared_ptr<OrtCustomOpDomain> domain_;
  uint64_t seed_ = 0;
  int64_t most_visits_ = 0;
};

}  // namespace onnxedit

#endif  // ONNXEDIT_RUNTIME_PROBES_H_
