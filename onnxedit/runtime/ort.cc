// Loads the library, and picks its execution provider.
#include "onnxedit/runtime/ort.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <mutex>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/session.h"

namespace onnxedit {
namespace {

// The oldest interface that has all we call, so that users' own builds need not be new.
constexpr uint32_t kApiVersion = 17;

std::atomic<double> seconds_in_runtime = 0;
std::atomic<int> calls_in_runtime = 0;

struct Loader {
  std::mutex mutex;
  std::string path;
  std::optional<Runtime> runtime;
};

Loader& TheLoader() {
  static auto* const loader = new Loader;
  return *loader;
}

absl::StatusOr<Runtime> Open(const std::string& path) {
  const RuntimeClock clock;
  const auto unavailable = [&](std::string_view why) {
    return absl::UnavailableError(
        absl::StrCat("cannot load ONNX Runtime from ", Quote(path), ": ", why,
                     "; set ONNXEDIT_ORT_LIBRARY to the path of a libonnxruntime.so"));
  };
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) return unavailable(OneLine(dlerror()));
  const auto entry = reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(library, "OrtGetApiBase"));
  if (entry == nullptr) return unavailable("that library is not ONNX Runtime");
  Runtime runtime{.api = entry()->GetApi(kApiVersion), .version = entry()->GetVersionString()};
  if (runtime.api == nullptr)
    return unavailable(absl::StrCat("version ", runtime.version, " is older than 1.17"));
  const OrtApi& api = *runtime.api;
  // Its errors come back as statuses too, so its log would only repeat them.
  ABSL_RETURN_IF_ERROR(
      runtime.Check(api.CreateEnv(ORT_LOGGING_LEVEL_FATAL, "onnxedit", &runtime.environment)));
  ABSL_RETURN_IF_ERROR(runtime.Check(api.DisableTelemetryEvents(runtime.environment)));
  ABSL_RETURN_IF_ERROR(
      runtime.Check(api.CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &runtime.cpu)));
  ABSL_RETURN_IF_ERROR(runtime.Check(api.GetAllocatorWithDefaultOptions(&runtime.allocator)));
  return runtime;
}

}  // namespace

RuntimeClock::RuntimeClock() { ++calls_in_runtime; }

RuntimeClock::~RuntimeClock() {
  --calls_in_runtime;
  seconds_in_runtime +=
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

bool IsInRuntime() { return calls_in_runtime > 0; }
double SecondsInRuntime() { return seconds_in_runtime; }

absl::Status SetRuntimeLibrary(const std::filesystem::path& path) {
  Loader& loader = TheLoader();
  const std::scoped_lock lock(loader.mutex);
  if (loader.runtime && loader.path != path)
    return Refused("ONNX Runtime is loaded already, from ", Quote(loader.path));
  loader.path = path;
  return absl::OkStatus();
}

absl::StatusOr<const Runtime*> LoadRuntime() {
  Loader& loader = TheLoader();
  const std::scoped_lock lock(loader.mutex);
  if (!loader.runtime) {
    std::string path = loader.path;
    if (const char* chosen = std::getenv("ONNXEDIT_ORT_LIBRARY"); path.empty() && chosen)
      path = chosen;
    if (path.empty()) path = "libonnxruntime.so.1";
    ABSL_ASSIGN_OR_RETURN(loader.runtime, Open(path));
    loader.path = path;
  }
  return &*loader.runtime;
}

absl::StatusOr<std::string> RuntimeVersion() {
  ABSL_ASSIGN_OR_RETURN(const Runtime* runtime, LoadRuntime());
  return runtime->version;
}

absl::Status Runtime::Check(OrtStatus* status) const {
  if (status == nullptr) return absl::OkStatus();
  const OrtPointer<OrtStatus> owned(status, api->ReleaseStatus);
  std::string message = OneLine(api->GetErrorMessage(status));
  // It puts a place in its own source, "/path/file.cc:12 Signature(...)", before what it has to
  // say.
  for (size_t at = 0; (at = message.find("onnxruntime/core/")) != message.npos;) {
    const size_t begin = message.rfind(' ', at) + 1;
    const size_t end = std::min({message.find(") ", at), message.find("] ", at), message.size()});
    message.erase(begin, end + 2 - begin);
  }
  return Refused(message);
}

absl::Status Runtime::AddProvider(OrtSessionOptions* options, const std::string& provider) const {
  const auto short_name = [](std::string_view name) {
    return std::string(absl::StripSuffix(absl::AsciiStrToLower(name), "executionprovider"));
  };
  const std::string wanted = short_name(provider);
  if (wanted == "cpu") return absl::OkStatus();
  char** list = nullptr;
  int count = 0;
  ABSL_RETURN_IF_ERROR(Check(api->GetAvailableProviders(&list, &count)));
  const std::vector<std::string> available(list, list + count);
  ABSL_RETURN_IF_ERROR(Check(api->ReleaseAvailableProviders(list, count)));
  const auto found = std::ranges::find(available, wanted, short_name);
  if (found == available.end()) {
    return Refused("this build of ONNX Runtime has no provider ", Quote(provider), ", only ",
                   QuoteList(available), "; set ONNXEDIT_ORT_LIBRARY to one that has");
  }
  // These two have calls of their own, and default options.
  const auto append = [&]<typename Settings>(OrtStatus* (*create)(Settings**), auto add,
                                             auto release) -> absl::Status {
    Settings* settings = nullptr;
    ABSL_RETURN_IF_ERROR(Check(create(&settings)));
    const OrtPointer<Settings> owned(settings, release);
    return Check(add(options, settings));
  };
  if (wanted == "cuda") {
    return append(api->CreateCUDAProviderOptions,
                  api->SessionOptionsAppendExecutionProvider_CUDA_V2,
                  api->ReleaseCUDAProviderOptions);
  }
  if (wanted == "tensorrt") {
    return append(api->CreateTensorRTProviderOptions,
                  api->SessionOptionsAppendExecutionProvider_TensorRT_V2,
                  api->ReleaseTensorRTProviderOptions);
  }
  return Check(
      api->SessionOptionsAppendExecutionProvider(options, found->c_str(), nullptr, nullptr, 0));
}

}  // namespace onnxedit
