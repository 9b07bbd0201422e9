#include "onnxedit/edit/convert/ir_version.h"

#include <algorithm>
#include <array>

#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/constants.h"
#include "onnxedit/convert.h"
#include "onnxedit/model/index.h"
#include "onnxedit/select.h"
#include "onnxedit/shapes.h"

namespace onnxedit {
namespace {

using Proto = onnx::TensorProto;

// What each version brought, from the Version enum in onnx.proto.
struct Need {
  void Raise(int64_t needed, std::string_view reason) {
    if (needed > version) *this = {needed, std::string(reason)};
  }
  void RaiseFor(ElementType type) {
    constexpr auto kFirstTypes =
        std::to_array<std::pair<ElementType, int64_t>>({{Proto::BFLOAT16, 4},
                                                        {Proto::FLOAT8E4M3FN, 9},
                                                        {Proto::UINT4, 10},
                                                        {Proto::FLOAT4E2M1, 11},
                                                        {kElementTypeOf<Float8E8M0>, 12},
                                                        {kElementTypeOf<UInt2x4>, 13}});
    for (const auto& [first, needed] : kFirstTypes) {
      if (type >= first && needed > version) Raise(needed, ElementTypeName(type) + " values");
    }
  }

  int64_t version = 3;
  std::string what = "opset imports";
};

void AddScope(const Model& model, const Shapes& shapes, const Graph& scope, Need& need) {
  if (const onnx::FunctionProto* function = scope.function()) {
    need.Raise(8, "functions");
    if (function->attribute_proto_size() > 0) need.Raise(9, "default attributes of a function");
    if (!function->overload().empty() || function->value_info_size() > 0)
      need.Raise(10, "function overloads or value_info");
  } else {
    if (scope.proto()->quantization_annotation_size() > 0)
      need.Raise(5, "quantization annotations");
    if (!scope.is_main() && !scope.initializers().empty() && model.structure().ir_version() >= 4)
      need.Raise(4, "initializers in a subgraph");
  }
  for (const Value* value : ValuesOf(scope)) {
    need.RaiseFor(shapes[*value].element_type);
    if (value->sparse_initializer()) need.Raise(6, "sparse initializers");
    if (const auto& container = shapes[*value].container;
        container && (container->has_optional_type() || container->has_sparse_tensor_type())) {
      need.Raise(8, "optional or sparse values");
    }
  }
  for (const Node* node : scope.nodes()) {
    if (node->proto().device_configurations_size() > 0) need.Raise(11, "device configurations");
  }
}

Need NeedOf(const Model& model) {
  const Shapes shapes = InferShapes(model);
  Need need;
  if (model.structure().training_info_size() > 0) need.Raise(7, "training info");
  if (model.structure().configuration_size() > 0) need.Raise(11, "device configurations");
  for (const Graph* scope : model.scopes()) AddScope(model, shapes, *scope, need);
  return need;
}

}  // namespace

int64_t LowestIrVersion(const Model& model) { return NeedOf(model).version; }

int64_t IrVersionFor(int64_t opset) {
  // The first opset of IR version 4, 5, ...
  constexpr std::array<int64_t, 10> kFirstOpsets = {9, 10, 11, 12, 15, 19, 21, 23, 24, 25};
  return 3 + (std::ranges::upper_bound(kFirstOpsets, opset) - kFirstOpsets.begin());
}

void SetIrVersion(Transaction& edit, int64_t version) {
  const Model& model = edit.model();
  const int64_t old = model.structure().ir_version();
  if (old == version) return;
  for (const Graph* scope : model.scopes()) {
    for (const Port* port : scope->ports(Port::Role::kInput)) {
      if (version >= 4 && model.IsFixed(port->listed())) edit.index().RemovePort(*port);
    }
  }
  for (const Value* constant :
       version < 4 ? model.graph().initializers() : std::vector<const Value*>()) {
    if (constant->is_input()) continue;
    onnx::ValueInfoProto input;
    input.set_name(constant->name());
    const TensorHeader header = model.HeaderOf(*constant);
    *input.mutable_type() = MakeTensorType(header.type, header.dims);
    edit.index().AddPort(model.graph(), Port::Role::kInput, std::move(input));
  }
  edit.EditHeader([&](onnx::ModelProto& header) {
    header.set_ir_version(version);
    if (header.opset_import().empty()) header.add_opset_import()->set_version(1);
  });
  edit.Report({"model", "IR version", absl::StrCat(old), absl::StrCat(version)});
}

absl::StatusOr<EditReport> ConvertIrVersion(Model& model, int64_t version) {
  if (version > onnx::IR_VERSION)
    return Invalid("IR version ", version, " is newer than the ", onnx::IR_VERSION,
                   " that this build knows");
  Transaction edit(model);
  const Need need = NeedOf(model);
  if (version < need.version)
    return Refused("the model holds ", need.what, ", which need IR version ", need.version,
                   " or later");
  if (version < IrVersionFor(model.opset())) {
    edit.Note(absl::StrCat("opset ", model.opset(), " came with IR version ",
                           IrVersionFor(model.opset()), "; an older runtime may need --opset too"));
  }
  SetIrVersion(edit, version);
  return edit.Commit();
}

}  // namespace onnxedit
