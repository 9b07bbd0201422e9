#include "onnxedit/merge.h"

#include <algorithm>
#include <map>
#include <set>

#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/convert.h"
#include "onnxedit/dims.h"
#include "onnxedit/edit/convert/ir_version.h"
#include "onnxedit/model/model_state.h"
#include "onnxedit/shape/inference.h"
#include "onnxedit/shape/value_shape.h"

namespace onnxedit {
namespace {

using Role = Port::Role;

absl::StatusOr<NamePairs> DefaultConnections(const Model& first, const Model& second) {
  const std::vector<std::string> outputs = NamesOf(first.graph().outputs());
  const std::vector<std::string> inputs = NamesOf(second.required_inputs());
  NamePairs connections;
  for (const std::string& name : inputs) {
    if (std::ranges::count(outputs, name) > 0) connections.emplace_back(name, name);
  }
  if (connections.empty() && outputs.size() == 1 && inputs.size() == 1)
    connections.emplace_back(outputs[0], inputs[0]);
  if (!connections.empty()) return connections;
  return Invalid("say what feeds what, with --connect OUT=IN: the first model gives ",
                 QuoteList(outputs), ", and the second takes ", QuoteList(inputs));
}

std::set<std::string> SymbolsOf(const Model& model) {
  std::set<std::string> symbols;
  for (const Role role : {Role::kInput, Role::kOutput, Role::kRecord}) {
    for (const Port* port : model.graph().ports(role)) {
      onnx::TypeProto type = port->proto().type();
      ForEachDim(type, [&](const auto& dim) {
        if (IsSymbolName(dim.dim_param())) symbols.insert(dim.dim_param());
      });
    }
  }
  return symbols;
}

class Merger {
 public:
  Merger(Model& first, const Model& second)
      : first_(first), second_(second.Clone()), edit_(first), part_(second_) {}

  absl::StatusOr<EditReport> Run(const NamePairs& connections) {
    for (const auto& [from, to] : connections) {
      ABSL_ASSIGN_OR_RETURN(const auto sources, SelectValues(first_, {&from, 1}));
      ABSL_ASSIGN_OR_RETURN(const auto inputs, SelectAmong(second_.required_inputs(), {&to, 1},
                                                           "input of the second model"));
      if (sources.size() > 1 || inputs.size() > 1)
        return Invalid("a connection joins one value to one input, not ", Quote(from + "=" + to));
      if (std::ranges::count(links_, inputs[0], &Link::input) > 0)
        return Invalid("input ", Quote(to), " is connected twice");
      links_.push_back({sources[0], inputs[0]});
      edit_.Report({"connection", inputs[0]->name(), "", "from " + sources[0]->name()});
    }
    ABSL_RETURN_IF_ERROR(ReconcileVersions());
    ABSL_RETURN_IF_ERROR(FitInputs());
    ABSL_RETURN_IF_ERROR(KeepNamesApart());
    const int first_new_node = edit_.index().node_count();
    ABSL_RETURN_IF_ERROR(Append());
    edit_.RefreshShapes({.same_results = true});
    ExcuseOwnFaults(first_new_node);
    return edit_.Commit();
  }

 private:
  struct Link {
    const Value* source;
    const Value* input;
  };

  absl::Status ReconcileVersions() {
    const int64_t opset = std::max(first_.opset(), second_.opset());
    for (const auto& [model, which] :
         {std::pair(&first_, "the first model"), std::pair(&second_, "the second model")}) {
      if (model->opset() != opset)
        ABSL_RETURN_IF_ERROR(WithContext(which, ConvertOpset(*model, opset).status()));
    }
    const int64_t version =
        std::max(first_.structure().ir_version(), second_.structure().ir_version());
    SetIrVersion(edit_, version);
    SetIrVersion(part_, version);
    for (const onnx::OperatorSetIdProto& import : second_.structure().opset_import()) {
      const std::optional<int64_t> ours = first_.opset(first_.graph(), import.domain());
      const auto uses_it = [&](const Model& model) {
        return std::ranges::any_of(model.nodes(), [&](const Node* node) {
          return node->proto().domain() == import.domain();
        });
      };
      if (ours == import.version() || (ours && !uses_it(second_))) continue;
      if (ours && uses_it(first_)) {
        return Refused("the models use versions ", *ours, " and ", import.version(), " of domain ",
                       Quote(import.domain()), ", which cannot be converted");
      }
      edit_.EditHeader([&](onnx::ModelProto& header) {
        auto& imports = *header.mutable_opset_import();
        const auto old =
            std::ranges::find(imports, import.domain(), &onnx::OperatorSetIdProto::domain);
        (old == imports.end() ? *imports.Add() : *old) = import;
      });
    }
    return absl::OkStatus();
  }

