#include "onnxedit/shape/op_inference.h"

#include <algorithm>
#include <tuple>

#include "absl/container/node_hash_map.h"
#include "absl/strings/str_replace.h"
#include "onnx/checker.h"
#include "onnxedit/base/text.h"
#include "onnxedit/model/constant_data.h"
#include "onnxedit/shape/inference.h"
#include "onnxedit/shape/onnx_bridge.h"
#include "onnxedit/shape/polynomial.h"
#include "onnxedit/shape/value_shape.h"

namespace onnxedit {
namespace {

constexpr size_t kHighestRank = 1024;

struct Op {
  const onnx::OpSchema* schema = nullptr;
  ShapeRule shape_rule = nullptr;
  ShapeRule operand_check = nullptr;
  ShapeRule contents_rule = nullptr;
  bool onnx_is_right = false;
};

// The main graph or a function, with its own opsets.
struct Root {
  onnx::checker::CheckerContext checker;
  int64_t opset = 0;
  absl::node_hash_map<std::pair<std::string, std::string>, Op> ops;
};

// What an op gave for some attributes and inputs.
struct Outcome {
  absl::InlinedVector<ValueShape, 1> outputs;
  std::vector<OpContext::Pin> pins;
  std::vector<std::pair<Dim, Dim>> ties;
  bool onnx_disagrees;
};

ShapeRule FindRule(const RuleTable& rules, std::string_view op) {
  const auto found = rules.find(op);
  return found == rules.end() ? nullptr : found->second;
}

struct Rules {
  RuleTable shapes;
  RuleTable operands;
  RuleTable contents;
  RuleTable runtime_domain;
  RuleTable runtime_in_default_domain;
};

const Rules& AllRules() {
  static const Rules* const kRules = [] {
    auto* rules = new Rules;
    AddLayoutRules(rules->shapes);
    AddMathRules(rules->shapes);
    AddWindowRules(rules->shapes);
    AddOperandChecks(rules->operands);
    AddContentsMoves(rules->contents);
    AddContentsArithmetic(rules->contents);
    AddRuntimeRules(rules->runtime_domain);
    AddRuntimeRulesOfDefaultDomain(rules->runtime_in_default_domain);
    return rules;
  }();
  return *kRules;
}

Op LookUp(const Node& node, std::optional<int64_t> version) {
  if (!version) return {};
  const Rules& rules = AllRules();
  const std::string& name = node.op_type();
  Op op{onnx::OpSchemaRegistry::Schema(name, static_cast<int>(*version),
                                       node.is_standard() ? "" : node.proto().domain())};
  if (op.schema && node.is_standard()) {
    op.shape_rule = FindRule(rules.shapes, name);
    op.operand_check = FindRule(rules.operands, name);
    op.contents_rule = FindRule(rules.contents, name);
    op.onnx_is_right =
        op.schema->since_version() <= kLastCheckedOpset && FactsOf("", name).has_proven_onnx_dims();
  } else if (node.is_standard()) {
    op.shape_rule = FindRule(rules.runtime_in_default_domain, name);
  } else if (node.proto().domain() == "com.microsoft" && *version == 1) {
    op.shape_rule = FindRule(rules.runtime_domain, name);
  }
  return op;
}

template <typename T>
void AppendBits(const T& value, std::string& key) {
  key.append(reinterpret_cast<const char*>(&value), sizeof value);  // NOLINT(*-sizeof-*)
}

void AppendDim(const Dim& dim, std::string& key) {
  if (const std::optional<int64_t> number = dim.constant()) {
    key += 'n';
    return AppendBits(*number, key);
  }
  absl::StrAppend(&key, "s", dim.is_known() ? Polynomial::TextOf(dim) : "", "\n");
}

// All that the node's schema check depends on: the op, which slots are used, and the attributes.
// False for attributes too large to be worth it.
bool AppendForm(const Op& op, const onnx::NodeProto& node, std::string& key) {
  AppendBits(&op, key);
  for (const std::string& name : node.input()) key += name.empty() ? '-' : 'i';
  key += '>';
  for (const std::string& name : node.output()) key += name.empty() ? '-' : 'o';
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    const size_t size = attribute.ByteSizeLong();
    if (size > 256) return false;
    key += '@';
    AppendBits(size, key);
    key.resize(key.size() + size);
    std::ignore = attribute.SerializeWithCachedSizesToArray(
        reinterpret_cast<uint8_t*>(&key[key.size() - size]));
  }
  return true;
}

bool AppendInputs(const OpContext& op, std::string& key) {
  for (const ValueShape* input : op.inputs) {
    key += input ? '(' : '_';
    if (input == nullptr) continue;
    if (input->container) return false;
    AppendBits(input->element_type, key);
    if (input->dims) {
      key += '[';
      for (const Dim& dim : *input->dims) AppendDim(dim, key);
    }
    if (input->contents) {
      key += '{';
      for (const Element& element : *input->contents) {
        AppendDim(element.value, key);
        if (element.is_size) key += '+';
        if (element.denominator != 1) AppendDim(element.denominator, key += '/');
      }
    }
  }
  return true;
}

// Says what would crash or hang ONNX's functions, and ONNX Runtime, which do not look for it.
void FindHazard(const Node& node, OpContext& op) {
  for (const std::string_view name : {"strides", "dilations", "kernel_shape"}) {
    const onnx::AttributeProto* list = op.attribute(name);
    if (list && std::ranges::any_of(list->ints(), [](int64_t n) { return n < 1; }))
      op.Fail("its ", name, " must be 1 or more");
  }
  for (const std::string_view name : {"group", "blocksize", "num_outputs"}) {
    if (op.Int(name, 1) < 1) op.Fail("its ", name, " must be 1 or more");
  }
  if (const int64_t count = std::ssize(op.outputs);
      node.Is("Split") && op.Int("num_outputs", count) != count)
    op.Fail("its num_outputs is not the ", count, " that it has");
  if (const int64_t axis = op.Int("axis", 0);
      axis > int64_t{kHighestRank} || axis < -int64_t{kHighestRank})
    op.Fail("its axis ", axis, " is out of range");
  // The inputs that have an element for each dim.
  static const auto* const kSlots = new absl::flat_hash_map<std::string_view, size_t>{
      {"AffineGrid", 1}, {"CenterCropPad", 1}, {"Col2Im", 1},  {"ConstantOfShape", 0},
      {"Expand", 1},     {"MaxUnpool", 2},     {"Reshape", 1}, {"Resize", 3},
      {"Tile", 1},       {"Unsqueeze", 1}};
  const auto slot = kSlots->find(node.op_type());
  if (slot == kSlots->end()) return;
  const std::optional<Shape>& dims = op.input(slot->second).dims;
  const int64_t rank = dims && dims->size() == 1 ? dims->front().constant().value_or(0) : 0;
  if (std::cmp_greater(rank, kHighestRank))
    op.Fail("its result would have rank ", rank, ", past the limit of ", kHighestRank);
}

void ApplyRules(const Op& rules, OpContext& op) {
  if (op.outputs.empty()) return;
  const auto by_onnx = op.outputs;
  if (op.must_prove() && !rules.onnx_is_right) std::ranges::for_each(op.outputs, ForgetDims);
  if (rules.shape_rule) rules.shape_rule(op);
  if (rules.operand_check) rules.operand_check(op);
  for (size_t slot = 0; slot < by_onnx.size(); ++slot) {
    if (!DimsConflict(by_onnx[slot], op.outputs[slot])) continue;
    op.onnx_disagrees = true;
    // Folded into the graph, the real size would clash with ONNX's, and the model would not load.
    if (op.must_prove()) ForgetDims(op.outputs[slot]);
  }
  for (ValueShape& output : op.outputs) {
    if (!output.dims) continue;
    if (output.dims->size() > kHighestRank) output.dims.reset();
    for (size_t axis = 0; output.dims && axis < output.dims->size(); ++axis) {
      Dim& dim = (*output.dims)[axis];
      if (dim.constant().value_or(0) >= 0) continue;
      op.Fail("its result would have the negative size ", dim.ToString());
      dim = Dim();
    }
  }
  const ValueShape& first = op.outputs[0];
  if (rules.contents_rule && op.fault.empty() && first.dims &&
      std::ranges::all_of(*first.dims, &Dim::is_constant) &&
      TracksContents(first.element_type,
                     Product(*first.dims).constant().value_or(kMostContents + 1))) {
    rules.contents_rule(op);
  }
}

}  // namespace

