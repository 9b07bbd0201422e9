#include "onnxedit/clip.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/model/attributes.h"
#include "onnxedit/select.h"
#include "onnxedit/shapes.h"
#include "onnxedit/tensor/number.h"

namespace onnxedit {
namespace {

constexpr Number kInfinity = std::numeric_limits<Number>::infinity();
constexpr std::array kBoundNames = {"min", "max"};

// Nothing for a bound that is computed.
using Bounds = std::array<std::optional<Number>, 2>;

struct Clip {
  const Node* node;
  bool has_attributes;  // Before opset 11.
  ElementType type;
  Bounds bounds;
};

std::optional<Number> ReadBound(const Model& model, const Clip& clip, int side) {
  const Number absent = side == 0 ? -kInfinity : kInfinity;
  if (clip.has_attributes) {
    const onnx::AttributeProto* attribute = clip.node->attribute(kBoundNames[side]);
    if (attribute && attribute->has_ref_attr_name()) return std::nullopt;
    return attribute ? attribute->f() : absent;
  }
  const Value* bound = clip.node->input(side + 1);
  if (bound == nullptr) return absent;
  // Exporters also pass a constant through Cast or Identity.
  const std::optional<Tensor> tensor = model.IsFixed(*bound)
                                           ? model.Read(*bound).value_or(Tensor())
                                           : InferShapes(model)[*bound].static_contents();
  if (!tensor || tensor->size() != 1 || BitsOf(tensor->type()) == 0) return std::nullopt;
  return tensor->At(0);
}

// Infers shapes only where it must: after each line of a script, that would be a pass over the
// graph.
Clip ReadClip(const Model& model, const Node& node) {
  Clip clip{&node, model.opset(node.graph()) < 11, 0, {}};
  for (const Value* input : node.inputs()) {
    if (input && input->has_data()) clip.type = model.HeaderOf(*input).type;
  }
  for (const Value* input : node.inputs()) {
    if (input && clip.type == 0 && !clip.has_attributes)
      clip.type = InferShapes(model)[*input].element_type;
  }
  if (clip.has_attributes) clip.type = onnx::TensorProto::FLOAT;
  clip.bounds = {ReadBound(model, clip, 0), ReadBound(model, clip, 1)};
  return clip;
}

std::string Format(const Clip& clip) {
  const auto format = [&](const std::optional<Number>& bound) {
    if (!bound) return std::string("computed");
    return FormatNumber(std::isinf(*bound) || clip.type == 0 ? onnx::TensorProto::FLOAT : clip.type,
                        *bound);
  };
  return absl::StrCat("[", format(clip.bounds[0]), ", ", format(clip.bounds[1]), "]");
}

bool Matches(const Clip& clip, int side, const std::optional<Number>& wanted) {
  if (!wanted) return true;
  const absl::StatusOr<Tensor> rounded = Tensor::FromNumbers(clip.type, {}, {&*wanted, 1});
  return clip.bounds[side] == (rounded.ok() ? rounded->At(0) : *wanted);
}

// One line for each pair of bounds.
std::string ListKinds(const std::vector<Clip>& clips) {
  std::map<std::string, std::vector<std::string>> kinds;
  for (const Clip& clip : clips) kinds[Format(clip)].push_back(clip.node->name());
  std::string list;
  for (const auto& [bounds, names] : kinds)
    absl::StrAppend(&list, "\n  ", bounds, ": ", QuoteList(names, 3));
  return list;
}

absl::StatusOr<std::vector<Clip>> Choose(const Model& model, const ClipOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const auto nodes, SelectNodes(model, options.nodes));
  std::vector<Clip> all;
  for (const Node* node : nodes) {
    if (node->Is("Clip")) {
      all.push_back(ReadClip(model, *node));
    } else if (!options.nodes.handles.empty() ||
               std::ranges::count(options.nodes.names, node->name()) > 0) {
      return Refused(node->Describe(), " is not a Clip");
    }
  }
  if (all.empty())
    return NotFound(options.nodes.empty() ? "the model has no Clip nodes"
                                          : "none of those nodes is a Clip");
  std::vector<Clip> chosen;
  std::ranges::copy_if(all, std::back_inserter(chosen), [&](const Clip& clip) {
    return Matches(clip, 0, options.where_min) && Matches(clip, 1, options.where_max);
  });
  if (chosen.empty()) return NotFound("no Clip has those bounds; they have:", ListKinds(all));
  const bool picked =
      options.all || !options.nodes.empty() || options.where_min || options.where_max;
  const auto is_odd = [&](const Clip& clip) {
    return !clip.bounds[0] || !clip.bounds[1] || clip.bounds != all[0].bounds;
  };
  if (!picked && std::ranges::any_of(all, is_odd)) {
    return Refused(
        "the Clips' bounds differ or are computed; pick some with --nodes, --where-min or "
        "--where-max, or pass --all:",
        ListKinds(all));
  }
  return chosen;
}

// Sets one bound of all the Clips, which go on sharing it where they did.
absl::Status SetSide(Transaction& edit, const std::vector<Clip>& clips, int side, Number number) {
  const int slot = side + 1;
  absl::flat_hash_map<const Value*, size_t> chosen_readers;
  for (const Clip& clip : clips) ++chosen_readers[clip.node->input(slot)];
  absl::flat_hash_map<std::tuple<const Value*, const Graph*, ElementType>, const Value*>
      replacements;
  std::vector<const Value*> replaced;
  for (const Clip& clip : clips) {
    const Node& node = *clip.node;
    const Value* old = node.input(slot);
    // For integers, no bound is the only way to say infinity.
    if (IsInteger(clip.type) && std::isinf(number) && (number < 0) == (side == 0)) {
      if (old) ABSL_RETURN_IF_ERROR(edit.SetInput(node, slot, nullptr));
      replaced.push_back(old);
      continue;
    }
    if (clip.type == 0)
      return Refused("the element type of ", node.Describe(), " cannot be inferred");
    const absl::StatusOr<Tensor> bound = Tensor::FromNumbers(clip.type, {}, {&number, 1});
    if (!bound.ok()) return WithContext(node.Describe(), bound.status());
    if (clip.has_attributes) {
      ABSL_RETURN_IF_ERROR(
          edit.SetAttribute(node, FloatAttribute(kBoundNames[side], static_cast<float>(number))));
      continue;
    }
    const Graph& scope = old ? old->graph() : node.graph();
    const Value*& replacement = replacements[{old, &scope, clip.type}];
    if (replacement == nullptr && old && edit.model().IsFixed(*old) && !old->is_output() &&
        old->uses().size() == chosen_readers[old]) {
      ABSL_RETURN_IF_ERROR(edit.SetConstant(
          *old, bound->Reshape(edit.model().HeaderOf(*old).dims).value_or(*bound)));
      replacement = old;
    } else if (replacement == nullptr) {
      const std::string name = edit.UniqueName(absl::StrCat(node.name(), "_", kBoundNames[side]));
      ABSL_ASSIGN_OR_RETURN(replacement, edit.AddConstant(scope, name, *bound));
      replaced.push_back(old);
    }
    if (replacement != old) ABSL_RETURN_IF_ERROR(edit.SetInput(node, slot, replacement));
  }
  edit.RemoveUnused(replaced);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<EditReport> SetClip(Model& model, const ClipOptions& options) {
  const Bounds wanted = {options.min, options.max};
  if (!options.min && !options.max) return Invalid("give a new bound: --min, --max or both");
  if (std::isnan(options.min.value_or(0)) || std::isnan(options.max.value_or(0)))
    return Invalid("a bound cannot be NaN");
  Transaction edit(model);
  ABSL_ASSIGN_OR_RETURN(const std::vector<Clip> clips, Choose(model, options));
  for (const Clip& clip : clips) {
    Clip after = clip;
    for (const int side : {0, 1}) {
      if (wanted[side]) after.bounds[side] = wanted[side];
    }
    if (after.bounds[0].value_or(-kInfinity) > after.bounds[1].value_or(kInfinity)) {
      return Invalid(clip.node->Describe(), " would have its min above its max: ", Format(after));
    }
    if (Format(after) != Format(clip))
      edit.Report({"Clip", clip.node->name(), Format(clip), Format(after)});
  }
  for (const int side : {0, 1}) {
    if (const std::optional<Number>& bound = wanted[side])
      ABSL_RETURN_IF_ERROR(SetSide(edit, clips, side, *bound));
  }
  return edit.Commit();
}

}  // namespace onnxedit