  // Gives the second model's inputs the dims that they will get, which repairs what it has baked
  // in.
  absl::Status FitInputs() {
    edit_.RefreshShapes();
    const Shapes shapes = InferShapes(first_);
    std::set<std::string> ours = SymbolsOf(first_);
    const std::set<std::string> theirs = SymbolsOf(second_);
    std::map<std::string, std::string> renamed;
    for (const auto& [source, input] : links_) {
      const ValueShape& given = shapes[*source];
      const onnx::TypeProto declared =
          input->declared_type() ? *input->declared_type() : onnx::TypeProto();
      const ValueShape wanted = ValueShape::FromProto(declared);
      if (!Contradiction(wanted.ToProto(), given).empty()) {
        return Refused(Quote(source->name()), " is ", given.ToString(), ", but input ",
                       Quote(input->name()), " takes ", FormatType(declared),
                       "; change one with set-dims or set-type");
      }
      if (!given.dims || !wanted.dims) continue;
      std::vector<DimSpec> dims(given.dims->size(), "_");
      for (size_t axis = 0; axis < dims.size(); ++axis) {
        const Dim& size = (*given.dims)[axis];
        const Dim& old = (*wanted.dims)[axis];
        const bool is_named = size.origin() == Dim::Origin::kNamed;
        if (size.is_constant() && !old.is_constant()) dims[axis] = size.constant().value_or(0);
        if (!size.is_constant() && is_named && old.symbol())
          renamed.try_emplace(*old.symbol(), size.ToString());
        // An open batch must not run into a baked one. Other fixed sizes are the second model's
        // right.
        if (!size.is_constant() && old.is_constant() && axis == 0 && !size.is_opaque())
          dims[axis] = is_named ? DimSpec(size.ToString()) : DimSpec(-1);
      }
      if (std::ranges::count(dims, DimSpec("_")) != std::ssize(dims))
        new_dims_.emplace_back(input->name(), std::move(dims));
    }
    std::set<std::string> taken;
    NamePairs symbols;
    for (const std::string& symbol : theirs) {
      std::string name = renamed.contains(symbol) ? renamed[symbol] : symbol;
      for (int n = 2; (!renamed.contains(symbol) && ours.contains(name)) || taken.contains(name) ||
                      (name != symbol && theirs.contains(name) && !renamed.contains(symbol));
           ++n) {
        name = absl::StrCat(symbol, "_", n);
      }
      taken.insert(name);
      symbols.emplace_back(symbol, name);
    }
    if (!symbols.empty()) ABSL_RETURN_IF_ERROR(RenameSymbols(second_, symbols).status());
    return new_dims_.empty()
               ? absl::OkStatus()
               : WithContext("the second model", SetDims(second_, new_dims_).status());
  }

