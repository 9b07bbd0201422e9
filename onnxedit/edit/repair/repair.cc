#include "onnxedit/edit/repair/repair.h"

#include <algorithm>

#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/edit/repair/growth.h"
#include "onnxedit/edit/repair/old_sizes.h"
#include "onnxedit/edit/repair/positions.h"
#include "onnxedit/edit/repair/reshape_plan.h"
#include "onnxedit/edit/repair/sample_flow.h"
#include "onnxedit/edit/repair/targets.h"
#include "onnxedit/edit/repair/windows.h"

namespace onnxedit {
namespace {

// The target that gives `dims`, with 0 and -1 in place of what is not a number.
Shape ReshapeTarget(const Node& node, const Shape& dims, const Shape& input) {
  // In a function the first dim is left open even if it is a number, since calls may differ.
  const auto is_open = [&](size_t axis) {
    return !dims[axis].is_constant() || (node.graph().root().function() && axis == 0);
  };
  std::vector<size_t> open;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (is_open(axis)) open.push_back(axis);
  }
  Shape target = dims;
  if (open.size() > 1 && node.IntAttribute("allowzero", 0) == 0) {
    std::erase_if(open, [&](size_t axis) {
      const bool copies = axis < input.size() && input[axis] == dims[axis];
      if (copies) target[axis] = 0;
      return copies;
    });
  }
  if (!open.empty()) target[open.back()] = -1;
  return target;
}

// Whether neighbouring axes have changed, and their product has not.
bool ChangesCancel(const Sizes& sizes) {
  for (size_t first = 0; first < sizes.rank(); ++first) {
    Dim was = sizes.was[first];
    Dim now = sizes.now[first];
    for (size_t last = first + 1; sizes.Grew(first) && last < sizes.rank(); ++last) {
      was = was * sizes.was[last];
      now = now * sizes.now[last];
      if (was == now && was != 0) return true;
    }
  }
  return false;
}

class Repairer {
 public:
  Repairer(Transaction& edit, const InferenceResult& before, const DimsChange& change,
           BatchGuess guess, Inference& inference)
      : edit_(edit),
        model_(edit.model()),
        guess_(guess),
        inference_(inference),
        growth_(inference, before, change),
        samples_(model_, growth_),
        old_sizes_(model_, growth_) {}

  void BeforeNode(const Node& node) {
    if (!active_) Start();
    if (!*active_ || !status_.ok() || (node.output() && node.output()->has_data())) return;
    // The inputs of subgraphs and functions have no node to learn from.
    for (const Value* input : node.inputs()) {
      if (input && input->is_input()) See(*input);
    }
    if (growth_.batch_grew()) samples_.Enter(node);
    old_sizes_.Enter(node);
    if (const Repair repair = RepairFor(node); repair && node.input(0) && node.output()) {
      under_repair_ = &node;
      inference_.Update(node);
      status_ = (this->*repair)(node);
      under_repair_ = nullptr;
    }
  }

  void AfterNode(const Node& node, const onnx::NodeProto& proto) {
    if (active_ != true || !status_.ok() || &node == under_repair_) return;
    if (growth_.batch_grew()) samples_.Leave(node, proto);
    old_sizes_.Leave(node);
    for (const Value* output : node.outputs()) {
      if (output) See(*output);
    }
  }

  absl::StatusOr<RepairOutcome> Finish() {
    if (!active_) Start();
    if (outcome_.changes_cancel || !*active_) return outcome_;
    ABSL_RETURN_IF_ERROR(status_);
    for (const Value* output : model_.graph().outputs()) {
      if (growth_.batch_grew()) ABSL_RETURN_IF_ERROR(CheckSamples(*output));
    }
    if (const std::optional<OldSizes::Finding> finding = old_sizes_.Find())
      return Undecided(finding->node, finding->reason);
    return outcome_;
  }

 private:
  using Repair = absl::Status (Repairer::*)(const Node&);

  void Start() {
    active_ = growth_.Start(model_);
    for (const auto& [input, axis] : growth_.batch_inputs()) samples_.StartAt(*input, axis);
  }

  void See(const Value& value) {
    const std::optional<BatchPlace> place = samples_.PlaceOf(value);
    growth_.See(value, place ? std::optional(place->axis) : std::nullopt);
  }

