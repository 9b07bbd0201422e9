// Applies rules until none applies.
#include <algorithm>
#include <deque>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/convert.h"
#include "onnxedit/info.h"
#include "onnxedit/model/index.h"
#include "onnxedit/shape/inference.h"
#include "onnxedit/shape/known_opsets.h"
#include "onnxedit/simplify.h"
#include "onnxedit/simplify/proven_shapes.h"

namespace onnxedit {
namespace {

constexpr int kMostRounds = 32;

class Driver {
 public:
  Driver(Transaction& edit, std::vector<const Rule*> rules, int64_t allowance)
      : edit_(edit),
        model_(edit.model()),
        rules_(std::move(rules)),
        inference_(model_, ProvenShapeOptions(model_)),
        context_(edit, inference_, allowance) {
    inference_.Run();
    for (const Fault& fault : CurrentInference(model_)->faults) {
      if (!fault.is_warning) faulty_.insert(fault.node);
    }
  }

  // Returns whether it came to an end.
  absl::StatusOr<bool> Run() {
    uint64_t inferred_at = model_.revision();
    for (int round = 0; round < kMostRounds; ++round) {
      for (const Graph* scope : Scopes()) {
        for (const Node* node : SortedNodes(*scope)) Enqueue(node);
      }
      ABSL_RETURN_IF_ERROR(Drain());
      const uint64_t settled = model_.revision();
      for (const Rule* rule : rules_) {
        for (const Graph* scope : rule->sweep ? Scopes() : std::vector<const Graph*>()) {
          if (scope->owner() && scope->owner()->is_removed()) continue;
          ABSL_RETURN_IF_ERROR(
              WithContext("rule " + rule->name, rule->sweep(context_, *scope).status()));
        }
      }
      if (model_.revision() == settled) {
        if (!std::exchange(met_vague_, false) || inferred_at == settled) return true;
        // What Sharpen learnt has not reached the contents of Shape nodes, nor subgraphs.
        inference_.Run();
        inferred_at = settled;
      }
      edit_.index().TakeTouched();
    }
    return false;
  }

  void NoteUnfolded() const {
    if (context_.unfolded().empty()) return;
    for (const Node* node : model_.nodes()) {
      if (const auto left = context_.unfolded().find(node); left != context_.unfolded().end())
        edit_.Note(absl::StrCat(node->Describe(), " was not folded: ", left->second));
    }
  }

 private:
  std::vector<const Graph*> Scopes() const {
    std::vector<const Graph*> scopes = model_.scopes();
    std::erase_if(scopes, [](const Graph* scope) { return scope->root().function() != nullptr; });
    return scopes;
  }

  void Enqueue(const Node* node) {
    if (node == nullptr || node->is_removed() || !node->graph().root().is_main()) return;
    queued_.resize(edit_.index().node_count());
    if (!queued_[node->id()]) queue_.push_back(node);
    queued_[node->id()] = true;
  }

  const std::vector<const Rule*>& RulesFor(const Node& node) {
    const auto [entry, is_new] = by_op_.try_emplace(node.op_type());
    if (is_new) {
      std::ranges::copy_if(rules_, std::back_inserter(entry->second), [&](const Rule* rule) {
        return rule->apply &&
               (rule->ops.empty() || std::ranges::count(rule->ops, node.op_type()) > 0);
      });
    }
    return entry->second;
  }

  // Folded inputs may tell what inference could not.
  void Sharpen(const Node& node) {
    const auto is_vague = [&](const Value* output) {
      return output && (!context_.dims(output) ||
                        std::ranges::any_of(*context_.dims(output), &Dim::is_opaque));
    };
    if (std::ranges::none_of(node.outputs(), is_vague)) return;
    met_vague_ = true;
    if (node.subgraphs().empty()) inference_.Update(node);
  }

  absl::Status Drain() {
    // Rules that undo each other would go on for ever.
    for (int64_t steps = 10'000 + (100 * std::ssize(queue_)); !queue_.empty(); --steps) {
      ABSL_RETURN_IF_ERROR(GoOn());
      if (steps == 0)
        return Refused("the rules do not come to an end at ", queue_.front()->Describe());
      const Node& node = *queue_.front();
      queue_.pop_front();
      queued_[node.id()] = false;
      if (node.is_removed() || !node.is_standard() || !node.output() || faulty_.contains(&node))
        continue;
      Sharpen(node);
      const uint64_t revision = model_.revision();
      for (const Rule* rule : RulesFor(node)) {
        if (const auto result = rule->apply(context_, node); !result.ok()) {
          return WithContext(absl::StrCat("rule ", rule->name, " at ", node.Describe()),
                             result.status());
        }
        if (model_.revision() != revision) break;
      }
      if (model_.revision() != revision) EnqueueNeighbours(node);
    }
    return absl::OkStatus();
  }

