// Finds old sizes that are baked into a graph where no shape check would trip over them.
#ifndef ONNXEDIT_EDIT_REPAIR_OLD_SIZES_H_
#define ONNXEDIT_EDIT_REPAIR_OLD_SIZES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "onnxedit/edit/repair/growth.h"

namespace onnxedit {

// A traced max(x).expand_as(x) is an Expand to the old dims of x. If its result later meets x, the
// sizes clash and the Expand is repaired. If it is an output, or is summed, nothing clashes.
//
// So this follows each axis whose size a constant gave, until it meets an operand of that size,
// which shows that the size is meant.
class OldSizes {
 public:
  struct Finding {
    const Node* node;
    std::string reason;
  };

  OldSizes(const Model& model, const Growth& growth) : model_(model), growth_(growth) {}

  // Before and after a node is inferred.
  void Enter(const Node& node);
  void Leave(const Node& node);

  // Whether no input's elements flow into it.
  bool IsFromConstants(const Value* value) const { return Of(value).from_constants; }
  // Once the whole graph is inferred, and so all the sizes that changed are known.
  std::optional<Finding> Find() const;

 private:
  struct BakedAxis {
    const Node* origin;
    int64_t size;
    int64_t merged_size;  // Of the axis that holds it now.
  };
  struct Trace {
    bool from_constants = true;
    std::vector<BakedAxis> axes;
  };

  Trace Of(const Value* value) const;
  Trace FromBodies(const Node& node, size_t slot) const;
  void CarryAxes(const Node& node, const Value& output, Trace& trace);
  void AddNewAxes(const Node& node, const Value& output, Trace& trace) const;
  Dims OldTermCounts(const Value& sum) const;
  void NoteNumbers(const Node& node);
  Dims UnchangedDims(const Value& value) const;

  const Model& model_;
  const Growth& growth_;
  absl::flat_hash_map<const Value*, Trace> traces_;
  std::vector<BakedAxis> consumed_;  // Summed, cut or padded before anything confirmed them.
  std::vector<BakedAxis> index_divisors_;
  std::optional<Finding> number_;
};

// Whether the value is an input, give or take casts, scaling and layout.
bool IsRawInput(const Value* value);

}  // namespace onnxedit

#endif  // ONNXEDIT_EDIT_REPAIR_OLD_SIZES_H_
