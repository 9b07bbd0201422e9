// The same results from fewer nodes. Part of onnxedit::runtime.
#ifndef ONNXEDIT_SIMPLIFY_H_
#define ONNXEDIT_SIMPLIFY_H_

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "onnxedit/dims.h"
#include "onnxedit/progress.h"
#include "onnxedit/shapes.h"
#include "onnxedit/transaction.h"

namespace onnxedit {

class Inference;

// What a rule sees of the model, and the usual ways to change it. A rule must leave every name with
// the value that it had: known shapes are not inferred again.
class RuleContext {
 public:
  RuleContext(Transaction& edit, Inference& inference, int64_t growth_allowance)
      : edit_(edit),
        inference_(inference),
        allowance_(growth_allowance),
        opset_(edit.model().opset()) {}

  Transaction& edit() const { return edit_; }
  const Model& model() const { return edit_.model(); }
  int64_t opset() const { return opset_; }

  // What holds in every run, which may be less than InferShapes gives. These take null, and then
  // know nothing.
  const ValueShape& shape(const Value* value) const;
  const Shape* dims(const Value* value) const {
    return shape(value).dims ? &*shape(value).dims : nullptr;
  }
  bool IsConstant(const Value* value) const {
    return value && model().IsFixed(*value) && !value->sparse_initializer();
  }
  std::optional<Tensor> Constant(const Value* value) const;
  // Of a constant with one element.
  std::optional<Number> Scalar(const Value* value) const;
  // A list of integers, if it is constant. It may be an attribute, or the input of that name.
  std::optional<Dims> Ints(const Node& node, std::string_view name) const;
  // The same, for a list that is input `slot` wherever it is not that attribute.
  std::optional<Dims> Ints(const Node& node, std::string_view attribute, size_t slot) const;
  // The node that makes `value`, if that is one of `ops`, and nothing but one node of the same
  // graph reads any of its outputs.
  const Node* Feeder(const Value* value, std::initializer_list<std::string_view> ops) const;
  // The other way round: the one node that reads `value`.
  const Node* SoleReader(const Value* value, std::initializer_list<std::string_view> ops) const;

  absl::StatusOr<const Value*> AddConstant(const Node& reader, std::string_view suffix,
                                           const Tensor& tensor);
  // Gives input `slot` new data: in place if the node alone reads it, else as a new constant.
  absl::Status SetConstantInput(const Node& node, int slot, const Tensor& tensor);
  // Puts another op in the node's place, with the same outputs.
  absl::StatusOr<bool> Replace(const Node& node, std::string_view op,
                               const std::vector<const Value*>& inputs,
                               const std::vector<onnx::AttributeProto>& attributes = {});
  absl::StatusOr<bool> Rewire(const Node& node, int slot, const Value* value);
  // Drops a node whose first output equals `value`, and whose others are unused. A graph output
  // keeps its name, through an Identity if need be.
  absl::StatusOr<bool> Bypass(const Node& node, const Value& value);
  // Turns an output of a node into a constant.
  absl::Status Materialize(const Value& value, const Tensor& tensor);

  // Asks to make the file this much larger.
  bool MayGrow(int64_t bytes);

  // Says why a node of constants cannot be computed. The report tells it if the node is still
  // there.
  void LeaveUnfolded(const Node& node, std::string reason) { unfolded_[&node] = std::move(reason); }
  const absl::flat_hash_map<const Node*, std::string>& unfolded() const { return unfolded_; }

 private:
  Transaction& edit_;
  Inference& inference_;
  int64_t allowance_;
  int64_t opset_;
  absl::flat_hash_map<const Node*, std::string> unfolded_;
};

// Both functions say whether they changed anything; what they leave unused goes by itself.
struct Rule {
  std::string name;
  std::string summary;
  // The standard ops at which `apply` is tried, in every graph; none means all. The driver tries it
  // again where neighbours have changed.
  std::vector<std::string_view> ops = {};
  std::function<absl::StatusOr<bool>(RuleContext&, const Node&)> apply = nullptr;
  // In place of `apply`, for a rule that needs to see a whole graph: runs once a round.
  std::function<absl::StatusOr<bool>(RuleContext&, const Graph&)> sweep = nullptr;
  int64_t min_opset = 1;
};

const std::vector<Rule>& StandardRules();

struct SimplifyOptions {
  // Set first, as by SetDims and ConvertOpset.
  NamedDims dims = {};
  std::vector<std::pair<std::string, int64_t>> symbols = {};
  std::optional<DimSpec> batch = {};
  std::optional<int64_t> opset = {};
  // Names of rules, or globs.
  std::vector<std::string> skip = {};
  // Tried after the standard ones.
  std::vector<Rule> extra_rules = {};
};

// Keeps the interface, dynamic dims, opset, metadata and quantisation, and emits only standard ops.
// Folding and fusing may add 4 KiB and a twentieth of the weights to the file, and no more. The
// bodies of functions are left as they are. ONNX Runtime is needed only to fold constants.
absl::StatusOr<EditReport> Simplify(Model& model, const SimplifyOptions& options = {});

}  // namespace onnxedit

#endif  // ONNXEDIT_SIMPLIFY_H_
