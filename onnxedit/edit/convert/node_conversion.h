// One node on its way from one opset to another.
#ifndef ONNXEDIT_EDIT_CONVERT_NODE_CONVERSION_H_
#define ONNXEDIT_EDIT_CONVERT_NODE_CONVERSION_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "onnxedit/edit/convert/replacement.h"
#include "onnxedit/model/attributes.h"
#include "onnxedit/shapes.h"
#include "onnxedit/transaction.h"

namespace onnxedit {

// Most versions of an op only add types, add an attribute whose default is the old behaviour, or
// turn an attribute into an input. Convert handles those from ONNX's schemas and the table of ops.
// Every other change has a step, which runs first.
class NodeConversion {
 public:
  NodeConversion(Transaction& edit, const Shapes& shapes, const Node& node, int64_t from,
                 int64_t to)
      : node(node), from(from), to(to), edit_(edit), shapes_(shapes) {}

  // Returns whether the node had to change. The error gives the reason alone, as in "its axes are
  // not constant".
  absl::StatusOr<bool> Convert();

  // The rest is for steps. These say whether the way passes from `version - 1` to `version`.
  bool Rises(int64_t version) const { return from < version && version <= to; }
  bool Falls(int64_t version) const { return to < version && version <= from; }
  bool Crosses(int64_t version) const { return Rises(version) || Falls(version); }

  // Of the original node. Unknown in all respects if it is left out.
  const ValueShape& input(size_t slot) const;
  const ValueShape& output() const;
  bool IsConstant(size_t slot) const;
  // An axis of the first input, counted from the front.
  absl::StatusOr<int64_t> FromFront(int64_t axis) const;
  // A parameter's numbers, and none if it is left out. Nothing if they are computed.
  std::optional<Dims> Ints(std::string_view parameter) const;
  std::string_view String(std::string_view attribute, std::string_view otherwise) const;

  // These edit the node, as spelled for the opset that it comes from.
  void SetOp(std::string_view op_type);
  void SetAttribute(onnx::AttributeProto attribute);
  void RemoveAttribute(std::string_view name);
  absl::Status SetInput(size_t slot, const absl::StatusOr<Tensor>& tensor);
  void RemoveInput(size_t slot);
  void RemoveLastOutput() { proto_.mutable_output()->RemoveLast(); }
  // For a Constant node.
  absl::Status StoreAsTensor();
  // Or the step splices other nodes in.
  Replacement Replace() { return {edit_, node, to}; }

  const Node& node;
  const int64_t from;
  const int64_t to;
  // A limit that the other opset brings, for the report.
  std::string_view note;

 private:
  struct Schemas;

  absl::Status MoveInputsToAttributes(const Schemas& schemas);
  absl::Status FitAttributes(const Schemas& schemas);
  absl::Status CountAxesFromFront();
  absl::Status FitOperands(const Schemas& schemas);
  absl::Status CheckTypes(const Schemas& schemas) const;

  Transaction& edit_;
  const Shapes& shapes_;
  onnx::NodeProto proto_;
};

struct ConversionStep {
  absl::Status (*run)(NodeConversion&) = nullptr;
  // It runs if the way passes from the opset before one of these to that one, or back.
  std::vector<int64_t> versions;
};
using StepTable = absl::flat_hash_map<std::string_view, ConversionStep>;

// The newest opset whose changes the steps cover.
inline constexpr int64_t kLastConvertedOpset = 27;

// Each adds the steps of its file.
void AddLayoutSteps(StepTable& steps);
void AddMathSteps(StepTable& steps);
void AddImageSteps(StepTable& steps);
void AddNewerOpSteps(StepTable& steps);

bool HasStepBetween(std::string_view op_type, int64_t from, int64_t to);

// The numbers from `first` up to `end`, and a list of numbers in ONNX text.
Dims AxesBetween(int64_t first, int64_t end);
std::string AsList(const Dims& numbers);
onnx::NodeProto MakeNode(std::string_view op_type, const std::vector<std::string>& inputs,
                         const std::string& output);

}  // namespace onnxedit

#endif  // ONNXEDIT_EDIT_CONVERT_NODE_CONVERSION_H_