struct OpInference::State {
  Root& RootOf(const Node& node) {
    const Graph& graph = node.graph().root();
    const auto [entry, is_new] = roots.try_emplace(&graph);
    Root& root = entry->second;
    if (is_new) {
      std::unordered_map<std::string, int> imports;
      for (const auto& import :
           graph.function() ? graph.function()->opset_import() : model.structure().opset_import()) {
        imports[import.domain()] = static_cast<int>(import.version());
      }
      if (imports.empty() && model.structure().ir_version() < 3) imports[""] = 1;
      root.checker.set_opset_imports(std::move(imports));
      root.checker.set_ir_version(static_cast<int>(model.structure().ir_version()));
      root.opset = model.opset(graph).value_or(0);
    }
    return root;
  }

  const Op& OpOf(const Node& node) {
    auto& ops = RootOf(node).ops;
    const auto [entry, is_new] = ops.try_emplace({node.proto().domain(), node.op_type()});
    if (is_new) entry->second = LookUp(node, model.opset(node.graph(), node.proto().domain()));
    return entry->second;
  }

  const Model& model;
  absl::node_hash_map<const Graph*, Root> roots;
  DimTable dims;
  // Models repeat their layers, so most nodes have been seen before.
  absl::flat_hash_set<std::string> sound_forms;
  absl::flat_hash_map<std::string, Outcome> outcomes;
  std::string key;
};

