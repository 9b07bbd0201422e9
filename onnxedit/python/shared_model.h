// A model that Python's threads share, and calls that give up the GIL.
#ifndef ONNXEDIT_PYTHON_SHARED_MODEL_H_
#define ONNXEDIT_PYTHON_SHARED_MODEL_H_

#include <sys/types.h>

#include <memory>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "onnxedit/model.h"
#include "onnxedit/python/errors.h"
#include "onnxedit/transaction.h"

namespace onnxedit::python {

// Makes os.fork wait for the calls that other threads have under way. A child has none of those
// threads, and would find their locks held and their edits half done.
void GuardForks();

// Marks such a call. It needs the GIL, and waits for a fork that came first.
class ForkBarrier {
 public:
  ForkBarrier();
  ForkBarrier(const ForkBarrier&) = delete;
  ForkBarrier& operator=(const ForkBarrier&) = delete;
  ~ForkBarrier();
};

// Runs `work` on another thread while this one handles signals, and cancels it if a handler raises.
void RunStoppably(absl::FunctionRef<void()> work);

// The same for work that returns a status, which is raised.
template <typename Work>
auto Stoppably(Work work) {
  const ForkBarrier barrier;
  std::optional<decltype(work())> result;
  RunStoppably([&] { result.emplace(work()); });
  return OrRaise(*std::move(result));
}

// For short work, on this thread.
template <typename Work>
auto WithoutGil(Work work) {
  const ForkBarrier barrier;
  return OrRaise([&] {
    const nb::gil_scoped_release released;
    return work();
  }());
}

// Gives up the GIL between tries.
void WaitUntil(absl::FunctionRef<bool()> ready);

// The GIL guards the counts of who uses the model without it.
class SharedModel {
 public:
  // Keeps edits out, or for an edit everybody else.
  class Lease {
   public:
    // kGlance is a read that keeps the GIL, and so lets no edit in before it.
    enum Kind : uint8_t { kGlance, kRead, kEdit };
    explicit Lease(SharedModel& shared, Kind kind = kRead);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

   private:
    ForkBarrier barrier_;
    int& count_;
  };

  explicit SharedModel(Model model) : model_(std::move(model)) {}
  SharedModel(const SharedModel&) = delete;
  SharedModel& operator=(const SharedModel&) = delete;
  ~SharedModel();

  // For as long as the GIL is held, or a lease.
  const Model& Get() const {
    if (editors_ > 0) WaitForEdit([&] { return editors_ == 0; });
    return model_;
  }

  // `read` and `edit` take the model and return a status.
  template <typename Work>
  auto Read(Work read) {
    const Lease lease(*this);
    return Stoppably([&] { return read(std::as_const(model_)); });
  }
  template <typename Work>
  auto LongEdit(Work edit) {
    const Lease lease(*this, Lease::kEdit);
    return Stoppably([&] { return edit(model_); });
  }
  // For an edit that costs a pass over the graph at most.
  template <typename Work>
  auto Edit(Work edit) {
    const Lease lease(*this, Lease::kEdit);
    return WithoutGil([&] { return edit(model_); });
  }

  // The open ones, outermost first. Change it only inside an edit.
  std::vector<std::unique_ptr<Transaction>> transactions;
  std::thread::id transaction_thread;
  pid_t transaction_process = 0;

 private:
  // Fails where this thread would wait for itself, as a signal handler would.
  void WaitForEdit(absl::FunctionRef<bool()> ready) const;

  Model model_;
  int readers_ = 0;
  int editors_ = 0;
  int waiting_editors_ = 0;
  std::thread::id editing_thread_;
};

// What Python holds. It and the handles keep the model alive.
struct PyModel {
  explicit PyModel(Model model) : shared(std::make_shared<SharedModel>(std::move(model))) {}
  SharedModel* operator->() const { return shared.get(); }

  std::shared_ptr<SharedModel> shared;
};

}  // namespace onnxedit::python

#endif  // ONNXEDIT_PYTHON_SHARED_MODEL_H_
