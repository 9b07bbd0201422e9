#include "onnxedit/transaction.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/strings/str_join.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/edit/declarations.h"
#include "onnxedit/model/model_state.h"
#include "onnxedit/ops/op_facts.h"
#include "onnxedit/progress.h"
#include "onnxedit/shape/inference.h"
#include "onnxedit/shape/structure.h"
#include "onnxedit/shape/value_shape.h"

namespace onnxedit {
namespace {

using Change = EditReport::Change;

std::vector<Fault> FaultsOf(const Model& model, const InferenceResult& shapes) {
  std::vector<Fault> faults = CheckStructure(model);
  faults.insert(faults.end(), shapes.faults.begin(), shapes.faults.end());
  return faults;
}

// The inputs and outputs, each with its type as `after`.
using Interface = std::vector<std::pair<const Value*, Change>>;

Interface InterfaceOf(const Model& model) {
  Interface entries;
  for (const auto& [role, kind] :
       {std::pair(Port::Role::kInput, "input"), std::pair(Port::Role::kOutput, "output")}) {
    for (const Port* port : model.interface(role)) {
      entries.push_back(
          {&port->listed(), {kind, port->listed().name(), "", FormatType(port->proto().type())}});
    }
  }
  return entries;
}

std::vector<Change> Differences(Interface before, const Interface& after) {
  // A rename has its own report.
  for (auto& [value, entry] : before) {
    if (value->is_input() || value->is_output()) entry.name = value->name();
  }
  absl::flat_hash_map<std::pair<std::string_view, std::string_view>, const Change*> gone;
  for (const auto& [value, entry] : before) gone[{entry.kind, entry.name}] = &entry;
  std::vector<Change> changes;
  for (const auto& [value, entry] : after) {
    const auto old = gone.extract({entry.kind, entry.name});
    const std::string was = old ? old.mapped()->after : "";
    if (was != entry.after) changes.push_back({entry.kind, entry.name, was, entry.after});
  }
  for (const auto& [value, entry] : before) {
    if (gone.contains({entry.kind, entry.name}))
      changes.push_back({entry.kind, entry.name, entry.after, ""});
  }
  std::ranges::stable_sort(changes, {}, &Change::kind);
  return changes;
}

// A fault upstream can hide one in a node that the edit never touched.
bool WasHidden(const Node& node, const InferenceResult& before) {
  return node.revision() <= before.revision &&
         std::ranges::any_of(node.inputs(), [&](const Value* input) {
           if (input == nullptr || !before[*input].after_fault) return false;
           const std::optional<Shape>& dims = before[*input].dims;
           return !dims || std::ranges::any_of(*dims, &Dim::is_opaque);
         });
}

bool IsBatchOf(const Model& model, const InferenceResult& shapes, const Dim& size) {
  const std::vector<Dim> symbols = size.Symbols();
  return std::ranges::any_of(model.required_inputs(), [&](const Value* input) {
    const std::optional<Shape>& dims = shapes[*input].dims;
    return dims && dims->size() > 1 && std::ranges::count(symbols, dims->front()) > 0;
  });
}

}  // namespace

Change Change::OfNodeCount(int64_t before, int64_t after) {
  return {"graph", "size", Count(before, "node"), Count(after, "node")};
}

// The model as it was when the first transaction opened.
struct Transaction::Outermost {
  absl::Status Judge(const Model& model, Transaction& edit) const;

