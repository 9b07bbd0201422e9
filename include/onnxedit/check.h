#ifndef ONNXEDIT_CHECK_H_
#define ONNXEDIT_CHECK_H_

#include <cstdint>
#include <string>
#include <vector>

#include "onnxedit/graph.h"
#include "onnxedit/model.h"

namespace onnxedit {

struct Fault {
  enum class Kind : uint8_t {
    kModel,      // Versions, imports, metadata and functions.
    kUndefined,  // A name that is read but not defined.
    kDuplicate,  // A name that is defined twice.
    kOrder,      // A read before the definition.
    kCycle,
    kTensor,  // A payload that does not match its type and dims.
    kDataFile,
    kUnknownOp,
    kSchema,    // Inputs, outputs or attributes that the op does not take.
    kShape,     // Types or shapes that the op does not take.
    kUntyped,   // An input or output without a type or rank.
    kDeclared,  // A declared type or shape that is not the real one.
  };

  Kind kind;
  // A sentence that names the place. Safe to print.
  std::string message;
  const Node* node = nullptr;
  const Value* value = nullptr;
  // Worth knowing, but the model is sound.
  bool is_warning = false;
};

// Every fault: what ONNX's full check finds, and also missing or short data files, payloads that
// do not match their dims, and attribute values and operand dims that an op does not take.
std::vector<Fault> Check(const Model& model);

}  // namespace onnxedit

#endif  // ONNXEDIT_CHECK_H_
