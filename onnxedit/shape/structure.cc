#include "onnxedit/shape/structure.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "onnx/defs/schema.h"
#include "onnxedit/base/text.h"
#include "onnxedit/model/model_state.h"
#include "onnxedit/shape/calls.h"

namespace onnxedit {
namespace {

using Kind = Fault::Kind;

std::string InScope(const Graph& graph) {
  return graph.is_main() ? "" : " in " + Quote(graph.path());
}

class StructureChecker {
 public:
  explicit StructureChecker(const Model& model)
      : model_(model), proto_(model.structure()), passed_(model.state().index->node_count()) {}

  std::vector<Fault> Run() {
    CheckHeader();
    CheckScope(model_.graph());
    for (const Graph* function : model_.functions()) {
      CheckFunction(*function);
      CheckScope(*function);
    }
    for (const Graph* function : RecursiveFunctions(model_))
      AddToModel("function ", Quote(function->path()), " is recursive, or calls one that is");
    return std::move(faults_);
  }

 private:
  template <typename... Parts>
  void Add(Kind kind, const Node* node, const Value* value, const Parts&... parts) {
    faults_.push_back({kind, absl::StrCat(parts...), node, value});
  }
  template <typename... Parts>
  void AddToModel(const Parts&... parts) {
    Add(Kind::kModel, nullptr, nullptr, parts...);
  }

  void CheckHeader() {
    const int64_t version = proto_.ir_version();
    if (version <= 0) AddToModel("the model has no IR version");
    if (version > onnx::IR_VERSION) {
      AddToModel("IR version ", version, " is newer than the ", onnx::IR_VERSION,
                 " that this build knows");
    }
    if (version >= 3 && proto_.opset_import().empty()) AddToModel("the model imports no opset");
    if (version > 0 && version < 3 && !proto_.opset_import().empty()) {
      AddToModel("the model imports opsets, which needs IR version 3");
    }
    absl::flat_hash_set<std::string_view> keys;
    for (const onnx::StringStringEntryProto& entry : proto_.metadata_props()) {
      if (!keys.insert(entry.key()).second)
        AddToModel("metadata key ", Quote(entry.key()), " occurs twice");
    }
  }

  bool IsAvailable(const Value& value) const {
    return value.is_defined() && (!value.producer() || passed_[value.producer()->id()]);
  }

  void CheckSources(const Graph& graph) {
    const auto check_name = [&](const Value& value, std::string_view what) {
      if (value.name().empty()) {
        Add(Kind::kModel, nullptr, &value, "an ", what, InScope(graph), " has no name");
      } else if (graph.Find(value.name()) != &value) {
        Add(Kind::kDuplicate, nullptr, &value, what, " ", Quote(value.name()), InScope(graph),
            " is defined twice");
      }
    };
    for (const Value* input : graph.inputs()) check_name(*input, "input");
    for (const Value* initializer : graph.initializers()) {
      if (initializer->is_input()) continue;
      check_name(*initializer, "initializer");
      if (proto_.ir_version() < 4 && initializer->initializer()) {
        Add(Kind::kModel, nullptr, initializer, "initializer ", Quote(initializer->name()),
            InScope(graph), " is not listed as an input, as it must be before IR version 4");
      }
    }
  }

  void CheckNode(const Node& node, bool& out_of_order) {
    for (const Value* input : node.inputs()) {
      if (input == nullptr || IsAvailable(*input)) continue;
      if (input->is_defined()) {
        out_of_order = true;
        Add(Kind::kOrder, &node, input, node.Describe(),
            " comes before the node that makes its input ", Quote(input->name()));
      } else {
        Add(Kind::kUndefined, &node, input, node.Describe(), " reads ", Quote(input->name()),
            ", which nothing defines");
      }
    }
    for (const Graph* subgraph : node.subgraphs()) out_of_order |= CheckScope(*subgraph);
    const Graph& graph = node.graph();
    for (const Value* output : node.outputs()) {
      if (output == nullptr) continue;
      const Value* outer = graph.parent() ? graph.parent()->Find(output->name()) : nullptr;
      if (graph.Find(output->name()) != output || (outer && IsAvailable(*outer))) {
        Add(Kind::kDuplicate, &node, output, node.Describe(), " defines ", Quote(output->name()),
            " a second time");
      }
    }
    passed_[node.id()] = true;
  }

  // Returns whether anything in it is read before it is made.
  bool CheckScope(const Graph& graph) {
    if (graph.proto() && graph.proto()->name().empty())
      AddToModel("graph ", Quote(graph.path()), " has no name");
    CheckSources(graph);
    bool out_of_order = false;
    for (const Node* node : graph.nodes()) CheckNode(*node, out_of_order);
    for (const Value* output : graph.outputs()) {
      if (output->is_defined() && &output->graph() == &graph) continue;
      Add(Kind::kUndefined, nullptr, output, "output ", Quote(output->name()), InScope(graph),
          " is not made by that graph");
    }
    std::vector<const Node*> cycles;
    if (out_of_order) SortedNodes(graph, &cycles);
    for (const Node* node : cycles)
      Add(Kind::kCycle, node, nullptr, node->Describe(), " is part of a cycle");
    return out_of_order;
  }

  void CheckFunction(const Graph& graph) {
    const onnx::FunctionProto& function = *graph.function();
    const std::string name = "function " + Quote(graph.path());
    if (function.name().empty()) AddToModel(name, " has no name");
    if (!function.has_domain()) AddToModel(name, " has no domain");
    const auto has_twins = [](const auto& names) {
      return std::cmp_not_equal(
          absl::flat_hash_set<std::string_view>(names.begin(), names.end()).size(), names.size());
    };
    if (has_twins(function.output())) AddToModel(name, " lists an output twice");
    if (has_twins(function.attribute())) AddToModel(name, " lists an attribute twice");
    onnx::NodeProto call;
    call.set_domain(function.domain());
    call.set_op_type(function.name());
    call.set_overload(function.overload());
    if (model_.state().index->FunctionCalledBy(call) != &graph)
      AddToModel(name, " is defined twice");
    for (const Node* node : graph.nodes()) {
      const std::string& domain = node->proto().domain();
      const std::optional<int64_t> own = model_.opset(graph, domain);
      const std::optional<int64_t> outer = model_.opset(model_.graph(), domain);
      if (!own || !outer || *own == *outer) continue;
      const auto schema = [&](int64_t version) {
        return onnx::OpSchemaRegistry::Schema(node->op_type(), static_cast<int>(version), domain);
      };
      if (schema(*own) != schema(*outer)) {
        Add(Kind::kModel, node, nullptr, node->Describe(),
            " is another op in the function's opset ", *own, " than in the model's ", *outer);
      }
    }
  }

  const Model& model_;
  const onnx::ModelProto& proto_;
  std::vector<bool> passed_;
  std::vector<Fault> faults_;
};

}  // namespace

std::vector<Fault> CheckStructure(const Model& model) { return StructureChecker(model).Run(); }

}  // namespace onnxedit