  static Repair RepairFor(const Node& node) {
    const OpFacts& op = FactsOf(node);
    if (op.kind == OpKind::kReshape) return &Repairer::Reshape;
    if (op.kind == OpKind::kBroadcast || op.Has(kRecurrent) || node.Is("Concat"))
      return &Repairer::Join;
    if (node.Is("Resize")) return &Repairer::Resize;
    if (node.Is("Expand")) return &Repairer::Expand;
    if (IsOneOf(node, {"Gather", "Slice", "TopK"})) return &Repairer::Positions;
    return IsOneOf(node, {"AveragePool", "Conv", "MaxPool"}) ? &Repairer::Window : nullptr;
  }

  absl::Status CheckSamples(const Value& output) const {
    const Samples samples = samples_[&output];
    if (samples.kind == Samples::Kind::kMixed) return Undecided(samples.culprit, samples.reason);
    const std::optional<Sizes> sizes = growth_.SizesOf(output);
    const bool starts_with_old_batch =
        sizes && sizes->rank() > 0 && !sizes->Grew(0) && sizes->was[0] == growth_.old_batch();
    const auto refuse = [&](std::string_view what) {
      return Undecided(output.producer(), absl::StrCat(what, " output ", Quote(output.name())));
    };
    if (samples.kind != Samples::Kind::kPerSample) {
      const bool is_left = starts_with_old_batch && old_sizes_.IsFromConstants(&output) &&
                           samples.kind == Samples::Kind::kShared;
      return is_left ? refuse("would keep the old batch in") : absl::OkStatus();
    }
    if (samples.stride) return refuse("would put each sample's position in the batch into");
    if (samples.place.outer != 1) return refuse("would interleave the samples in");
    if (starts_with_old_batch && sizes->was[samples.place.axis] != growth_.old_batch())
      return refuse("would merge the batch into another axis of");
    return absl::OkStatus();
  }

  absl::Status Retarget(const Node& node, int slot, const Shape& entries) {
    // A second time, in another call of a function or another turn of a loop.
    const bool is_first = repaired_.insert(&node).second;
    ABSL_ASSIGN_OR_RETURN(const bool done,
                          is_first ? SetTarget(edit_, growth_, node, slot, entries) : false);
    if (!done) return Refuse(node, "has the old size baked in, and no one target suits the new");
    inference_.Update(node);
    return absl::OkStatus();
  }

  // The entries of a list, if they are known both before the edit and now.
  const Elements* Unmoved(const Value* list) {
    if (list == nullptr) return nullptr;
    const auto& before = inference_.Before(*list).contents;
    const auto& now = inference_.Now(*list).contents;
    return before && now && before->size() == now->size() ? now.get() : nullptr;
  }
  bool IsBaked(const Value* list, size_t i) {
    const Elements* entries = Unmoved(list);
    return entries && i < entries->size() && (*entries)[i].value.is_constant() &&
           (*entries)[i] == (*inference_.Before(*list).contents)[i];
  }

  // With nothing to plan from, a target is trusted only if it holds no old size.
  absl::Status CheckBlindReshape(const Node& node) {
    const Elements* target = node.Is("Reshape") ? Unmoved(node.input(1)) : nullptr;
    for (size_t i = 0; target && i < target->size(); ++i) {
      const int64_t size = (*target)[i].value.constant().value_or(0);
      if (size > 1 && IsBaked(node.input(1), i) && growth_.HasChanged(size))
        return Refuse(node, "has the old size baked in, ", size,
                      ", and its input's cannot be inferred");
    }
    return absl::OkStatus();
  }

  absl::Status Reshape(const Node& node) {
    const Value& input = *node.input(0);
    if (!growth_.batch_grew() && growth_.IsOpaque(input) && inference_.Now(input).disturbed)
      ABSL_RETURN_IF_ERROR(CheckBlindReshape(node));
    const std::optional<Sizes> in = growth_.SizesOf(*node.input(0));
    if (!in || !in->AnyGrew() || samples_[node.input(0)].kind == Samples::Kind::kMixed)
      return absl::OkStatus();
    outcome_.changes_cancel |= ChangesCancel(*in);
    if (!node.Is("Reshape")) return absl::OkStatus();
    const std::optional<Shape> plan =
        PlanReshape(growth_, node, samples_.PlaceOf(*node.input(0)), guess_);
    if (plan && inference_.Now(*node.output()).dims == plan) return absl::OkStatus();
    if (plan) return Retarget(node, 1, ReshapeTarget(node, *plan, in->now));
    const Elements* target = Unmoved(node.input(1));
    bool any_baked = node.input(1) == nullptr;
    bool any_follows = false;
    for (size_t i = 0; target && i < target->size(); ++i) {
      (IsBaked(node.input(1), i) ? any_baked : any_follows) = true;
    }
    if (!any_baked || any_follows) return absl::OkStatus();
    return Refuse(node, "has the old size baked in: it made ", FormatDims(in->was), " into ",
                  FormatDims(inference_.Before(*node.output()).dims.value_or(Shape())),
                  ", which does not tell what to make of ", FormatDims(in->now));
  }