OpInference::OpInference(const Model& model) : state_(new State{.model = model}) {}
OpInference::~OpInference() = default;

ShapeRule StandardShapeRule(std::string_view op) { return FindRule(AllRules().shapes, op); }

void LoadSchemas() { onnx::OpSchemaRegistry::Schema("Identity"); }

bool OpInference::IsPlainConstant(const Node& node) {
  const onnx::NodeProto& proto = node.proto();
  const onnx::AttributeProto& attribute = proto.attribute(0);
  return proto.input_size() == 0 && proto.output_size() == 1 && proto.domain().empty() &&
         attribute.name() == "value" && attribute.type() == onnx::AttributeProto::TENSOR &&
         attribute.t().data_type() <= onnx::TensorProto::COMPLEX128 &&
         state_->RootOf(node).opset >= 9;
}

OpInference::Verdict OpInference::Verify(const Node& node, const onnx::NodeProto& proto) {
  const Op& op = state_->OpOf(node);
  std::string& key = state_->key;
  key.clear();
  const bool has_key = AppendForm(op, proto, key);
  Verdict verdict{.can_infer =
                      op.schema || (op.shape_rule && !state_->model.FunctionCalledBy(node))};
  if (has_key && state_->sound_forms.contains(key)) return verdict;
  try {
    onnx::checker::check_node(proto, state_->RootOf(node).checker, {});
    if (has_key) state_->sound_forms.insert(key);
    return verdict;
  } catch (const std::exception& error) {
    verdict.fault = Reword(error);
  }
  if (op.schema == nullptr) {
    if (verdict.fault.starts_with("No Op registered")) {
      verdict.kind = Fault::Kind::kUnknownOp;
      verdict.fault =
          absl::StrCat("opset ", state_->model.opset(node.graph(), proto.domain()).value_or(0),
                       " has no such op");
    }
    return verdict;
  }
  try {
    op.schema->Verify(proto);
  } catch (const std::exception&) {
    verdict.can_infer = false;
  }
  return verdict;
}