  void EnqueueNeighbours(const Node& changed) {
    constexpr size_t kMostReaders = 16;  // The next round sees to the rest.
    std::vector<const Node*> touched = edit_.index().TakeTouched();
    touched.push_back(&changed);
    for (const Node* node : touched) {
      Enqueue(node);
      for (const Value* output : node->outputs()) {
        if (output == nullptr || output->uses().size() > kMostReaders) continue;
        for (const Use use : output->uses()) Enqueue(use.node);
      }
    }
  }

  Transaction& edit_;
  const Model& model_;
  std::vector<const Rule*> rules_;
  Inference inference_;
  RuleContext context_;
  absl::flat_hash_set<const Node*> faulty_;
  absl::node_hash_map<std::string, std::vector<const Rule*>> by_op_;
  std::deque<const Node*> queue_;
  std::vector<bool> queued_;
  bool met_vague_ = false;
};

absl::StatusOr<std::vector<const Rule*>> ChooseRules(const SimplifyOptions& options,
                                                     int64_t opset) {
  std::vector<const Rule*> rules;
  std::vector<std::string> names;
  for (const std::vector<Rule>* list : {&StandardRules(), &options.extra_rules}) {
    for (const Rule& rule : *list) {
      names.push_back(rule.name);
      const auto skips = [&](const std::string& glob) { return GlobMatches(glob, rule.name); };
      if (opset >= rule.min_opset && std::ranges::none_of(options.skip, skips))
        rules.push_back(&rule);
    }
  }
  for (const std::string& name : options.skip) {
    if (std::ranges::any_of(names,
                            [&](const std::string& rule) { return GlobMatches(name, rule); }))
      continue;
    const std::string hint = Suggest(name, names);
    return NotFound("there is no rule ", Quote(name), ".",
                    hint.empty() ? " --list-rules lists them." : hint);
  }
  return rules;
}

void ReportCounts(const ModelInfo& before, const ModelInfo& after, Transaction& edit) {
  std::map<std::string, std::pair<int64_t, int64_t>> ops;
  for (const auto& [op, count] : before.ops) ops[op].first = count;
  for (const auto& [op, count] : after.ops) ops[op].second = count;
  for (const auto& [op, counts] : ops) {
    if (counts.first != counts.second)
      edit.Report({"op", op, absl::StrCat(counts.first), absl::StrCat(counts.second)});
  }
  edit.Report({"total", "nodes", absl::StrCat(before.nodes), absl::StrCat(after.nodes)});
  edit.Report({"total", "weight bytes", absl::StrCat(before.weight_bytes),
               absl::StrCat(after.weight_bytes)});
}

}  // namespace

absl::StatusOr<EditReport> Simplify(Model& model, const SimplifyOptions& options) {
  ABSL_RETURN_IF_ERROR(CheckOpsetIsKnown(model));
  ABSL_ASSIGN_OR_RETURN(auto rules, ChooseRules(options, options.opset.value_or(model.opset())));
  const ModelInfo before = Summarize(model);
  Transaction edit(model);
  if (!options.dims.empty() || !options.symbols.empty() || options.batch) {
    ABSL_RETURN_IF_ERROR(SetDims(model, options.dims, {options.symbols, options.batch}).status());
  }
  if (options.opset) ABSL_RETURN_IF_ERROR(ConvertOpset(model, *options.opset).status());
  edit.RefreshShapes();
  const auto allowance = static_cast<int64_t>((4 << 10) + (before.weight_bytes / 20));
  Driver driver(edit, std::move(rules), allowance);
  ABSL_ASSIGN_OR_RETURN(const bool finished, driver.Run());
  driver.NoteUnfolded();
  if (!finished) edit.Note("there may be more to simplify; run it again");
  edit.RefreshShapes({.same_results = true});
  ReportCounts(before, Summarize(model), edit);
  return edit.Commit();
}

}  // namespace onnxedit
