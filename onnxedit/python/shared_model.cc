#include "onnxedit/python/shared_model.h"

#include <chrono>
#include <future>
#include <thread>

#include "absl/base/no_destructor.h"
#include "absl/cleanup/cleanup.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/progress.h"

namespace onnxedit::python {

using std::chrono_literals::operator""ms;

namespace {

thread_local int leases_held = 0;

// The GIL guards these. The `own_` counts are the part of each that is this thread's.
int barriers = 0;
int waiting_forks = 0;
thread_local int own_barriers = 0;
thread_local int own_forks = 0;

}  // namespace

ForkBarrier::ForkBarrier() {
  // A call that has begun goes on, since the fork is waiting for its end.
  if (own_barriers == 0 && own_forks == 0) WaitUntil([] { return waiting_forks == 0; });
  ++barriers;
  ++own_barriers;
}

ForkBarrier::~ForkBarrier() {
  --barriers;
  --own_barriers;
}

void GuardForks() {
  const auto before = [] {
    ++waiting_forks;
    ++own_forks;
    WaitUntil([] { return barriers == own_barriers; });
  };
  const auto in_parent = [] {
    --waiting_forks;
    --own_forks;
  };
  const auto in_child = [] {
    waiting_forks = own_forks = 0;
    barriers = own_barriers;
  };
  nb::module_::import_("posix").attr("register_at_fork")(
      nb::arg("before") = nb::cpp_function(before),
      nb::arg("after_in_parent") = nb::cpp_function(in_parent),
      nb::arg("after_in_child") = nb::cpp_function(in_child));
}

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
  if (kind == kEdit) {
    ++shared.waiting_editors_;
    const absl::Cleanup done = [&] { --shared.waiting_editors_; };
    shared.WaitForEdit([&] { return shared.editors_ + shared.readers_ == 0; });
    shared.editing_thread_ = std::this_thread::get_id();
  } else {
    // Readers let a waiting edit go first, unless that is waiting for them.
    shared.WaitForEdit([&] {
      return shared.editors_ == 0 &&
             (shared.waiting_editors_ == 0 || leases_held > 0 || kind == kGlance);
    });
  }
  ++count_;
  ++leases_held;
}

SharedModel::Lease::~Lease() {
  --count_;
  --leases_held;
}

void SharedModel::WaitForEdit(absl::FunctionRef<bool()> ready) const {
  if (editors_ > 0 && editing_thread_ == std::this_thread::get_id())
    Raise(Refused("the model is in the middle of an edit"));
  WaitUntil(ready);
}

SharedModel::~SharedModel() {
  while (!transactions.empty()) transactions.pop_back();
  // Freeing a graph takes half as long as loading it, and the process is about to end.
  if (!Py_IsInitialized()) {
    const absl::NoDestructor<Model> abandoned(std::move(model_));
  }
}

void WaitUntil(absl::FunctionRef<bool()> ready) {
  while (!ready()) {
    {
      const nb::gil_scoped_release released;
      std::this_thread::sleep_for(1ms);
    }
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }
}

}  // namespace onnxedit::python
