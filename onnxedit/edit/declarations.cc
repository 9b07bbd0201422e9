#include "onnxedit/edit/declarations.h"

#include "onnxedit/model/index.h"
#include "onnxedit/shape/value_shape.h"

namespace onnxedit {
namespace {

using Dimension = onnx::TensorShapeProto::Dimension;

class Refresher {
 public:
  Refresher(Rewriter& edit, const InferenceResult& before, const InferenceResult& now,
            const Transaction::RefreshOptions& options)
      : edit_(edit),
        before_(before),
        now_(now),
        all_(options.all),
        same_results_(options.same_results),
        by_onnx_(now.onnx_disagrees ? InferAsOnnxDoes(edit.model()) : nullptr) {
    for (const Value* input : edit.model().graph().inputs()) {
      for (const Dim& dim : now[*input].dims.value_or(Shape())) {
        if (dim.symbol()) input_symbols_.insert(*dim.symbol());
      }
    }
  }

  void Refresh(const Port& port) {
    std::optional<onnx::TypeProto> type = UpToDate(port);
    if (by_onnx_) type = AcceptedByOnnx(port, type.value_or(port.proto().type()));
    if (type && type->SerializeAsString() != port.proto().type().SerializeAsString())
      edit_.index().SetPortType(port, *std::move(type));
  }

 private:
  static bool IsModelOutput(const Port& port) {
    return port.graph().is_main() && port.role() == Port::Role::kOutput;
  }

  // The port's type as it should read now; nothing if there is no reason to look at it.
  std::optional<onnx::TypeProto> UpToDate(const Port& port) const {
    const Value& value = port.listed();
    const Facts& facts = now_[value];
    const onnx::TypeProto& declared = port.proto().type();
    const bool is_bare = declared.value_case() == onnx::TypeProto::VALUE_NOT_SET ||
                         (declared.has_tensor_type() && !declared.tensor_type().has_shape());
    // Only the model's outputs must have a type and a rank.
    const bool fill = is_bare && IsModelOutput(port);
    const bool is_wrong = !Contradiction(declared, facts).empty();
    // The edit pointed the port at another value, so its type describes the old one.
    const bool moved = port.revision() > before_.revision && !same_results_;
    const bool may_be_stale = moved || facts.changed || facts.disturbed || all_;
    if (!is_wrong && !fill && (is_bare || !may_be_stale)) return std::nullopt;
    onnx::TypeProto type = declared;
    if (declared.has_tensor_type() && !facts.container) {
      RefreshTensor(value, *type.mutable_tensor_type(), fill, moved);
    } else if (is_wrong || is_bare) {
      type = facts.ToProto();
    } else if (facts.disturbed) {
      ClearShapes(type);
    }
    return type;
  }

  // ONNX's checker refuses a declared size that is not the one that it infers, as after a pool with
  // ceil_mode, and it infers more from each size that is declared. So in a model where it can go
  // wrong, an inferred size is declared only where ONNX comes to the same.
  onnx::TypeProto AcceptedByOnnx(const Port& port, onnx::TypeProto type) const {
    if (!type.tensor_type().has_shape()) return type;
    const std::optional<Shape>& ours = now_[port.listed()].dims;
    const std::optional<Shape>& theirs = (*by_onnx_)[port.listed()].dims;
    const onnx::TypeProto& declared = port.proto().type();
    auto& dims = *type.mutable_tensor_type()->mutable_shape()->mutable_dim();
    if (theirs && std::ssize(*theirs) != dims.size()) {
      if (IsModelOutput(port)) return declared.tensor_type().has_shape() ? declared : type;
      ClearShapes(type);
      return type;
    }
    const auto& old = declared.tensor_type().shape().dim();
    for (int axis = 0; ours && std::ssize(*ours) == dims.size() && axis < dims.size(); ++axis) {
      if (!dims[axis].has_dim_value() || !(*ours)[axis].is_constant()) continue;
      const int64_t number = dims[axis].dim_value();
      const std::optional<int64_t> inferred = theirs ? (*theirs)[axis].constant() : std::nullopt;
      // Callers may rely on what an output has always declared.
      const bool is_promised =
          IsModelOutput(port) && old.size() == dims.size() && old[axis].dim_value() == number;
      if (inferred ? inferred != number : !is_promised) dims[axis].clear_value();
    }
    return type;
  }

  void RefreshTensor(const Value& value, onnx::TypeProto::Tensor& type, bool fill,
                     bool moved) const {
    const Facts& facts = now_[value];
    if (facts.element_type != 0) type.set_elem_type(facts.element_type);
    if (!facts.dims) {
      // The calls of a function may differ in rank.
      if (facts.disturbed) type.clear_shape();
      return;
    }
    if (!type.has_shape() && !fill) return;
    auto& dims = *type.mutable_shape()->mutable_dim();
    const bool new_rank = dims.size() != std::ssize(*facts.dims);
    if (new_rank) dims.Clear();
    while (dims.size() < std::ssize(*facts.dims)) dims.Add();
    const std::optional<Shape>& old = before_[value].dims;
    for (int axis = 0; axis < dims.size(); ++axis) {
      const Dim& real = (*facts.dims)[axis];
      const bool same =
          !new_rank && !moved && old && old->size() == facts.dims->size() && (*old)[axis] == real;
      RefreshDim(dims[axis], real, same, facts.disturbed || moved);
    }
  }

  // `same` says that inference gave this size before the edit too. The file's own spelling of it
  // is then kept.
  void RefreshDim(Dimension& dim, const Dim& real, bool same, bool disturbed) const {
    if (const std::optional<int64_t> number = real.constant()) {
      if (!same || all_ || dim.has_dim_value()) dim.set_dim_value(*number);
    } else if (real.is_opaque()) {
      // Inference cannot tell this size. A name for it stays, but a number only if the edit cannot
      // have changed it.
      const bool stale = disturbed && (!same || !real.is_known()) && dim.dim_value() >= 0;
      if (stale && dim.has_dim_value()) dim.clear_value();
    } else if (!same || (all_ && !dim.has_dim_param())) {
      if (real.origin() == Dim::Origin::kNamed) {
        dim.set_dim_param(real.ToString());
      } else if (dim.has_dim_value() ? dim.dim_value() >= 0
                                     : input_symbols_.contains(dim.dim_param()) && !same) {
        dim.clear_value();
      }
    }
  }

  Rewriter& edit_;
  const InferenceResult& before_;
  const InferenceResult& now_;
  bool all_;
  bool same_results_;
  std::shared_ptr<const InferenceResult> by_onnx_;  // Null if ONNX agrees at every node.
  absl::flat_hash_set<std::string> input_symbols_;
};

}  // namespace

void RefreshDeclarations(Rewriter& edit, const InferenceResult& before, const InferenceResult& now,
                         const Transaction::RefreshOptions& options) {
  Refresher refresher(edit, before, now, options);
  for (const Graph* scope : edit.model().scopes()) {
    for (const Port::Role role : {Port::Role::kInput, Port::Role::kOutput, Port::Role::kRecord}) {
      if (scope->function() && role != Port::Role::kRecord) continue;
      for (const Port* port : scope->ports(role)) {
        const Value& value = port->listed();
        if (!value.is_defined()) {
          if (role == Port::Role::kRecord && before[value].inferred) edit.index().RemovePort(*port);
        } else if (!scope->is_main() || role != Port::Role::kInput || edit.model().IsFixed(value)) {
          refresher.Refresh(*port);
        }
      }
    }
  }
}

}  // namespace onnxedit
