// Type and shape inference.
#ifndef ONNXEDIT_SHAPES_H_
#define ONNXEDIT_SHAPES_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "onnx/onnx_pb.h"
#include "onnxedit/dim.h"
#include "onnxedit/graph.h"
#include "onnxedit/model.h"

namespace onnxedit {

using Shape = std::vector<Dim>;

// An element of a small tensor, such as one that holds a shape.
struct Element {
  Dim value;
  // Above 1 only for a float, which is then value / denominator.
  int64_t denominator = 1;
  // Taken from a shape, and so not negative even where `value` does not show that.
  bool is_size = false;

  bool IsNonNegative() const { return is_size || value.IsAtLeast(0); }
  bool operator==(const Element& other) const {
    return value == other.value && denominator == other.denominator;
  }
};

// What inference knows of a value.
struct ValueShape {
  bool has_type() const { return element_type != 0 || container != nullptr; }
  // Its dims, if all are numbers.
  std::optional<Dims> static_dims() const;
  // Its elements, if all are numbers.
  std::optional<Tensor> static_contents() const;
  // "float32[batch,3]", "float32[...]" for an unknown rank, "seq(int64[?])".
  std::string ToString() const;
  // A dim that is a formula of the inputs' symbols gets that formula as its dim_param.
  onnx::TypeProto ToProto() const;
  // Takes each dim_param as a symbol. Other open dims are unknown.
  static ValueShape FromProto(const onnx::TypeProto& type);

  // Of a tensor; 0 if unknown.
  ElementType element_type = 0;
  // Of a tensor of known rank. A size that cannot be told has an opaque symbol of its own.
  std::optional<Shape> dims;
  // Of a small tensor, in row-major order; some may be unknown.
  std::shared_ptr<const std::vector<Element>> contents;
  // Of a sequence, map, optional or sparse tensor.
  std::shared_ptr<const onnx::TypeProto> container;
};

struct InferenceResult;

// The types and shapes of a model's values, as they were when this was made.
class Shapes {
 public:
  explicit Shapes(std::shared_ptr<const InferenceResult> result) : result_(std::move(result)) {}

  // For a value inside a function, what holds at every call.
  const ValueShape& operator[](const Value& value) const;

  // For the library's own use.
  const InferenceResult& result() const { return *result_; }

 private:
  std::shared_ptr<const InferenceResult> result_;
};

// Gives each dim an expression over the inputs' symbols, in one pass that enters subgraphs and
// functions and goes on past faults and unknown ops. It believes declared sizes only for inputs,
// and for the outputs of ops that it does not know. The result is kept until the model changes.
Shapes InferShapes(const Model& model);

// Reads "float32[1,3,N]" or "int64".
absl::StatusOr<onnx::TypeProto> ParseTensorType(std::string_view text);

}  // namespace onnxedit

#endif  // ONNXEDIT_SHAPES_H_
