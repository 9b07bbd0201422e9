#include "onnxedit/edit/repair/repair.h"

#include <algorithm>
#include <limits>

#include "onnxedit/base/errors.h"
#include "onnxedit/edit/repair/growth.h"
#include "onnxedit/edit/repair/mixing.h"
#include "onnxedit/edit/repair/reshape_plan.h"
#include "onnxedit/edit/repair/targets.h"
#include "onnxedit/shape/ops.h"

namespace onnxedit {
namespace {

template <typename... Parts>
absl::Status Undecided(const Node& node, const Parts&... why) {
  return Refused(
      node.Describe(), " ", why...,
      ". Export the model with these dims, or change that node yourself and pass --keep-targets");
}

// The target that gives `dims`, with 0 and -1 in place of what is not a number.
Shape ReshapeTarget(const Node& node, const Shape& dims, const Shape& input) {
  // A function's calls may differ, so there numbers are spelled that way too.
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

class Repairer {
 public:
  Repairer(Transaction& edit, const InferenceResult& before, const DimsChange& change,
           Inference& inference)
      : edit_(edit),
        model_(edit.model()),
        change_(change),
        inference_(inference),
        growth_(inference, before, change) {}

  void Visit(const Node& node) {
    if (!active_) active_ = growth_.Start(model_);
    if (!*active_ || !status_.ok() || !node.output() || node.output()->has_data()) return;
    // The inputs of subgraphs and functions, and the results of nodes that have them.
    for (const Value* input : node.inputs()) {
      if (input && !input->has_data()) growth_.See(*input);
    }
    if (!node.subgraphs().empty() || model_.FunctionCalledBy(node)) return;
    inference_.Update(node);
    status_ = Repair(node);
    if (status_.ok() && !node.is_removed()) status_ = CheckSamples(node);
  }

  absl::Status Finish() const {
    ABSL_RETURN_IF_ERROR(status_);
    // Otherwise, axis 0 may be no batch at all.
    if (!change_.batch_is_meant && repaired_.empty()) return absl::OkStatus();
    ABSL_RETURN_IF_ERROR(mixed_);
    for (const Value* output : model_.graph().outputs()) {
      const std::optional<BatchPlace> place = growth_.BatchOf(*output);
      if (place && place->outer != 1 && output->producer()) {
        return Undecided(*output->producer(), "would interleave the samples along axis ",
                         place->axis, " of an output");
      }
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Repair(const Node& node) {
    if (node.input(0) == nullptr) return absl::OkStatus();
    if (IsOneOf(node, kReshapingOps)) return Reshape(node);
    if (node.Is("Resize")) return Resize(node);
    if (node.Is("Expand")) return Expand(node);
    if (node.Is("Slice")) return Slice(node);
    if (IsOneOf(node, {"AveragePool", "MaxPool"})) return Pool(node);
    if (IsOneOf(node, {"Concat", "GRU", "LSTM", "RNN"}) || IsOneOf(node, kBroadcastingOps))
      return Join(node);
    return absl::OkStatus();
  }

  absl::Status CheckSamples(const Node& node) {
    if (!growth_.batch_grew()) return absl::OkStatus();
    inference_.Update(node);
    for (const Value* output : node.outputs()) {
      if (output) growth_.See(*output);
    }
    const Mixing mixing = MixingOf(growth_, node, model_.opset(node.graph()).value_or(0));
    if (mixing == Mixing::kMixesSamples) {
      mixed_.Update(Undecided(
          node, "works across the batch, so each sample's result would depend on the others"));
    } else if (mixing == Mixing::kDropsSamples) {
      mixed_.Update(
          Undecided(node, "picks samples by their position, so the others would be lost"));
      const bool looks_batched = growth_.old_batch() == 1 &&
                                 inference_.Now(*node.input(0)).dims.value_or(Shape()).size() > 1;
      if (looks_batched) return mixed_;
    }
    return change_.batch_is_meant ? mixed_ : absl::OkStatus();
  }

  absl::Status Retarget(const Node& node, int slot, const Shape& entries) {
    // A second time, in another call of a function or another turn of a loop.
    const bool is_first = repaired_.insert(&node).second;
    ABSL_ASSIGN_OR_RETURN(const bool done,
                          is_first ? SetTarget(edit_, growth_, node, slot, entries) : false);
    if (!done) return Undecided(node, "has the old size baked in, and no one target suits the new");
    inference_.Update(node);
    return absl::OkStatus();
  }

  // The entries of a list that the edit has left as it was; null if it is not known, or follows.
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

  absl::Status Reshape(const Node& node) {
    const Facts& input = inference_.Now(*node.input(0));
    const std::optional<Sizes> in = growth_.SizesOf(*node.input(0));
    const bool is_opaque = !input.dims || std::ranges::any_of(*input.dims, &Dim::is_opaque);
    if (!in || !in->AnyGrew()) {
      const bool starts_with_batch = node.Is("Reshape") && IsBaked(node.input(1), 0) &&
                                     growth_.batch_grew() &&
                                     Unmoved(node.input(1))->front().value == growth_.old_batch();
      if (!starts_with_batch || !input.disturbed || !is_opaque) return absl::OkStatus();
      return Undecided(
          node, "may have the old batch baked in, but the size of its input cannot be inferred");
    }
    if (node.Is("Squeeze") && growth_.BatchOf(*node.input(0)) &&
        inference_.Before(*node.output()).dims && !growth_.SizesOf(*node.output())) {
      mixed_.Update(Undecided(node, "has no axes, and dropped the old batch with the other 1s"));
    }
    const std::optional<ReshapePlan> plan = PlanReshape(growth_, node);
    if (plan && plan->batch) growth_.SetBatch(*node.output(), *plan->batch);
    const std::optional<Shape>& actual = inference_.Now(*node.output()).dims;
    if (!node.Is("Reshape") || (plan && actual == plan->dims)) return absl::OkStatus();
    if (plan) return Retarget(node, 1, ReshapeTarget(node, plan->dims, in->now));
    const Elements* target = Unmoved(node.input(1));
    bool any_baked = node.input(1) == nullptr;
    bool any_follows = false;
    for (size_t i = 0; target && i < target->size(); ++i) {
      (IsBaked(node.input(1), i) ? any_baked : any_follows) = true;
    }
    if (!any_baked || any_follows) return absl::OkStatus();
    return Undecided(node, "has the old size baked in: it made ", FormatDims(in->was), " into ",
                     FormatDims(inference_.Before(*node.output()).dims.value_or(Shape())),
                     ", which does not tell what to make of ", FormatDims(in->now));
  }

  // Whether the value is an input, give or take casts and scaling.
  static bool IsRawInput(const Value* value) {
    for (int step = 0; value && value->producer() && step < 8; ++step) {
      const Node& node = *value->producer();
      if (!IsOneOf(node, kPointwiseOps) &&
          !IsOneOf(node, {"Div", "Mul", "Sub", "Transpose", "Unsqueeze"}))
        break;
      value = node.input(0);
    }
    return value && value->is_input() && value->graph().is_main();
  }

  absl::Status Resize(const Node& node) {
    const std::optional<Sizes> in = growth_.SizesOf(*node.input(0));
    const std::optional<Sizes> out = growth_.SizesOf(*node.output());
    const Elements* target = Unmoved(node.input(3));
    if (!in || !out || !target || target->empty() || in->rank() != out->rank())
      return absl::OkStatus();
    const std::optional<BatchPlace> batch = growth_.BatchOf(*node.input(0));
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
        return Undecided(node, "resizes ", FormatDims(in->was), " to ", FormatDims(out->was),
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

  absl::Status Slice(const Node& node) {
    const std::optional<Sizes> in = growth_.SizesOf(*node.input(0));
    if (!in || !Unmoved(node.input(2)) || (node.input(3) && !Unmoved(node.input(3))))
      return absl::OkStatus();
    const Shape old = EntriesOf(*node.input(2));
    Shape ends = old;
    for (size_t i = 0; i < ends.size(); ++i) {
      auto axis = std::optional(i);
      if (node.input(3)) {
        const Shape axes = EntriesOf(*node.input(3));
        axis = i < axes.size() ? Axis(axes[i].constant().value_or(in->rank()), in->rank())
                               : std::nullopt;
      }
      if (!axis || *axis >= in->rank() || !in->Grew(*axis) || !IsBaked(node.input(2), i) ||
          ends[i] != in->was[*axis] || ends[i].IsAtLeast(in->now[*axis])) {
        continue;
      }
      const std::optional<BatchPlace> batch = growth_.BatchOf(*node.input(0));
      if (!batch || batch->axis != *axis) {
        return Undecided(node, "ends at the old size, ", ends[i].ToString(),
                         ", which may be a limit or may mean the end");
      }
      ends[i] = std::numeric_limits<int32_t>::max();
    }
    if (ends == old || inference_.Now(*node.input(2)).element_type != onnx::TensorProto::INT64)
      return absl::OkStatus();
    return Retarget(node, 2, ends);
  }

  // A kernel that covered the whole image was a global pool.
  absl::Status Pool(const Node& node) {
    const std::optional<Sizes> in = growth_.SizesOf(*node.input(0));
    const onnx::AttributeProto* kernel = node.attribute("kernel_shape");
    const onnx::AttributeProto* pads = node.attribute("pads");
    if (!in || !kernel || node.output(1) || in->rank() < 3 || node.graph().root().function())
      return absl::OkStatus();
    const Shape was(in->was.begin() + 2, in->was.end());
    const Shape out = inference_.Before(*node.output()).dims.value_or(Shape());
    if (was != Shape(kernel->ints().begin(), kernel->ints().end()) ||
        was == Shape(in->now.begin() + 2, in->now.end()) || out.size() < 3 ||
        Product(std::span(out).subspan(2)) != 1 || Product(was) == 1 ||
        (pads && std::ranges::any_of(pads->ints(), std::identity()))) {
      return absl::OkStatus();
    }
    onnx::NodeProto global = node.proto();
    global.clear_attribute();
    global.set_op_type("Global" + node.op_type());
    edit_.Report({"node", node.name(), node.op_type() + " " + FormatDims(was), global.op_type()});
    ABSL_ASSIGN_OR_RETURN(const Node* added, edit_.ReplaceNode(node, std::move(global)));
    inference_.Update(*added);
    return absl::OkStatus();
  }

  // Where one input of a node has grown, one that was stretched to match it is stretched anew.
  absl::Status Join(const Node& node) {
    const bool recurrent = IsOneOf(node, {"GRU", "LSTM", "RNN"});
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
        if (change.first == 1 && IsOneOf(node, kBroadcastingOps)) continue;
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
        ABSL_RETURN_IF_ERROR(edit_.SetInput(reader, slot, own->output()));
        return Retarget(*own, target_slot, entries);
      }
    }
    // A class token or an initial state, stored for the one sample that there was.
    if (size != growth_.new_batch() || dims[dims.size() - back] != 1 || !IsSameForAll(value) ||
        model_.opset(reader.graph()) < 8) {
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
    return edit_.SetInput(reader, slot, repeated);
  }

  // Whether no input's elements flow into it, within a short way upstream.
  bool IsSameForAll(const Value& value) const {
    std::vector<const Value*> pending = {&value};
    for (size_t i = 0; i < pending.size(); ++i) {
      if (pending[i]->has_data()) continue;
      const Node* node = pending[i]->producer();
      if (node == nullptr || pending.size() > 256) return false;
      if (!node->Is("Shape")) std::ranges::copy(node->Dependencies(), std::back_inserter(pending));
    }
    return true;
  }

  Transaction& edit_;
  const Model& model_;
  const DimsChange& change_;
  Inference& inference_;
  Growth growth_;
  std::optional<bool> active_;
  absl::flat_hash_set<const Node*> repaired_;
  absl::Status status_;
  absl::Status mixed_;  // The first node that does not keep samples apart.
};

}  // namespace

absl::Status RepairBakedSizes(Transaction& edit,
                              const std::shared_ptr<const InferenceResult>& before,
                              const DimsChange& change) {
  const uint64_t revision = edit.model().revision();
  std::optional<Repairer> repairer;
  Inference inference(edit.model(), {.baseline = before, .before_node = [&](const Node& node) {
                                       repairer->Visit(node);
                                     }});
  repairer.emplace(edit, *before, change, inference);
  inference.Run();
  if (edit.model().revision() == revision) Keep(edit.model(), std::move(inference).Finish());
  return repairer->Finish();
}

}  // namespace onnxedit
