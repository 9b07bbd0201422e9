#include "onnxedit/shape/onnx_bridge.h"

#include <algorithm>
#include <list>

#include "onnx/checker.h"
#include "onnx/shape_inference/implementation.h"
#include "onnxedit/shape/polynomial.h"
#include "onnxedit/shape/value_shape.h"

namespace onnxedit {
namespace {

using onnx::TypeProto;

// Inference reads constants only for sizes, axes and the like.
constexpr int64_t kLargestConstantRead = 1 << 16;

class Bridge final : public onnx::InferenceContext, public onnx::GraphInferencer {
 public:
  Bridge(const Model& model, const Node& node, OpContext& op, DimTable& dims,
         OpInference::InferBody infer_body)
      : model_(model),
        node_(node),
        op_(op),
        dims_(dims),
        infer_body_(infer_body),
        input_types_(op.inputs.size()),
        output_types_(op.outputs.size()) {
    for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
      if (op.has_input(slot)) Write(op.input(slot), input_types_[slot]);
    }
  }

  BridgeResult Run(const onnx::OpSchema& schema) {
    try {
      if (schema.has_type_and_shape_inference_function()) {
        schema.GetTypeAndShapeInferenceFunction()(*this);
      } else if (schema.HasFunction()) {
        InferFromBody(schema);
      }
    } catch (const std::exception& error) {
      Fail(error, incomplete_);
      // Shapes may be half made, but the element type comes first and is worth keeping.
      for (TypeProto& type : output_types_) ClearShapes(type);
    }
    try {
      // With no element type, an output would count as one of a type that the op does not make.
      for (TypeProto& type : output_types_) {
        if (type.has_tensor_type() && type.tensor_type().elem_type() == 0) type.Clear();
      }
      schema.CheckInputOutputType(*this);
    } catch (const onnx::checker::ValidationError& error) {
      Fail(error, false);
    } catch (const std::exception& error) {
      Fail(error, incomplete_);
    }
    for (size_t slot = 0; slot < output_types_.size(); ++slot)
      op_.outputs[slot] = Read(output_types_[slot]);
    return result_;
  }

  const onnx::AttributeProto* getAttribute(const std::string& name) const override {
    return op_.attribute(name);
  }
  size_t getNumInputs() const override { return input_types_.size(); }
  size_t getNumOutputs() const override { return output_types_.size(); }
  bool hasInput(size_t slot) const override {
    return slot < getNumInputs() && input_types_[slot].value_case() != TypeProto::VALUE_NOT_SET;
  }
  // Several of ONNX's functions take for granted that the first input has a type.
  const TypeProto* getInputType(size_t slot) const override {
    const TypeProto& type = input_types_.at(slot);
    return hasInput(slot) || (slot == 0 && op_.has_input(slot)) ? &type : nullptr;
  }
  TypeProto* getOutputType(size_t slot) override { return &output_types_.at(slot); }
  const onnx::SparseTensorProto* getInputSparseData(size_t /*slot*/) const override {
    return nullptr;
  }
  const onnx::TensorShapeProto* getSymbolicInput(size_t /*slot*/) const override { return nullptr; }

  const onnx::TensorProto* getInputData(size_t slot) const override {
    // ONNX wants a Range's data to be scalars, though only when it can see them; runtimes do not.
    if (!op_.has_input(slot) || (node_.Is("Range") && !node_.input(slot)->has_data()))
      return nullptr;
    std::optional<Tensor> tensor = op_.input(slot).static_contents();
    if (const Value* value = node_.input(slot);
        !tensor && model_.IsFixed(*value) &&
        ElementCount(model_.HeaderOf(*value).dims) <= kLargestConstantRead) {
      result_.read_constant = true;
      if (absl::StatusOr<Tensor> read = model_.Read(*value); read.ok()) tensor = *std::move(read);
    }
    return tensor ? &data_.emplace_back(tensor->ToProto()) : nullptr;
  }

  onnx::GraphInferencer* getGraphAttributeInferencer(const std::string& attribute) override {
    attribute_ = attribute;
    return this;
  }

  std::vector<const TypeProto*> doInferencing(
      const std::vector<const TypeProto*>& types,
      const std::vector<const onnx::TensorProto*>& /*data*/) override {
    std::vector<ValueShape> inputs;
    inputs.reserve(types.size());
    for (const TypeProto* type : types) inputs.push_back(type ? Read(*type) : ValueShape());
    std::vector<const TypeProto*> outputs;
    for (const ValueShape& output : infer_body_(attribute_, inputs)) {
      Write(output, body_types_.emplace_back());
      outputs.push_back(&body_types_.back());
    }
    return outputs;
  }

 private:
  void Fail(const std::exception& error, bool excused) {
    result_.failed = true;
    if (!excused) op_.Fail(Reword(error));
  }

  void InferFromBody(const onnx::OpSchema& schema) {
    std::vector<onnx::AttributeProto> attributes(op_.node->attribute().begin(),
                                                 op_.node->attribute().end());
    for (const auto& [name, attribute] : schema.attributes()) {
      if (!op_.attribute(name) && attribute.default_value.has_name()) {
        attributes.push_back(attribute.default_value);
      }
    }
    const size_t count = output_types_.size();
    output_types_ = onnx::shape_inference::InferFunctionOutputTypes(*schema.GetFunction(),
                                                                    input_types_, attributes);
    output_types_.resize(count);
  }

  void Write(const ValueShape& shape, TypeProto& type) {
    incomplete_ |= !shape.has_type();
    if (shape.container) type = *shape.container;
    if (shape.element_type == 0) return;
    type.mutable_tensor_type()->set_elem_type(shape.element_type);
    if (!shape.dims) return;
    onnx::TensorShapeProto& dims = *type.mutable_tensor_type()->mutable_shape();
    for (const Dim& dim : *shape.dims) {
      onnx::TensorShapeProto::Dimension& out = *dims.add_dim();
      if (const std::optional<int64_t> number = dim.constant()) {
        out.set_dim_value(*number);
      } else if (dim.is_known()) {
        out.set_dim_param(dims_.try_emplace(Polynomial::TextOf(dim), dim).first->first);
      }
    }
  }

  ValueShape Read(const TypeProto& type) const {
    if (!type.has_tensor_type() || !type.tensor_type().has_shape())
      return ValueShape::FromProto(type);
    ValueShape shape{.element_type = type.tensor_type().elem_type(), .dims = Shape()};
    shape.dims->reserve(type.tensor_type().shape().dim_size());
    for (const auto& dim : type.tensor_type().shape().dim()) {
      const auto named = dim.has_dim_param() ? dims_.find(dim.dim_param()) : dims_.end();
      Dim& out = shape.dims->emplace_back();
      if (dim.has_dim_value()) out = dim.dim_value();
      if (named != dims_.end()) out = named->second;
    }
    return shape;
  }

  const Model& model_;
  const Node& node_;
  OpContext& op_;
  DimTable& dims_;
  OpInference::InferBody infer_body_;
  std::vector<TypeProto> input_types_;
  std::vector<TypeProto> output_types_;
  std::list<TypeProto> body_types_;
  mutable std::list<onnx::TensorProto> data_;
  mutable BridgeResult result_;
  std::string attribute_;
  bool incomplete_ = false;
};

}  // namespace

BridgeResult InferWithOnnx(const Model& model, const Node& node, const onnx::OpSchema& schema,
                           OpContext& op, DimTable& dims, OpInference::InferBody infer_body) {
  return Bridge(model, node, op, dims, infer_body).Run(schema);
}

}  // namespace onnxedit
