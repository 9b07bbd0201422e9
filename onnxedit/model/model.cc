#include "onnxedit/model.h"

#include <utility>

#include "absl/container/flat_hash_set.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/model/domains.h"
#include "onnxedit/model/model_state.h"

namespace onnxedit {
namespace {

void AddScopes(const Graph& graph, std::vector<const Graph*>& scopes) {
  scopes.push_back(&graph);
  for (const Node* node : graph.nodes()) {
    for (const Graph* subgraph : node->subgraphs()) AddScopes(*subgraph, scopes);
  }
}

}  // namespace

Model::Model(onnx::ModelProto structure, WeightStore weights, Source source)
    : state_(std::make_unique<ModelState>()) {
  state_->index = std::make_unique<Index>(std::move(structure), state_->journal);
  state_->weights = std::move(weights);
  state_->source = std::move(source);
}

Model::Model(Model&&) noexcept = default;
Model& Model::operator=(Model&&) noexcept = default;
Model::~Model() = default;

Model Model::Clone() const {
  return {state_->transaction ? state_->index->Snapshot() : structure(), state_->weights,
          state_->source};
}

const onnx::ModelProto& Model::structure() const { return state_->index->proto(); }
const std::filesystem::path& Model::path() const { return state_->source.path; }
std::span<const DataFile> Model::data_files() const { return state_->source.data_files; }
uint64_t Model::revision() const { return state_->journal.revision(); }
uint64_t Model::generation() const { return state_->generation; }
const Graph& Model::graph() const { return state_->index->main(); }
std::vector<const Graph*> Model::functions() const { return state_->index->functions(); }

std::vector<const Graph*> Model::scopes() const {
  std::vector<const Graph*> scopes;
  AddScopes(graph(), scopes);
  for (const Graph* function : functions()) AddScopes(*function, scopes);
  return scopes;
}

std::vector<const Node*> Model::nodes() const {
  std::vector<const Node*> all;
  for (const Graph* scope : scopes()) {
    const std::vector<const Node*> nodes = scope->nodes();
    all.insert(all.end(), nodes.begin(), nodes.end());
  }
  return all;
}

std::vector<const Value*> Model::required_inputs() const {
  std::vector<const Value*> inputs = graph().inputs();
  std::erase_if(inputs, [](const Value* input) { return input->has_data(); });
  return inputs;
}

std::vector<const Port*> Model::interface(Port::Role role) const {
  std::vector<const Port*> ports = graph().ports(role);
  std::erase_if(ports, [&](const Port* port) {
    return role == Port::Role::kInput && IsFixed(port->listed());
  });
  return ports;
}

const Graph* Model::FunctionCalledBy(const Node& node) const {
  return state_->index->FunctionCalledBy(node.proto());
}

std::vector<const Graph*> Model::CalledFunctions() const {
  std::vector<const Graph*> called;
  absl::flat_hash_set<const Graph*> seen;
  std::vector<const Graph*> pending;
  if (structure().functions_size() > 0) pending.push_back(&graph());
  while (!pending.empty()) {
    const Graph* scope = pending.back();
    pending.pop_back();
    for (const Node* node : scope->nodes()) {
      pending.insert(pending.end(), node->subgraphs().begin(), node->subgraphs().end());
      const Graph* function = FunctionCalledBy(*node);
      if (function == nullptr || !seen.insert(function).second) continue;
      called.push_back(function);
      pending.push_back(function);
    }
  }
  return called;
}

std::optional<int64_t> Model::opset(const Graph& scope, std::string_view domain) const {
  const onnx::FunctionProto* function = scope.root().function();
  const auto& imports = function ? function->opset_import() : structure().opset_import();
  std::optional<int64_t> version;
  // Before IR 3 there were no imports.
  if (imports.empty() && structure().ir_version() < 3 && CanonicalDomain(domain).empty())
    version = 1;
  for (const onnx::OperatorSetIdProto& import : imports) {
    if (CanonicalDomain(import.domain()) == CanonicalDomain(domain)) version = import.version();
  }
  return version;
}

bool Model::IsFixed(const Value& value) const {
  return value.has_data() && (!value.is_input() || structure().ir_version() < 4);
}

absl::Status Model::EditProto(absl::FunctionRef<void(onnx::ModelProto&)> edit) {
  if (state_->transaction) return Refused("EditProto cannot run inside a transaction");
  onnx::ModelProto proto = structure();
  edit(proto);
  absl::Status status;
  ForEachTensor(proto, [&](onnx::TensorProto& tensor) {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL) {
      state_->weights.Adopt(tensor);
    } else if (state_->weights.Find(tensor) == nullptr) {
      status = Invalid("EditProto cannot add external tensors; give them their data");
    }
  });
  ABSL_RETURN_IF_ERROR(status);
  state_->index = std::make_unique<Index>(std::move(proto), state_->journal);
  state_->weights.Sweep(structure());
  state_->journal.MarkChanged();
  state_->shapes = nullptr;
  ++state_->generation;
  return absl::OkStatus();
}

}  // namespace onnxedit
