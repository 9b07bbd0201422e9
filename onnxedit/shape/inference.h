// The one engine behind InferShapes, Check and every commit.
#ifndef ONNXEDIT_SHAPE_INFERENCE_H_
#define ONNXEDIT_SHAPE_INFERENCE_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "onnxedit/check.h"
#include "onnxedit/shape/op_context.h"
#include "onnxedit/shapes.h"

namespace onnxedit {

class OpInference;

// A ValueShape, and how it relates to the baseline: the inference from before an edit.
struct Facts : ValueShape {
  bool inferred = false;
  // Its type or dims are not the baseline's.
  bool changed = false;
  // The edit may have changed its real size, so that what was declared cannot be trusted. A symbol
  // that only gets a number or a new name disturbs nothing.
  bool disturbed = false;
  bool contents_disturbed = false;
  // Less is known than would be without a fault upstream.
  bool after_fault = false;
  // Its dims are from the file, not from inference.
  bool believed = false;
  // An optional input of a function, which this call leaves out.
  bool omitted = false;
  // Values of unknown rank have the same shape if they have the same token.
  int shape_token = -1;
};

// The values of the main graph, or of one call of a function, subgraphs included.
struct Frame {
  // Unknown in all respects if the value was not inferred, or belongs to another root.
  const Facts& operator[](const Value& value) const;

  const Graph* root = nullptr;                             // Value ids are unique only within it.
  std::deque<Facts> values;                                // By Value::id.
  absl::flat_hash_map<int, std::unique_ptr<Frame>> calls;  // By Node::id.
  std::string key;  // Keeps the opaque symbols of different calls apart.
};

struct InferenceResult {
  struct Pin : OpContext::Pin {
    const Node* node;
  };

  const Facts& operator[](const Value& value) const;

  uint64_t revision = 0;
  Frame main;
  absl::node_hash_map<const Value*, Facts> in_functions;
  // Of single nodes; the rest are CheckStructure's.
  std::vector<Fault> faults;
  // Those of them that would crash a runtime.
  std::vector<Fault> hazards;
  std::vector<Pin> pins;
  std::vector<std::pair<Dim, Dim>> ties;
  // If nodes whose condition follows from shapes, and whose other branch cannot take those shapes.
  std::vector<const Node*> dead_ends;
  // If nodes of opset 10 or below whose branches give different shapes.
  std::vector<const Node*> uneven_ifs;
  // At some node, the real sizes are not those that ONNX infers or accepts.
  bool onnx_disagrees = false;
};

struct InferenceOptions {
  std::shared_ptr<const InferenceResult> baseline = nullptr;
  // The edit changes no value, so nothing is disturbed.
  bool same_results = false;
  // To try out, in place of the declared ones.
  const absl::flat_hash_map<const Value*, Dims>* input_dims = nullptr;
  // Runs before each node. It may add constants and nodes, and rewire this node to them.
  std::function<void(const Node&)> before_node = nullptr;
  // Runs whenever a node has been inferred. In the proto, a function's attributes are filled in.
  std::function<void(const Node&, const onnx::NodeProto&)> after_node = nullptr;
  Certainty certainty = Certainty::kUsual;
  // Symbolic dims for some inputs, in place of the declared ones.
  absl::flat_hash_map<const Value*, Shape> input_shapes = {};
  // Symbols that leave every output of the model empty when they are 0.
  std::vector<Dim> batch_symbols = {};
};

class Inference {
 public:
  using Options = InferenceOptions;

  Inference(const Model& model, Options options);
  Inference(const Inference&) = delete;
  Inference& operator=(const Inference&) = delete;
  ~Inference();

  void Run();
  std::shared_ptr<InferenceResult> Finish() && { return std::move(result_); }
  const InferenceResult& result() const { return *result_; }

  // These refer to the call being inferred; after Run, to the main graph. Now infers values that
  // were added since. For a value of another root it gives what holds there at every call.
  const Facts& Now(const Value& value);
  const Facts& Before(const Value& value) const;
  // Infer again, after an edit.
  void Update(const Node& node) {
    if (IsCurrent(node.graph())) Infer(node);
  }
  void Update(const Value& constant) {
    if (IsCurrent(constant.graph())) InferConstant(constant);
  }

 private:
  // The function call that is being inferred.
  struct Call {
    Frame* frame = nullptr;
    const Frame* baseline = nullptr;
    bool has_caller = false;
    absl::flat_hash_map<std::string_view, const onnx::AttributeProto*> attributes;
  };
  // One node on its way through.
  struct Step {
    const Node& node;
    OpContext op;
    bool disturbed = false;
    bool after_fault = false;
    // No rule ran, so the declared sizes are all there is.
    bool believe_declared = false;
  };

  bool IsCurrent(const Graph& scope) const { return &scope.root() == call_.frame->root; }
  bool must_prove() const { return options_.certainty == Certainty::kProven; }

  // In inference.cc.
  Facts& Slot(const Value& value);
  void InferMainInputs();
  void InferConstant(const Value& value);
  void InferNodes(const Graph& graph);
  void Infer(const Node& node);
  bool IsDisturbed(const Node& node);
  void Record(const Value& value, ValueShape shape, const Step* step);
  void Complete(const Value& value, Facts& facts, bool believe_declared, bool disturbed);
  void Compare(const Value& value, Facts& facts, const Step* step) const;
  const std::vector<Fault>& FaultsByOnnx();
  void Report(const Node& node, Fault::Kind kind, std::string_view message,
              bool only_if_run = false);

  // In control_flow.cc.
  std::vector<ValueShape> InferSubgraph(const Graph& graph, std::span<const ValueShape> inputs,
                                        const Step& step);
  void InferOp(Step& step);
  void InferIf(Step& step);
  void InferLoop(Step& step);
  void InferCall(Step& step, const Graph& function);
  void UniteCalls(const Graph& scope);

  const Model& model_;
  Options options_;
  std::shared_ptr<InferenceResult> result_;
  std::unique_ptr<OpInference> ops_;
  std::shared_ptr<const InferenceResult> by_onnx_;  // Made on first need.
  Call call_;
  std::vector<const Graph*> call_stack_;
  absl::flat_hash_set<const Graph*> called_;
  absl::flat_hash_set<std::string> input_symbols_;
  absl::flat_hash_set<std::pair<const Node*, Fault::Kind>> reported_;
  // Nested calls and loops multiply the work; past this many nodes they are left unknown.
  int64_t budget_;
  const uint64_t started_at_ = model_.revision();
  const Node* dead_end_ = nullptr;  // The If whose untaken branch is being inferred.
  bool may_not_run_ = false;        // The data decide whether this subgraph runs.
};

// Infers the model as it is now, and keeps the result for InferShapes.
std::shared_ptr<const InferenceResult> InferAndKeep(const Model& model, Inference::Options options);
// What ONNX's checker infers from the inputs and constants. It is not kept.
std::shared_ptr<const InferenceResult> InferAsOnnxDoes(const Model& model);
// Says that `result` holds for the model as it is now.
void Keep(const Model& model, std::shared_ptr<const InferenceResult> result);
std::shared_ptr<const InferenceResult> CurrentInference(const Model& model);

// The symbol of a dim that an input leaves open without naming it.
Dim UnnamedSymbol(const Value& input, size_t axis);

// Loads ONNX's op schemas, which takes about 10 ms and otherwise happens on first need.
void LoadSchemas();

}  // namespace onnxedit

#endif  // ONNXEDIT_SHAPE_INFERENCE_H_
