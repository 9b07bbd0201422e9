#ifndef ONNXEDIT_SHAPE_OP_CONTEXT_H_
#define ONNXEDIT_SHAPE_OP_CONTEXT_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "onnxedit/ops/axes.h"
#include "onnxedit/shapes.h"

namespace onnxedit {

using Elements = std::vector<Element>;

// The last opset in which the ops' shapes were held against ONNX Runtime.
inline constexpr int kLastCheckedOpset = 25;

// How much an inference may take for granted.
enum class Certainty : uint8_t {
  // Formulas are for tensors that are not empty, and fill the windows that slide over them. What
  // ONNX infers is taken, and what the file declares where nothing else is known.
  kUsual,
  // Only what holds in every run of the model, for edits that must keep its results.
  kProven,
  // What ONNX's checker infers, right or wrong.
  kOnnxAlone,
};

// One node, as a shape rule sees it. ONNX's function for the op has run, and has filled `outputs`
// as far as it can; the rule adds what takes arithmetic.
struct OpContext {
  // A symbolic size that the node allows only one value of.
  struct Pin {
    Dim size;
    int64_t value;
  };

  const std::string& op() const { return node->op_type(); }
  // Unknown in all respects if the input is omitted.
  const ValueShape& input(size_t slot) const;
  bool has_input(size_t slot) const { return slot < inputs.size() && inputs[slot] != nullptr; }
  // Null where unknown.
  const Shape* shape(size_t slot) const { return input(slot).dims ? &*input(slot).dims : nullptr; }
  const Elements* contents(size_t slot) const { return input(slot).contents.get(); }

  const onnx::AttributeProto* attribute(std::string_view name) const;
  int64_t Int(std::string_view name, int64_t otherwise) const;
  std::string_view String(std::string_view name, std::string_view otherwise) const;
  // An ints attribute, or `otherwise` if there is none.
  Dims Ints(std::string_view name, Dims otherwise = {}) const;
  // A list that is an attribute in some opsets and input `slot` in others. Its elements are
  // unknown if only its length is known; nothing if not even that, or if it is absent.
  std::optional<Elements> List(std::string_view attribute_name, size_t slot) const;
  // The same, if all are numbers.
  std::optional<Dims> Numbers(std::string_view attribute_name, size_t slot) const;
  bool HasList(std::string_view name, size_t slot) const {
    return attribute(name) || has_input(slot);
  }

  void SetShape(Shape dims, size_t slot = 0) {
    if (slot < outputs.size()) outputs[slot].dims = std::move(dims);
  }
  template <typename... Parts>
  void Fail(const Parts&... parts) {
    if (fault.empty()) fault = absl::StrCat(parts...);
  }
  // For a fault that a runtime meets only when it runs the node, and not when it loads the model.
  template <typename... Parts>
  void FailWhenRun(const Parts&... parts) {
    fails_when_run |= fault.empty();
    Fail(parts...);
  }
  bool must_prove() const { return certainty == Certainty::kProven; }
  // For two sizes that must be equal: the better known of them. Fails with `what` if they cannot
  // be.
  Dim Equate(const Dim& a, const Dim& b, std::string_view what);
  Shape BroadcastShapes(const Shape& a, const Shape& b);

  const onnx::NodeProto* node = nullptr;  // With a function's attributes filled in.
  int version = 0;                        // In which the op took this form.
  absl::InlinedVector<const ValueShape*, 4> inputs;
  absl::InlinedVector<ValueShape, 1> outputs;
  std::string fault;
  bool is_hazard = false;  // That fault would crash a runtime.
  bool fails_when_run = false;
  // ONNX's checker may refuse the model if it is told the real sizes around this node.
  bool onnx_disagrees = false;
  Certainty certainty = Certainty::kUsual;
  // As in InferenceOptions.
  std::span<const Dim> batch_symbols;
  std::vector<Pin> pins;
  // Symbolic sizes that differ in form, and must be equal (or 1, where they broadcast).
  std::vector<std::pair<Dim, Dim>> ties;
};

// OpContext::Numbers, for those who hold a node and the shape of its input, which may be null.
inline std::optional<Dims> ListedNumbers(const onnx::NodeProto& node, std::string_view attribute,
                                         const ValueShape* input) {
  return OpContext{.node = &node, .inputs = {input}}.Numbers(attribute, 0);
}

// The axes as numbers, or all of them if the list is absent; nothing if any is unknown or invalid.
std::optional<std::vector<size_t>> AxesOf(const OpContext& context, size_t slot, size_t rank);

using ShapeRule = void (*)(OpContext&);
using RuleTable = absl::flat_hash_map<std::string_view, ShapeRule>;

// Each adds the rules of its file.
void AddLayoutRules(RuleTable& rules);
void AddMathRules(RuleTable& rules);
void AddWindowRules(RuleTable& rules);
// Null if the op has none of those.
ShapeRule StandardShapeRule(std::string_view op);
// For the domain com.microsoft, and for the ops that ONNX Runtime adds to the default domain.
void AddRuntimeRules(RuleTable& rules);
void AddRuntimeRulesOfDefaultDomain(RuleTable& rules);
// These only look for faults.
void AddOperandChecks(RuleTable& rules);
void CheckAttributes(OpContext& c);
// These run last, once the output's dims are numbers and few.
void AddContentsMoves(RuleTable& rules);
void AddContentsArithmetic(RuleTable& rules);

// One axis of a Slice, with its bounds clamped.
struct SliceAxis {
  size_t axis;
  Dim start;
  int64_t step;
  Dim length;
};
std::optional<std::vector<SliceAxis>> SliceAxesOf(const OpContext& context);

}  // namespace onnxedit

#endif  // ONNXEDIT_SHAPE_OP_CONTEXT_H_