  absl::Status KeepNamesApart() {
    for (const Link& link : links_) {
      if (link.source->is_output())
        ABSL_RETURN_IF_ERROR(edit_.RemoveOutput(first_.graph(), *link.source));
    }
    const auto spare_name = [&](const std::string& stem) {
      std::string name = edit_.UniqueName(stem);
      while (!part_.index().ValuesNamed(name).empty()) name = edit_.UniqueName(stem);
      return name;
    };
    const auto is_public = [](const Value* value) {
      return value->graph().is_main() &&
             (value->is_output() || (value->is_input() && !value->has_data()));
    };
    for (const Graph* scope : second_.scopes()) {
      if (scope->root().function()) continue;
      for (const Value* value : ValuesOf(*scope)) {
        const std::vector<const Value*> namesakes = edit_.index().ValuesNamed(value->name());
        if (namesakes.empty() || std::ranges::count(links_, value, &Link::input) > 0) continue;
        // A name that callers know gives way only to another such.
        if (is_public(value) && std::ranges::none_of(namesakes, is_public)) {
          for (const Value* ours : namesakes)
            ABSL_RETURN_IF_ERROR(edit_.Rename(*ours, spare_name(value->name())));
          continue;
        }
        const std::string name = spare_name(value->name());
        if (is_public(value))
          edit_.Note(absl::StrCat("both models have a ", Quote(value->name()), "; the second's is ",
                                  Quote(name), " now"));
        ABSL_RETURN_IF_ERROR(part_.Rename(*value, name));
      }
    }
    for (const Node* node : second_.graph().nodes()) {
      std::string name = node->proto().name();
      for (int n = 2; !name.empty() && (!edit_.index().NodesNamed(name).empty() ||
                                        (n > 2 && !part_.index().NodesNamed(name).empty()));
           ++n) {
        name = absl::StrCat(node->name(), "_", n);
      }
      if (name != node->proto().name()) ABSL_RETURN_IF_ERROR(part_.RenameNode(*node, name));
    }
    for (const Link& link : links_)
      ABSL_RETURN_IF_ERROR(part_.Rename(*link.input, spare_name("connection")));
    KeepFunctionsApart();
    return absl::OkStatus();
  }

  void KeepFunctionsApart() {
    std::set<std::string> paths;
    for (const Model* model : {&first_, &second_}) {
      for (const Graph* function : model->functions()) paths.insert(function->path());
    }
    absl::flat_hash_set<std::string> own;
    for (const Graph* function : first_.functions()) own.insert(function->path());
    for (const Graph* function : second_.functions()) {
      if (!own.contains(function->path())) continue;
      int n = 2;
      while (!paths.insert(absl::StrCat(function->path(), "_", n)).second) ++n;
      function_suffixes_[function] = absl::StrCat("_", n);
    }
  }

  // Follows `graph`, which `nodes` are a snapshot of.
  void RenameCalls(const Graph& graph,
                   google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes) const {
    for (int i = 0; const Node* node : SortedNodes(graph)) {
      onnx::NodeProto& proto = nodes[i++];
      if (const auto found = function_suffixes_.find(second_.FunctionCalledBy(*node));
          found != function_suffixes_.end()) {
        *proto.mutable_op_type() += found->second;
      }
      auto subgraph = node->subgraphs().begin();
      for (onnx::AttributeProto& attribute : *proto.mutable_attribute()) {
        if (attribute.has_g()) RenameCalls(**subgraph++, *attribute.mutable_g()->mutable_node());
        for (onnx::GraphProto& body : *attribute.mutable_graphs())
          RenameCalls(**subgraph++, *body.mutable_node());
      }
    }
  }

