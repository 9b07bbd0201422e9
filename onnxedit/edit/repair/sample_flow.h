// Proves that a graph keeps the samples of a batch apart, once a fixed batch has become another.
#ifndef ONNXEDIT_EDIT_REPAIR_SAMPLE_FLOW_H_
#define ONNXEDIT_EDIT_REPAIR_SAMPLE_FLOW_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "onnxedit/edit/repair/growth.h"
#include "onnxedit/ops/axes.h"

namespace onnxedit {

// What a value holds at the new batch, next to what it held in the original model.
struct Samples {
  enum class Kind : uint8_t {
    kShared,     // The same as before, whatever the samples are.
    kBatchSize,  // Something that follows the number of samples, such as a shape.
    kPerSample,  // For each sample, what the original computes from that sample.
    kMixed,      // Anything else, and all that is not proved to be one of the above.
  };

  Kind kind = Kind::kShared;

  // For kPerSample.
  BatchPlace place = {};
  // Indices that reach into their own sample: those of sample n lie n * stride further on.
  std::optional<Dim> stride = {};
  // Only the first entry of the last axis does so, as in the indices of GatherND.
  bool in_first_column = false;

  // For kMixed: the first node to blame, and what it does.
  const Node* culprit = nullptr;
  std::string_view reason = {};
};

// Follows the samples through the graph, in step with inference.
class SampleFlow {
 public:
  SampleFlow(const Model& model, const Growth& growth) : model_(model), growth_(growth) {}

  void StartAt(const Value& input, size_t axis);
  // Before a node is inferred: passes its inputs on to its subgraphs or its function.
  void Enter(const Node& node);
  // After it is inferred.
  void Leave(const Node& node, const onnx::NodeProto& proto);

  // Takes null.
  Samples operator[](const Value* value) const;
  std::optional<BatchPlace> PlaceOf(const Value& value) const;

 private:
  // In sample_flow.cc.
  void Set(const Value* value, const Samples& samples);
  Samples FromSizes(const Node& node, const Value& output) const;
  Samples ThroughReshape(const Node& node) const;
  Samples ThroughAxes(const Node& node, const AxisMap& map, size_t output) const;
  Samples WithStride(const Node& node, const AxisMap& map, Samples result) const;
  bool PicksOwnSample(const Node& node, const AxisMap& map) const;
  std::optional<size_t> AxisOfBatch(const Value& value) const;
  bool HasSameContents(const Value& value) const;

  // In sample_flow_control.cc.
  void LeaveIf(const Node& node);
  void LeaveLoop(const Node& node);
  void LeaveScan(const Node& node);
  void LeaveControlFlow(const Node& node);
  std::optional<Samples> UnlessSteady(const Node& node, const Value* first,
                                      const Value* next) const;

  const Model& model_;
  const Growth& growth_;
  // Each call of a function overwrites the entries of its values.
  absl::flat_hash_map<const Value*, Samples> samples_;
};

inline Samples MixedBy(const Node& node, std::string_view reason) {
  return {.kind = Samples::Kind::kMixed, .culprit = &node, .reason = reason};
}

inline constexpr std::string_view kWorksAcross =
    "works across the batch, so each sample's result would depend on the others";

}  // namespace onnxedit

#endif  // ONNXEDIT_EDIT_REPAIR_SAMPLE_FLOW_H_