bool OpInference::Infer(const Node& node, OpContext& op, InferBody infer_body) {
  const Op& rules = state_->OpOf(node);
  const onnx::OpSchema* schema = rules.schema;
  const bool any_rule =
      schema && (schema->has_type_and_shape_inference_function() || schema->HasFunction());
  op.version = schema ? schema->since_version() : 1;
  std::string& key = state_->key;
  key.clear();
  const bool has_key =
      node.subgraphs().empty() && AppendForm(rules, *op.node, key) && AppendInputs(op, key);
  if (const auto seen = has_key ? state_->outcomes.find(key) : state_->outcomes.end();
      seen != state_->outcomes.end()) {
    op.outputs = seen->second.outputs;
    op.pins = seen->second.pins;
    op.ties = seen->second.ties;
    op.onnx_disagrees = seen->second.onnx_disagrees;
    return any_rule;
  }
  if (op.fault.empty()) {
    FindHazard(node, op);
    op.is_hazard = !op.fault.empty();
    if (op.is_hazard) return true;
  }
  const auto infer_body_soundly = [&](std::string_view attribute,
                                      std::span<const ValueShape> given) {
    std::vector<ValueShape> inputs(given.begin(), given.end());
    if (op.must_prove() && !rules.onnx_is_right) std::ranges::for_each(inputs, ForgetDims);
    return infer_body(attribute, inputs);
  };
  if (schema && node.is_standard()) CheckAttributes(op);
  const BridgeResult result =
      schema ? InferWithOnnx(state_->model, node, *schema, op, state_->dims, infer_body_soundly)
             : BridgeResult();
  if (result.failed) return true;
  if (node.Is("Constant") && op.node->attribute_size() == 1 && op.outputs[0].dims &&
      TracksContents(op.outputs[0].element_type,
                     Product(*op.outputs[0].dims).constant().value_or(0))) {
    const absl::StatusOr<Tensor> tensor = ReadAttribute(state_->model, op.node->attribute(0));
    if (tensor.ok()) op.outputs[0] = ShapeOfTensor(*tensor);
  }
  if (op.certainty != Certainty::kOnnxAlone) ApplyRules(rules, op);
  if (has_key && op.fault.empty() && !result.read_constant)
    state_->outcomes[key] = {op.outputs, op.pins, op.ties, op.onnx_disagrees};
  return any_rule;
}

std::string DescribeFault(const Node& node, const OpContext& op) {
  constexpr size_t kMostShown = 5;
  std::string text = op.fault;
  size_t shown = 0;
  for (size_t slot = 0; slot < op.inputs.size() && shown < kMostShown; ++slot) {
    if (!op.has_input(slot)) continue;
    absl::StrAppend(&text, shown++ == 0 ? " (" : ", ", Quote(node.input(slot)->name()), " is ",
                    op.input(slot).ToString());
    const std::optional<Tensor> values = op.input(slot).static_contents();
    if (values && !IsFloat(values->type())) absl::StrAppend(&text, " ", values->ToString(8));
  }
  return shown > 0 ? text + ")" : text;
}

void BindAttributes(const absl::flat_hash_map<std::string_view, const onnx::AttributeProto*>& bound,
                    onnx::NodeProto& node) {
  auto& attributes = *node.mutable_attribute();
  for (int i = attributes.size(); i-- > 0;) {
    if (!attributes[i].has_ref_attr_name()) continue;
    const auto found = bound.find(attributes[i].ref_attr_name());
    if (found == bound.end()) {
      attributes.DeleteSubrange(i, 1);
      continue;
    }
    std::string name = attributes[i].name();
    attributes[i] = *found->second;
    attributes[i].set_name(std::move(name));
  }
}

std::string Reword(const std::exception& error) {
  std::string text = OneLine(absl::StrReplaceAll(
      error.what(), {{"[ShapeInferenceError]", ""}, {"[TypeInferenceError]", ""}}));
  if (text.ends_with('.')) text.pop_back();
  return text;
}

}  // namespace onnxedit
