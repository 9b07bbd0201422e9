// `with model.transaction():`
#include <unistd.h>

#include "absl/cleanup/cleanup.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/python/arguments.h"
#include "onnxedit/python/module.h"

namespace onnxedit::python {
namespace {

struct PyTransaction {
  PyModel model;
  const Transaction* open = nullptr;
  std::optional<EditReport> report = {};
};

nb::typed<nb::object, PyTransaction> Begin(nb::pointer_and_handle<PyTransaction> self) {
  if (self.p->open) Raise(Refused("this transaction is open already"));
  auto& transactions = self.p->model->transactions;
  std::thread::id& owner = self.p->model->transaction_thread;
  pid_t& process = self.p->model->transaction_process;
  const auto is_free = [&] {
    return owner == std::thread::id() || owner == std::this_thread::get_id();
  };
  if (!is_free() && process != getpid())
    Raise(Refused("another thread had a transaction open when this process was forked"));
  WaitUntil(is_free);
  owner = std::this_thread::get_id();
  process = getpid();
  const absl::Cleanup give_up = [&] {
    if (self.p->open == nullptr && transactions.empty()) owner = {};
  };
  self.p->model->Edit([&](Model& model) {
    self.p->open = transactions.emplace_back(std::make_unique<Transaction>(model)).get();
    return absl::OkStatus();
  });
  return nb::borrow(self.h);
}

void End(PyTransaction& self, nb::handle error, nb::handle /*value*/, nb::handle /*traceback*/) {
  auto& transactions = self.model->transactions;
  const bool commits = error.is_none();
  if (self.open == nullptr) Raise(Refused("this transaction is not open"));
  const absl::Cleanup pass_on = [&] {
    if (transactions.empty()) self.model->transaction_thread = {};
  };
  self.model->Edit([&](Model&) -> absl::Status {
    const auto own = std::ranges::find(transactions, std::exchange(self.open, nullptr),
                                       &std::unique_ptr<Transaction>::get);
    if (transactions.end() - own != 1) {
      for (auto count = transactions.end() - own; count > 0; --count) transactions.pop_back();
      return Refused("transactions ended out of order, and were taken back");
    }
    const std::unique_ptr<Transaction> ending = std::move(transactions.back());
    transactions.pop_back();
    if (commits) {
      ABSL_ASSIGN_OR_RETURN(self.report, ending->Commit());
    }
    return absl::OkStatus();
  });
}

}  // namespace

void DefineTransactions(nb::module_& module, nb::class_<PyModel>& model) {
  nb::class_<PyTransaction>(module, "Transaction", "See Model.transaction.")
      .def("__enter__", Begin)
      .def("__exit__", End, "error"_a.none(), "value"_a.none(), "traceback"_a.none())
      .def_prop_ro(
          "report", [](const PyTransaction& self) { return self.report; }, nb::rv_policy::move,
          "Of all its edits, once it has ended well.");

  model.def(
      "transaction", [](const PyModel& self) { return PyTransaction{self}; },
      "For `with`: the edits inside stand or fall together, and are checked once, at the "
      "end.\n\n"
      "So a weight and its bias can change size together, and a loop of edits is quick.");
}

}  // namespace onnxedit::python
