#include "onnxedit/ops/axes.h"

#include <algorithm>
#include <numeric>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "onnxedit/ops/parameters.h"

namespace onnxedit {
namespace {

using Labels = AxisMap::Labels;
constexpr int kAcross = AxisMap::kAcross;
// Labels from here up stand for letters. Those below are positions.
constexpr int kLetters = 1 << 16;

const onnx::AttributeProto* Attribute(const OpView& op, std::string_view name) {
  const auto found = std::ranges::find(op.node.attribute(), name, &onnx::AttributeProto::name);
  return found == op.node.attribute().end() ? nullptr : &*found;
}

int64_t Int(const OpView& op, std::string_view name, int64_t otherwise) {
  const onnx::AttributeProto* attribute = Attribute(op, name);
  return attribute ? attribute->i() : otherwise;
}

bool HasInput(const OpView& op, size_t slot) {
  return std::cmp_less(slot, op.node.input_size()) &&
         !op.node.input(static_cast<int>(slot)).empty();
}

// A parameter's elements, and none if it is left out. Nothing if not even their count is known.
std::optional<OpView::Numbers> NumbersOf(const OpView& op, std::string_view name) {
  if (const std::optional<size_t> slot = ParameterSlot(FactsOf(op.node), name, op.opset))
    return HasInput(op, *slot) ? op.numbers(*slot) : OpView::Numbers();
  OpView::Numbers numbers;
  if (const onnx::AttributeProto* attribute = Attribute(op, name)) {
    if (attribute->type() == onnx::AttributeProto::INT) numbers.emplace_back(attribute->i());
    numbers.insert(numbers.end(), attribute->ints().begin(), attribute->ints().end());
    numbers.insert(numbers.end(), attribute->floats().begin(), attribute->floats().end());
  }
  return numbers;
}

// The axes that a parameter names, or else `otherwise`, counted from the front.
std::optional<std::vector<int>> AxesOf(const OpView& op, std::string_view name, size_t rank,
                                       const OpView::Numbers& otherwise) {
  const std::optional<OpView::Numbers> numbers = NumbersOf(op, name);
  if (!numbers) return std::nullopt;
  std::vector<int> axes;
  for (const std::optional<double>& number : numbers->empty() ? otherwise : *numbers) {
    const bool in_range = number && std::abs(*number) < kLetters;
    const auto axis = in_range ? Axis(static_cast<int64_t>(*number), rank) : std::nullopt;
    if (!axis) return std::nullopt;
    axes.push_back(static_cast<int>(*axis));
  }
  return axes;
}

std::optional<int> AxisOf(const OpView& op, size_t rank, int otherwise) {
  const auto axes = AxesOf(op, "axis", rank, {otherwise});
  return axes && axes->size() == 1 ? std::optional(axes->front()) : std::nullopt;
}

OpView::Numbers FirstAxes(size_t count) {
  OpView::Numbers axes;
  for (size_t axis = 0; axis < count; ++axis) axes.emplace_back(axis);
  return axes;
}

std::vector<size_t> Operands(const OpView& op) {
  std::vector<size_t> slots;
  for (size_t slot = 0; slot < op.input_ranks.size(); ++slot) {
    if (HoldsValues(FactsOf(op.node).role(slot))) slots.push_back(slot);
  }
  return slots;
}

// Labels each axis by its position in a tensor of that rank, with the last axes lined up.
void AlignEnds(Labels& labels, size_t rank) {
  if (labels.size() <= rank) std::iota(labels.begin(), labels.end(), rank - labels.size());
}

// Lines up the operands and the outputs, whose rank it returns.
size_t AlignAll(const OpView& op, AxisMap& map) {
  const size_t rank = map.outputs[0].size();
  for (const size_t slot : Operands(op)) AlignEnds(map.inputs[slot], rank);
  for (Labels& output : map.outputs) AlignEnds(output, rank);
  return rank;
}

template <typename Test>
bool WorkAcross(AxisMap& map, Test is_across) {
  for (std::vector<Labels>* operands : {&map.inputs, &map.outputs}) {
    for (Labels& labels : *operands)
      std::ranges::replace_if(labels, [&](int label) { return is_across(label); }, kAcross);
  }
  return true;
}

bool WorkAcrossAxes(AxisMap& map, const std::optional<std::vector<int>>& axes) {
  return axes && WorkAcross(map, [&](int label) { return std::ranges::count(*axes, label) > 0; });
}

bool WorkFrom(AxisMap& map, std::optional<int> axis) {
  return axis && WorkAcross(map, [&](int label) { return label >= *axis; });
}

bool Along(const OpView& op, AxisMap& map, int default_axis) {
  const size_t rank = AlignAll(op, map);
  // The indices of GatherElements and ScatterElements line up with the data.
  if (FactsOf(op.node).role(1) == InputRole::kIndex && map.inputs.size() > 1)
    AlignEnds(map.inputs[1], rank);
  return WorkAcrossAxes(map, AxesOf(op, "axis", rank, {default_axis}));
}

// Lines up two tensors, of which `fewer` has `axes` at size 1 or lacks them.
bool AlignWithout(Labels& all, Labels& fewer, const std::optional<std::vector<int>>& axes) {
  if (!axes) return false;
  Labels kept;
  for (int axis = 0; axis < std::ssize(all); ++axis) {
    if (std::ranges::count(*axes, axis) == 0) kept.push_back(all[axis] = axis);
  }
  if (fewer.size() != all.size() && fewer.size() != kept.size()) return false;
  fewer = fewer.size() == all.size() ? all : kept;
  return true;
}

bool ApplyTerm(std::string_view term, Labels& labels) {
  const size_t open = term.find_first_of("*~");
  const size_t fixed = term.size() - (open == std::string_view::npos ? 0 : 1);
  if (labels.size() < fixed || (open == std::string_view::npos && labels.size() != fixed))
    return false;
  auto next = labels.begin();
  for (const char letter : term) {
    if (letter != '*' && letter != '~') {
      *next++ = letter == '.' ? kAcross : kLetters + letter;
      continue;
    }
    for (size_t left = labels.size() - fixed; left > 0; --left)
      *next++ = letter == '~' ? static_cast<int>(left) : kAcross;
  }
  return true;
}

// An operand that does not fit its term, such as a scalar, is left without labels.
bool ApplySignature(std::string_view signature, AxisMap& map) {
  const std::pair<std::string_view, std::string_view> sides = absl::StrSplit(signature, "->");
  for (const auto& [side, operands] :
       {std::pair(sides.first, &map.inputs), std::pair(sides.second, &map.outputs)}) {
    auto labels = operands->begin();
    for (const std::string_view term : absl::StrSplit(side, ',')) {
      if (labels != operands->end()) ApplyTerm(term, *labels++);
    }
  }
  map.broadcasts = signature.find('~') != std::string_view::npos;
  return true;
}

// The same for an op that has scales and zero points between its operands.
bool ApplyToOperands(const OpView& op, const std::vector<std::string_view>& terms,
                     std::string_view result, AxisMap& map) {
  const std::vector<size_t> slots = Operands(op);
  for (size_t i = 0; i < std::min(slots.size(), terms.size()); ++i)
    ApplyTerm(terms[i], map.inputs[slots[i]]);
  return ApplyTerm(result, map.outputs[0]);
}

// The axes for which a list with `per_axis` entries for each of `axes` has another than `neutral`.
bool WorkAcrossListed(const OpView& op, AxisMap& map, std::string_view name, size_t per_axis,
                      double neutral) {
  const std::optional<OpView::Numbers> list = NumbersOf(op, name);
  if (!list) return false;
  if (list->empty()) return true;
  const size_t count = list->size() / per_axis;
  const auto axes = AxesOf(op, "axes", map.outputs[0].size(), FirstAxes(count));
  if (!axes || axes->size() * per_axis != list->size()) return false;
  std::vector<int> across;
  for (size_t i = 0; i < list->size(); ++i) {
    if ((*list)[i] != neutral) across.push_back((*axes)[i % count]);
  }
  return WorkAcrossAxes(map, across);
}

}  // namespace

std::optional<size_t> Axis(int64_t axis, size_t rank) {
  if (axis < 0) axis += static_cast<int64_t>(rank);
  return axis >= 0 && std::cmp_less(axis, rank) ? std::optional<size_t>(axis) : std::nullopt;
}

AxisMap MapAxes(const OpView& op) {
  AxisMap blank;
  for (const auto& rank : op.input_ranks) blank.inputs.emplace_back(rank.value_or(0), kAcross);
  for (const auto& rank : op.output_ranks) blank.outputs.emplace_back(rank.value_or(0), kAcross);
  const bool ranks_known = std::ranges::all_of(
      Operands(op), [&](size_t slot) { return op.input_ranks[slot] || !HasInput(op, slot); });
  if (!ranks_known || !HasInput(op, 0) || blank.outputs.empty()) return blank;
  AxisMap map = blank;
  const OpFacts::Axes& axes = FactsOf(op.node).axes;
  const bool told =
      axes.index() == 0 ? ApplySignature(std::get<0>(axes), map) : std::get<1>(axes)(op, map);
  if (!told) return blank;
  // A label that no output has is summed over.
  const std::vector<Labels> outputs = map.outputs;
  WorkAcross(map, [&](int label) {
    return std::ranges::none_of(
        outputs, [&](const Labels& output) { return std::ranges::count(output, label) > 0; });
  });
  return map;
}

namespace axes {

bool Elementwise(const OpView& op, AxisMap& map) {
  AlignAll(op, map);
  map.broadcasts = true;
  // Before opset 7, `axis` says where the second input lines up.
  return Attribute(op, "axis") == nullptr;
}

bool AlongFirst(const OpView& op, AxisMap& map) { return Along(op, map, 0); }

bool AlongLast(const OpView& op, AxisMap& map) { return Along(op, map, -1); }

bool LayerNorm(const OpView& op, AxisMap& map) {
  map.broadcasts = true;
  return WorkFrom(map, AxisOf(op, AlignAll(op, map), -1));
}

bool ArgReduce(const OpView& op, AxisMap& map) {
  return AlignWithout(map.inputs[0], map.outputs[0], AxesOf(op, "axis", map.inputs[0].size(), {0}));
}

bool Attention(const OpView& /*op*/, AxisMap& map) {
  // A mask of lower rank lacks the batch axis.
  ApplySignature("n*,n*,n*,n...,n*,n*,n->n*,n*,n*,n*", map);
  map.broadcasts = true;
  return true;
}

bool BatchNorm(const OpView& op, AxisMap& map) {
  const bool trains = Int(op, "training_mode", 0) != 0 || map.outputs.size() > 1 ||
                      (op.opset < 7 && Int(op, "is_test", 0) == 0);
  if (map.inputs[0].size() == 1) return !trains && ApplySignature("n->n", map);
  return !trains && ApplySignature(Int(op, "spatial", 1) != 0 ? "nc~,c,c,c,c->nc~" : "n*->n*", map);
}

bool Compress(const OpView& op, AxisMap& map) {
  return Attribute(op, "axis") != nullptr && AlongFirst(op, map);
}

bool Concat(const OpView& op, AxisMap& map) {
  const auto axis = AxesOf(op, "axis", map.outputs[0].size(), {1});
  return std::ranges::all_of(Operands(op), [&](size_t slot) {
    return AlignWithout(map.outputs[0], map.inputs[slot], axis);
  });
}

bool Conv(const OpView& op, AxisMap& map) {
  // The fourth is what FusedConv adds.
  return ApplyToOperands(op, {"n*", "*", "*", "n*"}, "n*", map);
}

bool Dft(const OpView& op, AxisMap& map) {
  const size_t rank = AlignAll(op, map);
  return WorkFrom(map, static_cast<int>(rank) - 1) &&
         WorkAcrossAxes(map, AxesOf(op, "axis", rank, {op.opset < 20 ? 1 : -2}));
}

bool Einsum(const OpView& op, AxisMap& map) {
  const onnx::AttributeProto* equation = Attribute(op, "equation");
  if (equation == nullptr) return false;
  std::string signature = absl::StrReplaceAll(equation->s(), {{" ", ""}, {"...", "~"}});
  if (signature.find("->") == std::string::npos) {
    // The result has the letters that occur once, in alphabetical order.
    std::string result = signature.find('~') == std::string::npos ? "" : "~";
    for (char letter = 'A'; letter <= 'z'; ++letter) {
      if (std::ranges::count(signature, letter) == 1) result += letter;
    }
    absl::StrAppend(&signature, "->", result);
  }
  ApplySignature(signature, map);
  map.broadcasts = true;
  return true;
}

bool Gather(const OpView& op, AxisMap& map) {
  if (map.inputs.size() < 2 || !op.input_ranks[1]) return false;
  Labels& data = map.inputs[0];
  Labels& indices = map.inputs[1];
  const std::optional<int> axis = AxisOf(op, data.size(), 0);
  if (!axis || map.outputs[0].size() != data.size() - 1 + indices.size()) return false;
  AlignEnds(map.outputs[0], map.outputs[0].size());
  std::iota(data.begin(), data.begin() + *axis, 0);
  std::iota(indices.begin(), indices.end(), *axis);
  std::iota(data.begin() + *axis + 1, data.end(), *axis + indices.size());
  return true;
}

bool GatherNd(const OpView& op, AxisMap& map) {
  if (map.inputs.size() < 2 || map.inputs[1].empty()) return false;
  Labels& data = map.inputs[0];
  const int64_t shared = Int(op, "batch_dims", 0);
  const int64_t picks = std::ssize(map.inputs[1]) - 1;
  const int64_t rest = std::ssize(map.outputs[0]) - picks;
  if (shared < 0 || shared > picks || rest < 0 || shared + rest > std::ssize(data)) return false;
  AlignEnds(map.outputs[0], map.outputs[0].size());
  std::iota(map.inputs[1].begin(), map.inputs[1].end() - 1, 0);
  std::iota(data.begin(), data.begin() + shared, 0);
  std::iota(data.end() - rest, data.end(), picks);
  return true;
}

bool Gemm(const OpView& op, AxisMap& map) {
  const std::vector<size_t> slots = Operands(op);
  const size_t bias_rank = slots.size() > 2 ? map.inputs[slots[2]].size() : 0;
  map.broadcasts = true;
  return ApplyToOperands(op,
                         {Int(op, "transA", 0) != 0 ? ".m" : "m.",
                          Int(op, "transB", 0) != 0 ? "n." : ".n", bias_rank == 2 ? "mn" : "n"},
                         "mn", map);
}

bool MatMul(const OpView& op, AxisMap& map) {
  const std::vector<size_t> slots = Operands(op);
  if (slots.size() < 2 || Int(op, "transBatchA", 0) != 0 || Int(op, "transBatchB", 0) != 0)
    return false;
  const bool has_rows = map.inputs[slots[0]].size() > 1;
  const bool has_columns = map.inputs[slots[1]].size() > 1;
  const std::string_view left = Int(op, "transA", 0) != 0 ? "~.m" : "~m.";
  const std::string_view right = Int(op, "transB", 0) != 0 ? "~n." : "~.n";
  map.broadcasts = true;
  return ApplyToOperands(op, {has_rows ? left : ".", has_columns ? right : ".", "n"},
                         absl::StrCat("~", has_rows ? "m" : "", has_columns ? "n" : ""), map);
}

bool MeanVarianceNorm(const OpView& op, AxisMap& map) {
  return WorkAcrossAxes(map, AxesOf(op, "axes", AlignAll(op, map), {0, 2, 3}));
}

bool OneHot(const OpView& op, AxisMap& map) {
  return op.input_ranks[0] && AlignWithout(map.outputs[0], map.inputs[0],
                                           AxesOf(op, "axis", map.outputs[0].size(), {-1}));
}

bool Pad(const OpView& op, AxisMap& map) {
  return op.opset > 1 && SameSize(op, map) && WorkAcrossListed(op, map, "pads", 2, 0);
}

bool Quantize(const OpView& op, AxisMap& map) {
  const size_t rank = AlignAll(op, map);
  if (op.input_ranks.size() < 2 || !op.input_ranks[1]) return false;
  if (op.input_ranks[1] == 0) return true;
  map.broadcasts = true;
  const std::optional<int> axis = AxisOf(op, rank, rank == 1 ? 0 : 1);
  const bool in_blocks = Int(op, "block_size", 0) != 0;
  for (size_t slot = 1; axis && slot < map.inputs.size(); ++slot) {
    if (in_blocks) AlignEnds(map.inputs[slot], rank);
    if (!in_blocks && map.inputs[slot].size() == 1) map.inputs[slot] = {*axis};
  }
  return axis && (!in_blocks || WorkAcrossAxes(map, std::vector{*axis}));
}

bool Recurrent(const OpView& op, AxisMap& map) {
  return ApplySignature(Int(op, "layout", 0) == 0 ? ".n.,*,*,*,n,.n.,.n.->..n.,.n.,.n."
                                                  : "n..,*,*,*,n,n..,n..->n...,n..,n..",
                        map);
}

bool Reduce(const OpView& op, AxisMap& map) {
  const size_t rank = map.inputs[0].size();
  const size_t by_default = Int(op, "noop_with_empty_axes", 0) != 0 ? 0 : rank;
  return AlignWithout(map.inputs[0], map.outputs[0],
                      AxesOf(op, "axes", rank, FirstAxes(by_default)));
}

bool Resize(const OpView& op, AxisMap& map) {
  const onnx::AttributeProto* mode = Attribute(op, "coordinate_transformation_mode");
  return (mode == nullptr || mode->s() != "tf_crop_and_resize") && SameSize(op, map) &&
         WorkAcrossListed(op, map, "scales", 1, 1);
}

bool ReverseSequence(const OpView& op, AxisMap& map) {
  return ApplySignature(Int(op, "batch_axis", 1) == 0 ? "n*,n->n*" : ".n*,n->.n*", map);
}

bool Rotary(const OpView& op, AxisMap& map) {
  return ApplySignature(HasInput(op, 3) ? "n*,*,*,n.->n*" : "n*,n..,n..->n*", map);
}

bool ScatterNd(const OpView& /*op*/, AxisMap& map) {
  if (map.inputs.size() < 3 || map.inputs[1].empty()) return false;
  // Only the axes that each update fills whole.
  const int64_t whole = std::ssize(map.inputs[2]) - (std::ssize(map.inputs[1]) - 1);
  for (Labels* labels : {map.inputs.data(), &map.inputs[2], map.outputs.data()}) {
    if (whole < 0 || whole > std::ssize(*labels)) return false;
    std::iota(labels->end() - whole, labels->end(), 0);
  }
  return true;
}

bool SameSize(const OpView& op, AxisMap& map) {
  if (map.inputs[0].size() != map.outputs[0].size()) return false;
  for (int axis = 0; axis < std::ssize(map.inputs[0]); ++axis) {
    if (op.keeps_size(axis)) map.inputs[0][axis] = map.outputs[0][axis] = axis;
  }
  return true;
}

bool Slice(const OpView& op, AxisMap& map) {
  return SameSize(op, map) && WorkAcrossListed(op, map, "steps", 1, 1);
}

bool Softmax(const OpView& op, AxisMap& map) {
  // Before opset 13, it flattens all axes from `axis` on. The quantised form names its opset.
  if (Int(op, "opset", op.opset) >= 13) return AlongLast(op, map);
  return WorkFrom(map, AxisOf(op, AlignAll(op, map), 1));
}

bool Split(const OpView& op, AxisMap& map) {
  const auto axis = AxesOf(op, "axis", map.inputs[0].size(), {0});
  return std::ranges::all_of(
      map.outputs, [&](Labels& output) { return AlignWithout(map.inputs[0], output, axis); });
}

bool Transpose(const OpView& op, AxisMap& map) {
  const size_t rank = map.inputs[0].size();
  OpView::Numbers reversed = FirstAxes(rank);
  std::ranges::reverse(reversed);
  const std::optional<std::vector<int>> order = AxesOf(op, "perm", rank, reversed);
  if (!order || order->size() != map.outputs[0].size()) return false;
  AlignEnds(map.inputs[0], rank);
  map.outputs[0].assign(order->begin(), order->end());
  return true;
}

}  // namespace axes
}  // namespace onnxedit
