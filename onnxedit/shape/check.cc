// Adds the checks of stored data and of declarations to those that every commit runs.
#include "onnxedit/check.h"

#include <algorithm>

#include "onnx/checker.h"
#include "onnxedit/base/text.h"
#include "onnxedit/model/model_state.h"
#include "onnxedit/select.h"
#include "onnxedit/shape/inference.h"
#include "onnxedit/shape/known_opsets.h"
#include "onnxedit/shape/op_inference.h"
#include "onnxedit/shape/structure.h"
#include "onnxedit/shape/value_shape.h"

namespace onnxedit {
namespace {

using Kind = Fault::Kind;

// The message of what `check` throws; empty if it passes.
template <typename Call>
std::string Attempt(Call check) {
  try {
    check();
    return "";
  } catch (const std::exception& error) {
    return Reword(error);
  }
}

void CheckDataFiles(const Model& model, std::vector<Fault>& faults) {
  for (const DataFile& file : model.data_files()) {
    if (!file.fault.ok()) {
      faults.push_back({Kind::kDataFile, std::string(file.fault.message())});
    } else if (file.link != DataFile::Link::kNone) {
      faults.push_back({.kind = Kind::kDataFile,
                        .message = absl::StrCat("data file ", Quote(file.location),
                                                " is a link, which ONNX's own loader refuses; "
                                                "`repack` writes a copy that it takes"),
                        .is_warning = file.link == DataFile::Link::kCacheLink});
    }
  }
}

std::string FaultOfTensor(const Model& model, const onnx::TensorProto& tensor) {
  static const onnx::checker::CheckerContext kContext;
  const WeightStore& weights = model.state().weights;
  const Payload* payload = weights.Find(tensor);
  if (payload && !payload->fault.ok()) return "";  // Reported once for its file.
  if (const absl::Status size = weights.CheckSize(tensor); !size.ok())
    return std::string(size.message());
  return Attempt([&] { onnx::checker::check_tensor(tensor, kContext); });
}

std::string FaultOfSparse(const Model& model, onnx::SparseTensorProto sparse) {
  // ONNX's check reads the indices without looking at their size.
  for (onnx::TensorProto* part :
       {sparse.mutable_values(), sparse.has_indices() ? sparse.mutable_indices() : nullptr}) {
    if (part == nullptr) continue;
    std::string fault = FaultOfTensor(model, *part);
    if (!fault.empty() || !model.state().weights.Inline(*part).ok()) return fault;
  }
  return Attempt(
      [&] { onnx::checker::check_sparse_tensor(sparse, onnx::checker::CheckerContext()); });
}

void CheckTensors(const Model& model, const Graph& scope, std::vector<Fault>& faults) {
  for (const Value* value : scope.initializers()) {
    const std::string fault = value->initializer()
                                  ? FaultOfTensor(model, *value->initializer())
                                  : FaultOfSparse(model, *value->sparse_initializer());
    if (fault.empty()) continue;
    faults.push_back({Kind::kTensor, absl::StrCat("tensor ", Quote(value->name()), ": ", fault),
                      nullptr, value});
  }
  for (const Node* node : scope.nodes()) {
    const auto check = [&](const onnx::TensorProto& tensor) {
      const std::string fault = FaultOfTensor(model, tensor);
      if (!fault.empty())
        faults.push_back({Kind::kTensor, absl::StrCat(node->Describe(), ": ", fault), node});
    };
    for (const onnx::AttributeProto& attribute : node->proto().attribute()) {
      if (attribute.has_t()) check(attribute.t());
      std::ranges::for_each(attribute.tensors(), check);
    }
  }
}

void CheckDeclarations(const Model& model, const Graph& scope, const InferenceResult& shapes,
                       std::vector<Fault>& faults) {
  static const onnx::checker::CheckerContext kContext;
  for (const auto& [role, noun] :
       {std::pair(Port::Role::kInput, "input "), std::pair(Port::Role::kOutput, "output "),
        std::pair(Port::Role::kRecord, "value ")}) {
    for (const Port* port : scope.ports(role)) {
      const Value& value = port->listed();
      const auto add = [&](Kind kind, const auto&... parts) {
        faults.push_back(
            {kind,
             absl::StrCat(noun, Quote(value.name()),
                          scope.is_main() ? "" : " in " + Quote(scope.path()), parts...),
             value.producer(), &value});
      };
      if (scope.is_main() && role != Port::Role::kRecord) {
        const std::string fault =
            Attempt([&] { onnx::checker::check_value_info(port->proto(), kContext); });
        if (!fault.empty()) add(Kind::kUntyped, " lacks a type or a shape: ", fault);
      }
      ValueShape stored;
      if (value.has_data()) {
        const TensorHeader header = model.HeaderOf(value);
        stored = {header.type, Shape(header.dims.begin(), header.dims.end())};
      }
      const ValueShape& real =
          value.has_data() ? stored : static_cast<const ValueShape&>(shapes[value]);
      if (!Contradiction(port->proto().type(), real).empty()) {
        add(Kind::kDeclared, " is declared ", FormatType(port->proto().type()), " but is ",
            real.ToString());
      }
    }
  }
}

}  // namespace

std::vector<Fault> Check(const Model& model) {
  std::vector<Fault> faults = CheckStructure(model);
  if (const absl::Status known = CheckOpsetIsKnown(model); !known.ok())
    faults.push_back({Kind::kModel, std::string(known.message())});
  CheckDataFiles(model, faults);
  const std::vector<const Graph*> scopes = model.scopes();
  for (const Graph* scope : scopes) CheckTensors(model, *scope, faults);
  const auto shapes = CurrentInference(model);
  faults.insert(faults.end(), shapes->faults.begin(), shapes->faults.end());
  for (const Graph* scope : scopes) CheckDeclarations(model, *scope, *shapes, faults);
  return faults;
}

}  // namespace onnxedit
