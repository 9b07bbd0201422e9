#include "onnxedit/python/shared_model.h"

#include <chrono>
#include <future>
#include <thread>

#include "onnxedit/progress.h"

namespace onnxedit::python {

using std::chrono_literals::operator""ms;

void RunStoppably(absl::FunctionRef<void()> work) {
  std::stop_source stop;
  std::future<void> done = std::async(std::launch::async, [&] {
    const StopScope scope(stop.get_token());
    work();
  });
  const auto finishes_soon = [&] {
    const nb::gil_scoped_release released;
    return done.wait_for(20ms) == std::future_status::ready;
  };
  while (!finishes_soon()) {
    if (PyErr_CheckSignals() == 0) continue;
    stop.request_stop();
    while (!finishes_soon()) continue;
    throw nb::python_error();
  }
  done.get();
}

SharedModel::Lease::Lease(SharedModel& shared, Kind kind)
    : count_(kind == kEdit ? shared.editors_ : shared.readers_) {
  WaitUntil([&] { return shared.editors_ == 0 && (kind == kRead || shared.readers_ == 0); });
  ++count_;
}

SharedModel::~SharedModel() {
  while (!transactions.empty()) transactions.pop_back();
}

void SharedModel::WaitUntil(absl::FunctionRef<bool()> ready) {
  while (!ready()) {
    {
      const nb::gil_scoped_release released;
      std::this_thread::sleep_for(1ms);
    }
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }
}

}  // namespace onnxedit::python