  absl::Status Resize(const Node& node) {
    const std::optional<Sizes> in = growth_.SizesOf(*node.input(0));
    const std::optional<Sizes> out = growth_.SizesOf(*node.output());
    const Elements* target = Unmoved(node.input(3));
    if (!in || !out || !target || target->empty() || in->rank() != out->rank())
      return absl::OkStatus();
    const std::optional<BatchPlace> batch = samples_.PlaceOf(*node.input(0));
    const bool raw = IsRawInput(node.input(0));
    // A feature map is resized to match another, or by a whole factor. A picture is resized to
    // what the network takes.
    const std::optional<Shape> twin =
        in->rank() > 2 && !raw ? growth_.Became(Shape(out->was.begin() + 2, out->was.end()))
                               : std::nullopt;
    Shape entries;
    bool changed = false;
    for (size_t i = 0; i < target->size(); ++i) {
      const onnx::AttributeProto* axes = node.attribute("axes");
      const size_t axis = axes && std::cmp_less(i, axes->ints_size())
                              ? Axis(axes->ints(static_cast<int>(i)), in->rank()).value_or(0)
                              : i;
      Dim& size = entries.emplace_back((*target)[i].value);
      if (axis >= in->rank() || !IsBaked(node.input(3), i)) continue;
      const Dim old = size;
      const Dim up = ExactDiv(old, in->was[axis]);
      const Dim down = ExactDiv(in->was[axis], old);
      if (twin && axis >= 2) {
        size = (*twin)[axis - 2];
      } else if (!in->Grew(axis) || (raw && !up.is_known() && !down.is_known())) {
        continue;
      } else if (up.is_known() && (!raw || up != 1 || (batch && batch->axis == axis))) {
        size = in->now[axis] * up;
      } else {
        size = raw ? Dim() : ExactDiv(in->now[axis], down);
      }
      if (!size.is_known()) {
        return Refuse(node, "resizes ", FormatDims(in->was), " to ", FormatDims(out->was),
                      ", which does not tell whether that size should follow the input's");
      }
      changed |= size != old;
    }
    return changed ? Retarget(node, 3, entries) : absl::OkStatus();
  }

  Shape EntriesOf(const Value& list) {
    Shape entries;
    for (const Element& element : *inference_.Now(list).contents) entries.push_back(element.value);
    return entries;
  }

  absl::Status Expand(const Node& node) {
    const std::optional<Sizes> in = growth_.SizesOf(*node.input(0));
    if (!in || !Unmoved(node.input(1))) return absl::OkStatus();
    const Shape old = EntriesOf(*node.input(1));
    Shape entries = old;
    for (size_t back = 1; back <= std::min(in->rank(), entries.size()); ++back) {
      const size_t axis = in->rank() - back;
      const size_t i = entries.size() - back;
      // A 1 in the target leaves the input's size as it is.
      if (in->Grew(axis) && IsBaked(node.input(1), i) && entries[i] == in->was[axis])
        entries[i] = 1;
    }
    return entries == old || !std::ranges::all_of(old, &Dim::is_known) ? absl::OkStatus()
                                                                       : Retarget(node, 1, entries);
  }

  absl::Status Positions(const Node& node) {
    return RepairPositions(edit_, growth_, node, samples_.PlaceOf(*node.input(0)));
  }

  absl::Status Window(const Node& node) { return RepairWindow(edit_, growth_, node); }

