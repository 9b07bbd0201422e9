#include "onnxedit/precision/half_plan.h"

#include <algorithm>
#include <cmath>

#include "onnxedit/base/parallel.h"
#include "onnxedit/constants.h"
#include "onnxedit/model/constant_data.h"
#include "onnxedit/precision/kernels.h"
#include "onnxedit/precision/stream.h"
#include "onnxedit/shape/ops.h"

namespace onnxedit {
namespace {

using Proto = onnx::TensorProto;

constexpr float kLargestHalf = 65504;
// Below this, float16 has fewer than five bits left.
constexpr float kSmallestUseful = 0x1p-19F;

// An infinity is one in float16 too. Among many weights, tiny ones do not matter; alone, one is an
// epsilon.
bool Fits(std::span<const float> values, bool may_be_epsilon) {
  const float largest = LargestMagnitude(values);
  if (largest <= kLargestHalf) return !may_be_epsilon || largest == 0 || largest >= kSmallestUseful;
  return std::ranges::none_of(
      values, [](float value) { return std::isfinite(value) && std::abs(value) > kLargestHalf; });
}

// A bias that training left near 0. An epsilon has one sign.
bool IsNoise(const Value& constant, std::span<const float> values) {
  const auto is_added = [](const Use use) {
    const Value* other =
        use.node->Is("Add") && use.slot < 2 ? use.node->input(1 - use.slot) : nullptr;
    return (other && other->producer() && IsOneOf(*other->producer(), {"Conv", "MatMul"})) ||
           (use.slot == 2 && IsOneOf(*use.node, {"Conv", "ConvTranspose", "Gemm",
                                                 "InstanceNormalization", "LayerNormalization"}));
  };
  return std::ranges::any_of(values, [](float value) { return value < 0; }) &&
         std::ranges::any_of(values, [](float value) { return value > 0; }) &&
         std::ranges::all_of(constant.uses(), is_added);
}

absl::Status FindOutOfRange(const Model& model, HalfPlan& plan) {
  const std::vector<const Value*> constants = ListConstants(model, [&](const Value& value) {
    return model.HeaderOf(value).type == Proto::FLOAT && !value.sparse_initializer();
  });
  std::vector<absl::StatusOr<bool>> fits(constants.size(), true);
  ParallelFor(constants.size(), [&](uint64_t i) {
    const absl::StatusOr<Blob> bytes = BytesOf(model, *constants[i]);
    const uint64_t count = bytes.ok() ? bytes->size() / sizeof(float) : 0;
    const absl::Status status =
        !bytes.ok()
            ? bytes.status()
            : StreamElements<float>(*bytes, 0, count, [&](uint64_t, std::span<const float> values) {
                *fits[i] &= Fits(values, values.size() == count && !IsNoise(*constants[i], values));
              });
    if (!status.ok()) fits[i] = status;
  });
  for (size_t i = 0; i < constants.size(); ++i) {
    ABSL_RETURN_IF_ERROR(fits[i].status());
    if (*fits[i]) continue;
    plan.out_of_range.insert(constants[i]);
    plan.culprits.push_back(constants[i]->name());
  }
  return absl::OkStatus();
}

bool FillsOutOfRange(const Node& node) {
  const onnx::AttributeProto* value =
      node.Is("ConstantOfShape") ? node.attribute("value") : nullptr;
  const Tensor tensor = value ? Tensor::FromProto(value->t()).value_or(Tensor()) : Tensor();
  return tensor.type() == Proto::FLOAT && !Fits(*tensor.View<float>(), true);
}

// Whether its result is of ordinary size, though input `slot` is not.
bool BringsBack(const Node& node, size_t slot) {
  return IsOneOf(node, {"Erf", "Exp", "LayerNormalization", "Log", "Sigmoid", "Sign", "Softmax",
                        "Tanh"}) ||
         (slot > 0 && IsOneOf(node, {"BatchNormalization", "Clip", "Div"}));
}

// The squares under a norm's epsilon overflow from 256 on.
void KeepSquares(const Node& add, HalfPlan& plan) {
  for (const Value* input : add.inputs()) {
    const Node* mean = input ? input->producer() : nullptr;
    const Node* square = mean && IsOneOf(*mean, {"ReduceMean", "ReduceSum"}) && mean->input(0)
                             ? mean->input(0)->producer()
                             : nullptr;
    if (square == nullptr ||
        !(square->Is("Pow") || (square->Is("Mul") && square->input(0) == square->input(1))))
      continue;
    plan.kept.insert({square, mean, &add});
    plan.out_of_range.insert(add.output());
  }
}

class Planner {
 public:
  Planner(const Shapes& shapes, HalfPlan& plan) : shapes_(shapes), plan_(plan) {}

  void Visit(const Graph& graph) {
    for (const Node* node : SortedNodes(graph)) {
      for (const Graph* subgraph : node->subgraphs()) Visit(*subgraph);
      if (node->output() == nullptr || node->output()->has_data()) continue;
      FollowSizes(*node);
      if (node->Is("Add")) KeepSquares(*node, plan_);
      // ONNX Runtime has no float16 kernel for these, and does not fall back.
      if (IsOneOf(*node, {"ScatterElements", "ScatterND"}) && node->attribute("reduction") &&
          node->attribute("reduction")->s() != "none")
        plan_.kept.insert(node);
      bool wide = FillsOutOfRange(*node);
      for (size_t slot = 0; slot < node->inputs().size(); ++slot) {
        if (!plan_.out_of_range.contains(node->input(slot))) continue;
        plan_.kept.insert(node);
        wide |= !BringsBack(*node, slot);
      }
      for (const Graph* subgraph : node->subgraphs()) {
        wide |= std::ranges::any_of(subgraph->outputs(), [&](const Value* output) {
          return plan_.out_of_range.contains(output);
        });
      }
      for (const Value* output : node->outputs()) {
        if (!wide || !output || shapes_[*output].element_type != Proto::FLOAT) continue;
        plan_.kept.insert(node);
        plan_.out_of_range.insert(output);
      }
    }
  }

 private:
  // Past 2,048, float16 does not hold every integer.
  void FollowSizes(const Node& node) {
    const auto is_size = [&](const Value* value) { return sizes_.contains(value); };
    const bool reads_size = std::ranges::any_of(node.inputs(), is_size);
    const bool only_sizes = std::ranges::all_of(node.inputs(), [&](const Value* input) {
      return !input || is_size(input) || input->has_data();
    });
    if (IsOneOf(node, {"Shape", "Size"}) ||
        (reads_size && only_sizes &&
         !IsOneOf(node, {"ConstantOfShape", "Expand", "Reshape", "Tile"}) &&
         (is_size(node.input(0)) || !IsOneOf(node, {"Gather", "Slice"})))) {
      sizes_.insert(node.outputs().begin(), node.outputs().end());
      plan_.kept.insert(&node);
    } else if (std::ranges::any_of(node.inputs(),
                                   [&](const Value* input) {
                                     return is_size(input) &&
                                            shapes_[*input].element_type == Proto::FLOAT;
                                   }) &&
               !node.Is("Resize")) {
      plan_.kept.insert(&node);
    }
  }

  const Shapes& shapes_;
  HalfPlan& plan_;
  absl::flat_hash_set<const Value*> sizes_;
};

}  // namespace

absl::StatusOr<HalfPlan> PlanHalf(const Model& model, const Shapes& shapes) {
  HalfPlan plan;
  ABSL_RETURN_IF_ERROR(FindOutOfRange(model, plan));
  Planner(shapes, plan).Visit(model.graph());
  return plan;
}

}  // namespace onnxedit