  std::shared_ptr<const InferenceResult> shapes;
  std::vector<Fault> faults;  // With those that were excused since.
  Interface interface;
  InferenceOptions inference;
  uint64_t refreshed_at = 0;
};

absl::Status Transaction::Outermost::Judge(const Model& model, Transaction& edit) const {
  const InferenceResult& now = *inference.baseline;
  absl::flat_hash_set<std::tuple<Fault::Kind, const Node*, const Value*>> old_places;
  absl::flat_hash_set<std::string_view> old_messages;
  for (const Fault& fault : faults) {
    if (fault.node || fault.value) old_places.emplace(fault.kind, fault.node, fault.value);
    old_messages.insert(fault.message);
  }
  // Sorting turns an old cycle round, so that another of its nodes closes it.
  int64_t old_cycles = std::ranges::count(faults, Fault::Kind::kCycle, &Fault::kind);
  std::vector<std::string> introduced;
  for (Fault& fault : FaultsOf(model, now)) {
    // Nodes that are out of order after sorting are in a cycle, which has its own fault.
    if (fault.kind == Fault::Kind::kOrder ||
        (fault.kind == Fault::Kind::kCycle && old_cycles-- > 0) ||
        old_messages.contains(fault.message) ||
        old_places.contains({fault.kind, fault.node, fault.value})) {
      continue;
    }
    if (fault.is_warning ||
        (fault.kind == Fault::Kind::kShape && WasHidden(*fault.node, *shapes))) {
      edit.Note(std::move(fault.message));
    } else {
      introduced.push_back(std::move(fault.message));
    }
  }
  // A size that is declared free, and works with one value only.
  absl::flat_hash_set<const Node*> pinned;
  absl::flat_hash_set<std::string> told;
  absl::flat_hash_set<std::pair<std::string, int64_t>> old_pins;  // An edit may move one.
  for (const InferenceResult::Pin& pin : shapes->pins) {
    pinned.insert(pin.node);
    old_pins.emplace(pin.size.ToString(), pin.value);
  }
  for (const InferenceResult::Pin& pin : now.pins) {
    if (pinned.contains(pin.node) || old_pins.contains({pin.size.ToString(), pin.value}) ||
        !told.insert(pin.size.ToString()).second)
      continue;
    std::string message = absl::StrCat(pin.node->Describe(), " works only if ",
                                       Escape(pin.size.ToString()), " is ", pin.value);
    if (pin.node->Is("Reshape") || IsBatchOf(model, now, pin.size)) {
      introduced.push_back(std::move(message));
    } else {
      edit.Note(std::move(message));
    }
  }
  if (introduced.empty()) return absl::OkStatus();
  // Later faults are mostly the first one's wake.
  return Refused(
      "the edit would break the model, so nothing was changed: ", introduced[0],
      introduced.size() > 1 ? absl::StrCat(" (and ", introduced.size() - 1, " more)") : "");
}

Transaction::Transaction(Model& model)
    : Rewriter(model),
      parent_(model.state().transaction),
      savepoint_(model.state().journal.size()) {
  if (parent_ == nullptr) {
    outermost_ = std::make_unique<Outermost>();
    outermost_->shapes = outermost_->inference.baseline = CurrentInference(model);
    outermost_->faults = FaultsOf(model, *outermost_->shapes);
    outermost_->interface = InterfaceOf(model);
    outermost_->refreshed_at = model.revision();
    model.state().inference = &outermost_->inference;
  }
  model.state().transaction = this;
}

Transaction::~Transaction() {
  if (open_) RollBack();
}

void Transaction::Close() {
  open_ = false;
  model_.state().transaction = parent_;
  if (parent_ == nullptr) model_.state().inference = nullptr;
}

void Transaction::RollBack() {
  model_.state().journal.RollBackTo(savepoint_);
  Close();
  if (outermost_) Keep(model_, outermost_->shapes);
}

void Transaction::Excuse(const Node& node) {
  if (parent_) return parent_->Excuse(node);
  const auto accept = [&](const Fault& fault) {
    outermost_->faults.push_back(fault);
    model_.state().journal.RecordAside([&faults = outermost_->faults] { faults.pop_back(); });
  };
  // An unknown op has no other fault to find, which saves a script of them an inference a line.
  if (!FactsOf(node).is_known()) return accept({Fault::Kind::kUnknownOp, "", &node});
  for (const Fault& fault : CurrentInference(model_)->faults) {
    if (fault.node == &node) accept(fault);
  }
}

void Transaction::RefreshShapes(const RefreshOptions& options) {
  if (parent_) return parent_->RefreshShapes(options);
  Outermost& state = *outermost_;
  if (state.refreshed_at == model_.revision() && !options.all) return;
  const std::shared_ptr<const InferenceResult> before = state.inference.baseline;
  const std::shared_ptr<const InferenceResult> now =
      options.same_results ? InferAndKeep(model_, {.baseline = before, .same_results = true})
                           : CurrentInference(model_);
  RefreshDeclarations(*this, *before, *now, options);
  model_.state().journal.Assign(state.inference.baseline, now);
  state.refreshed_at = model_.revision();
  Keep(model_, now);
}

absl::Status Transaction::SortAndJudge() {
  RefreshShapes();
  for (const Graph* scope : model_.scopes()) {
    const std::vector<const Node*> sorted = SortedNodes(*scope);
    if (sorted != scope->nodes()) index().SetNodeOrder(*scope, sorted);
  }
  return outermost_->Judge(model_, *this);
}

absl::StatusOr<std::vector<std::string>> Transaction::Check() {
  if (!open_) return Refused("this transaction is over");
  if (parent_) return parent_->Check();
  const size_t savepoint = model_.state().journal.size();
  const bool was_fresh = outermost_->refreshed_at == model_.revision();
  std::vector<std::string> notes = std::exchange(report_.notes, {});
  absl::Status verdict = SortAndJudge();
  notes.swap(report_.notes);
  const std::shared_ptr<const InferenceResult> shapes = outermost_->inference.baseline;
  model_.state().journal.RollBackTo(savepoint);
  if (was_fresh) outermost_->refreshed_at = model_.revision();
  Keep(model_, shapes);
  if (!verdict.ok()) return verdict;
  return notes;
}

absl::StatusOr<EditReport> Transaction::Commit() {
  if (!open_ || model_.state().transaction != this) {
    return Refused("this transaction is over, or has another open inside it");
  }
  if (parent_) {
    for (const Change& change : report_.changes) parent_->Report(change);
    for (const std::string& note : report_.notes) parent_->Note(note);
    Close();
    return std::move(report_);
  }
  absl::Status verdict = model_.state().journal.size() > 0 ? SortAndJudge() : absl::OkStatus();
  // Also for work that went on past a read that was cancelled.
  if (StopScope::token().stop_requested()) verdict = GoOn();
  if (!verdict.ok()) {
    RollBack();
    return verdict;
  }
  for (Change& change : Differences(outermost_->interface, InterfaceOf(model_))) {
    if (change.after.starts_with('?') || change.after.ends_with("[...]")) {
      Note(absl::StrCat("the type or rank of ", change.kind, " ", Quote(change.name),
                        " cannot be inferred; runtimes take that, but ONNX's checker does not"));
    }
    Report(std::move(change));
  }
  model_.state().journal.Forget();
  index().Settle();
  model_.state().weights.Sweep(model_.structure());
  Close();
  Keep(model_, outermost_->inference.baseline);
  return std::move(report_);
}

}  // namespace onnxedit