  // Where one input of a node has grown, one that was stretched to match it is stretched anew.
  absl::Status Join(const Node& node) {
    const bool recurrent = FactsOf(node).Has(kRecurrent);
    std::vector<std::optional<Sizes>> all;
    for (const Value* input : node.inputs())
      all.push_back(input ? growth_.SizesOf(*input) : std::nullopt);
    // By distance from the last axis, as broadcasting counts them.
    std::map<size_t, std::pair<Dim, Dim>> grown;
    for (const std::optional<Sizes>& sizes : all) {
      for (size_t axis = 0; sizes && axis < sizes->rank(); ++axis) {
        const bool along =
            node.Is("Concat") && Axis(node.IntAttribute("axis", 1), sizes->rank()) == axis;
        const bool in_state = !recurrent || axis == (node.IntAttribute("layout", 0) == 0 ? 1 : 0);
        if (sizes->Grew(axis) && !along && in_state)
          grown.try_emplace(sizes->rank() - axis, sizes->was[axis], sizes->now[axis]);
      }
    }
    for (size_t slot = recurrent ? 5 : 0; slot < all.size(); ++slot) {
      for (const auto& [back, change] : grown) {
        const std::optional<Sizes>& sizes = all[slot];
        if (!sizes || back > sizes->rank() || sizes->now[sizes->rank() - back] != change.first)
          continue;
        if (change.first == 1 && FactsOf(node).kind == OpKind::kBroadcast) continue;
        ABSL_RETURN_IF_ERROR(Stretch(node, static_cast<int>(slot), back, change.second));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Stretch(const Node& reader, int slot, size_t back, const Dim& size) {
    const Value& value = *reader.input(slot);
    const Shape dims = inference_.Now(value).dims.value_or(Shape());
    const Node* maker = value.producer();
    const int target_slot = maker && maker->Is("Expand") ? 1 : 0;
    if (maker && IsOneOf(*maker, {"ConstantOfShape", "Expand"}) &&
        Unmoved(maker->input(target_slot))) {
      const std::optional<Shape>& source = inference_.Now(*maker->input(0)).dims;
      Shape entries = EntriesOf(*maker->input(target_slot));
      const bool repeats =
          target_slot == 0 ||
          (source && (back > source->size() || source->end()[-static_cast<int64_t>(back)] == 1));
      if (repeats && back <= entries.size()) {
        entries[entries.size() - back] = size;
        repaired_.erase(maker);
        if (value.uses().size() == 1 && !value.is_output())
          return Retarget(*maker, target_slot, entries);
        onnx::NodeProto copy = maker->proto();
        copy.clear_name();
        copy.set_output(0, edit_.UniqueName(value.name()));
        ABSL_ASSIGN_OR_RETURN(const Node* own, edit_.AddNode(reader.graph(), std::move(copy)));
        growth_.StandsFor(*own->output(), value);
        ABSL_RETURN_IF_ERROR(edit_.SetInput(reader, slot, own->output()));
        return Retarget(*own, target_slot, entries);
      }
    }
    // A class token or an initial state, stored for the one sample that there was.
    if (size != growth_.new_batch() || dims[dims.size() - back] != 1 ||
        !old_sizes_.IsFromConstants(&value) || model_.opset(reader.graph()) < 8) {
      return absl::OkStatus();
    }
    Shape entries(back, 1);
    entries[0] = size;
    ABSL_ASSIGN_OR_RETURN(const Value* target, MakeTarget(edit_, growth_, reader, entries));
    if (target == nullptr) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(
        const Value* repeated,
        edit_.AddOp(reader.graph(), "Expand", std::array{&value, target}, value.name()));
    edit_.Report(
        {"node", repeated->name(), "", absl::StrCat("Expand of ", value.name(), " to the batch")});
    repaired_.insert(repeated->producer());
    growth_.StandsFor(*repeated, value);
    return edit_.SetInput(reader, slot, repeated);
  }

  Transaction& edit_;
  const Model& model_;
  const BatchGuess guess_;
  Inference& inference_;
  Growth growth_;
  SampleFlow samples_;
  OldSizes old_sizes_;
  std::optional<bool> active_;  // Whether any size has grown; nothing until the first node.
  absl::flat_hash_set<const Node*> repaired_;
  const Node* under_repair_ = nullptr;  // Its sizes are not yet any to learn from.
  absl::Status status_;
  RepairOutcome outcome_;
};

}  // namespace

absl::Status Undecided(const Node* node, std::string_view why) {
  return Refused(
      node ? node->Describe() : "a constant", " ", why,
      ". Export the model with these dims, or change that node yourself and pass --keep-targets");
}

absl::StatusOr<RepairOutcome> RepairBakedSizes(Transaction& edit,
                                               const std::shared_ptr<const InferenceResult>& before,
                                               const DimsChange& change, BatchGuess guess) {
  const uint64_t revision = edit.model().revision();
  std::optional<Repairer> repairer;
  Inference inference(
      edit.model(),
      {.baseline = before,
       .before_node = [&](const Node& node) { repairer->BeforeNode(node); },
       .after_node = [&](const Node& node,
                         const onnx::NodeProto& proto) { repairer->AfterNode(node, proto); }});
  repairer.emplace(edit, *before, change, guess, inference);
  inference.Run();
  absl::StatusOr<RepairOutcome> outcome = repairer->Finish();
  if (edit.model().revision() == revision) Keep(edit.model(), std::move(inference).Finish());
  return outcome;
}

}  // namespace onnxedit
