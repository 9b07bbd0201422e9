// How samples pass into and out of subgraphs and functions.
#include <algorithm>

#include "onnxedit/edit/repair/sample_flow.h"
#include "onnxedit/shape/contents.h"

namespace onnxedit {
namespace {

using Kind = Samples::Kind;

constexpr std::string_view kDecidesForAll =
    "decides from the samples, or from their number, what to run for all of them";

bool Agree(const Samples& a, const Samples& b) {
  return a.kind == b.kind && a.place == b.place && !a.stride && !b.stride;
}

// What holds for a value that is one or the other.
Samples Either(const Node& node, const Samples& a, const Samples& b) {
  if (a.kind == Kind::kMixed || Agree(a, b)) return a;
  if (b.kind == Kind::kMixed) return b;
  if (a.kind != Kind::kPerSample && b.kind != Kind::kPerSample) return {.kind = Kind::kBatchSize};
  return MixedBy(node, "has a result that follows the batch on one path and not on another");
}

// The values of all iterations, stacked along a new axis.
Samples Stacked(Samples samples, size_t axis) {
  if (samples.kind == Kind::kPerSample && samples.place.axis >= axis) ++samples.place.axis;
  return samples;
}

// Entry `index` of Scan's list of axes, for a value of that shape.
std::optional<size_t> ScanAxis(const onnx::AttributeProto* axes, size_t index,
                               const ValueShape& shape) {
  if (axes == nullptr) return 0;
  if (!shape.dims || std::cmp_greater_equal(index, axes->ints_size())) return std::nullopt;
  return Axis(axes->ints(static_cast<int>(index)), shape.dims->size());
}

size_t StateCount(const Node& scan) {
  const int64_t count = std::ssize(scan.inputs());
  return count - std::clamp<int64_t>(scan.IntAttribute("num_scan_inputs", 0), 0, count);
}

const Value* At(const std::vector<const Value*>& values, size_t index) {
  return index < values.size() ? values[index] : nullptr;
}

}  // namespace

void SampleFlow::Enter(const Node& node) {
  const Graph* body = model_.FunctionCalledBy(node);
  if (body == nullptr && node.subgraphs().size() == 1) body = node.subgraphs()[0];
  if (body == nullptr) return;
  for (size_t slot = 0; const Value* inner : body->inputs()) {
    Samples samples = (*this)[node.input(slot)];
    if (node.Is("Scan") && slot >= StateCount(node) && samples.kind == Kind::kPerSample) {
      const std::optional<size_t> axis =
          ScanAxis(node.attribute("scan_input_axes"), slot - StateCount(node),
                   growth_.inference().Now(*node.input(slot)));
      if (!axis || *axis == samples.place.axis) {
        samples = MixedBy(node, kWorksAcross);
      } else if (*axis < samples.place.axis) {
        --samples.place.axis;
      }
    }
    Set(inner, samples);
    ++slot;
  }
}

void SampleFlow::LeaveControlFlow(const Node& node) {
  const auto set_all = [&](const Samples& samples) {
    for (const Value* output : node.outputs()) Set(output, samples);
  };
  const Graph* body = model_.FunctionCalledBy(node);
  const std::vector<const Value*> read = node.Dependencies();
  if (std::ranges::all_of(read, [&](const Value* v) { return (*this)[v].kind == Kind::kShared; }))
    return set_all({});
  if (node.Is("If")) return LeaveIf(node);
  if (node.Is("Loop")) return LeaveLoop(node);
  // Before opset 9, Scan has a batch axis of its own.
  if (node.Is("Scan") && model_.opset(node.graph()) >= 9) return LeaveScan(node);
  if (node.Is("SequenceMap")) body = node.subgraphs()[0];
  if (body == nullptr) return set_all(MixedBy(node, kWorksAcross));
  const std::vector<const Value*> results = body->outputs();
  for (size_t slot = 0; slot < node.outputs().size(); ++slot)
    Set(node.output(slot), (*this)[At(results, slot)]);
}

void SampleFlow::LeaveIf(const Node& node) {
  const Samples condition = (*this)[node.input(0)];
  const Dim known = node.input(0) ? OnlyElement(growth_.inference().Now(*node.input(0))) : Dim();
  for (size_t slot = 0; slot < node.outputs().size(); ++slot) {
    std::optional<Samples> result;
    if (condition.kind != Kind::kShared)
      result = condition.kind == Kind::kMixed ? condition : MixedBy(node, kDecidesForAll);
    for (const Graph* branch : node.subgraphs()) {
      if (known.is_constant() && (known != 0) != (branch->attribute_name() == "then_branch"))
        continue;
      const Samples own = (*this)[At(branch->outputs(), slot)];
      result = result ? Either(node, *result, own) : own;
    }
    Set(node.output(slot), result.value_or(MixedBy(node, kWorksAcross)));
  }
}

void SampleFlow::LeaveLoop(const Node& node) {
  const std::vector<const Value*> results = node.subgraphs()[0]->outputs();
  const size_t carried = std::max<size_t>(node.inputs().size(), 2) - 2;
  // The body was followed with the first values only, so those must stand for all iterations.
  std::optional<Samples> refusal;
  for (const Value* control : {node.input(0), node.input(1), At(results, 0)}) {
    if ((*this)[control].kind != Kind::kShared) refusal = MixedBy(node, kDecidesForAll);
  }
  for (size_t i = 0; i < carried && !refusal; ++i)
    refusal = UnlessSteady(node, node.input(i + 2), At(results, i + 1));
  for (size_t slot = 0; slot < node.outputs().size(); ++slot) {
    const Samples result = (*this)[At(results, slot + 1)];
    Set(node.output(slot), refusal.value_or(slot < carried ? result : Stacked(result, 0)));
  }
}

void SampleFlow::LeaveScan(const Node& node) {
  const std::vector<const Value*> results = node.subgraphs()[0]->outputs();
  const size_t carried = StateCount(node);
  std::optional<Samples> refusal;
  if (std::ranges::any_of(node.proto().attribute(), &onnx::AttributeProto::has_ref_attr_name))
    refusal = MixedBy(node, "takes its axes from the caller, so it may work across the batch");
  for (const Value* inner : node.subgraphs()[0]->inputs()) {
    if ((*this)[inner].kind == Kind::kMixed) refusal = (*this)[inner];
  }
  for (size_t i = 0; i < carried && !refusal; ++i)
    refusal = UnlessSteady(node, node.input(i), At(results, i));
  for (size_t slot = 0; slot < node.outputs().size(); ++slot) {
    if (node.output(slot) == nullptr) continue;
    Samples result = (*this)[At(results, slot)];
    if (slot >= carried) {
      const std::optional<size_t> axis =
          ScanAxis(node.attribute("scan_output_axes"), slot - carried,
                   growth_.inference().Now(*node.output(slot)));
      result = axis ? Stacked(result, *axis) : MixedBy(node, kWorksAcross);
    }
    Set(node.output(slot), refusal.value_or(result));
  }
}

// A refusal, unless an iteration leaves a carried value as it found it.
std::optional<Samples> SampleFlow::UnlessSteady(const Node& node, const Value* first,
                                                const Value* next) const {
  if (Agree((*this)[first], (*this)[next])) return std::nullopt;
  const Samples either = Either(node, (*this)[first], (*this)[next]);
  return either.kind == Kind::kMixed ? either : MixedBy(node, kDecidesForAll);
}

}  // namespace onnxedit