  absl::Status Append() {
    onnx::ModelProto added = part_.index().Snapshot();
    onnx::GraphProto& body = *added.mutable_graph();
    RenameCalls(second_.graph(), *body.mutable_node());
    TakeWeights();
    Index& index = edit_.index();
    const Graph& graph = first_.graph();
    for (int i = 0; const Graph* function : second_.functions()) {
      onnx::FunctionProto& proto = *added.mutable_functions(i++);
      RenameCalls(*function, *proto.mutable_node());
      if (function_suffixes_.contains(function))
        *proto.mutable_name() += function_suffixes_[function];
      index.AddFunction(std::move(proto));
    }
    for (auto& input : *body.mutable_input()) index.AddPort(graph, Role::kInput, std::move(input));
    for (auto& tensor : *body.mutable_initializer()) index.AddInitializer(graph, std::move(tensor));
    for (auto& sparse : *body.mutable_sparse_initializer())
      index.AddSparseInitializer(graph, std::move(sparse));
    for (auto& node : *body.mutable_node()) index.AddNode(graph, std::move(node));
    for (auto& output : *body.mutable_output())
      index.AddPort(graph, Role::kOutput, std::move(output));
    for (auto& record : *body.mutable_value_info())
      index.AddPort(graph, Role::kRecord, std::move(record));
    auto& annotations = *Mutable(*graph.proto()).mutable_quantization_annotation();
    first_.state().journal.Record([&annotations, size = annotations.size()] {
      annotations.DeleteSubrange(size, annotations.size() - size);
    });
    annotations.MergeFrom(body.quantization_annotation());
    for (const Link& link : links_) {
      const Value& input = *graph.Find(link.input->name());
      ABSL_RETURN_IF_ERROR(edit_.ReplaceUses(input, *link.source));
      if (input.is_output()) {
        ABSL_RETURN_IF_ERROR(edit_.RemoveOutput(graph, input));
        if (!link.source->is_output()) ABSL_RETURN_IF_ERROR(edit_.AddOutput(graph, *link.source));
      }
      for (const Port* port : std::vector(input.ports().begin(), input.ports().end()))
        index.RemovePort(*port);
    }
    TakeMetadata();
    edit_.Report(EditReport::Change::OfNodeCount(std::ssize(graph.nodes()) - body.node_size(),
                                                 std::ssize(graph.nodes())));
    return absl::OkStatus();
  }

  // The second model's own faults come along. Those that the connections cause do not.
  void ExcuseOwnFaults(int first_new_node) {
    const auto key_of = [](const Node& node) {
      return std::pair(node.op_type(), node.output() ? node.output()->name() : "");
    };
    absl::flat_hash_set<std::pair<std::string, std::string>> faulty;
    for (const Fault& fault : second_faults_) faulty.insert(key_of(*fault.node));
    for (const Node* node : faulty.empty() ? std::vector<const Node*>() : first_.nodes()) {
      if (node->id() >= first_new_node && faulty.contains(key_of(*node))) edit_.Excuse(*node);
    }
  }

  void TakeWeights() {
    ModelState& state = first_.state();
    state.weights.Include(second_.state().weights);
    Source both = state.source;
    std::ranges::copy(second_.data_files(), std::back_inserter(both.data_files));
    std::ranges::copy(second_.state().source.data_file_ids, std::back_inserter(both.data_file_ids));
    std::ranges::copy(second_.state().source.origins, std::back_inserter(both.origins));
    state.journal.Assign(state.source, std::move(both));
  }

  void TakeMetadata() {
    edit_.EditHeader([&](onnx::ModelProto& header) {
      for (const onnx::StringStringEntryProto& entry : second_.structure().metadata_props()) {
        const auto ours = std::ranges::find(header.metadata_props(), entry.key(),
                                            &onnx::StringStringEntryProto::key);
        const bool is_taken = ours != header.metadata_props().end();
        if (is_taken && ours->value() == entry.value()) continue;
        onnx::StringStringEntryProto copy = entry;
        while (std::ranges::count(header.metadata_props(), copy.key(),
                                  &onnx::StringStringEntryProto::key) > 0)
          *copy.mutable_key() += "_2";
        if (is_taken)
          edit_.Note(absl::StrCat("both models have the metadata ", Quote(entry.key()),
                                  "; the second's is ", Quote(copy.key()), " now"));
        *header.add_metadata_props() = std::move(copy);
      }
    });
  }

  Model& first_;
  Model second_;
  Transaction edit_;
  Transaction part_;  // On the copy of the second, which is never committed.
  const std::vector<Fault> second_faults_ = CurrentInference(second_)->faults;
  std::vector<Link> links_;
  NamedDims new_dims_;
  absl::flat_hash_map<const Graph*, std::string> function_suffixes_;
};

}  // namespace

absl::StatusOr<EditReport> Merge(Model& first, const Model& second, const NamePairs& connections) {
  ABSL_ASSIGN_OR_RETURN(const NamePairs links,
                        connections.empty() ? DefaultConnections(first, second) : connections);
  return Merger(first, second).Run(links);
}

}  // namespace onnxedit
