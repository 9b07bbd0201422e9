// ONNX Runtime's C interface. The C++ one is not used: it keeps its function table in a global that
// a program with its own copy of the runtime would share with us.
#ifndef ONNXEDIT_RUNTIME_ORT_H_
#define ONNXEDIT_RUNTIME_ORT_H_

#include <chrono>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "onnxedit/tensor.h"
#include "onnxruntime_c_api.h"

namespace onnxedit {

template <typename T>
using OrtPointer = std::unique_ptr<T, void (*)(T*)>;

struct Runtime {
  // Takes the status over.
  absl::Status Check(OrtStatus* status) const;

  // The value refers to the tensor's bytes.
  absl::StatusOr<OrtPointer<OrtValue>> Wrap(const Tensor& tensor) const;
  // The same for a value of any type, whose parts `find` gives by name. Null if it has none.
  absl::StatusOr<OrtPointer<OrtValue>> Wrap(
      const std::string& name, const onnx::TypeProto& type,
      absl::FunctionRef<const Tensor*(const std::string&)> find) const;
  // The tensor keeps `value` alive.
  absl::StatusOr<Tensor> ToTensor(OrtPointer<OrtValue> value) const;
  // Adds the tensors in `value`, which keep it alive.
  absl::Status Unwrap(OrtPointer<OrtValue> value, const std::string& name, NamedTensors& out) const;
  absl::Status AddProvider(OrtSessionOptions* options, const std::string& provider) const;

  const OrtApi* api = nullptr;
  OrtEnv* environment = nullptr;
  OrtMemoryInfo* cpu = nullptr;
  OrtAllocator* allocator = nullptr;
  std::string version;
};

absl::StatusOr<const Runtime*> LoadRuntime();

// Counts its lifetime towards SecondsInRuntime.
class RuntimeClock {
 public:
  RuntimeClock();
  RuntimeClock(const RuntimeClock&) = delete;
  RuntimeClock& operator=(const RuntimeClock&) = delete;
  ~RuntimeClock();

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace onnxedit

#endif  // ONNXEDIT_RUNTIME_ORT_H_
