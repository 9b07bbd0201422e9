#ifndef ONNXEDIT_EDIT_CONVERT_REPLACEMENT_H_
#define ONNXEDIT_EDIT_CONVERT_REPLACEMENT_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "onnxedit/rewriter.h"

namespace onnxedit {

// The nodes that take one node's place, written in ONNX text:
//
//   Replacement parts(edit, node, opset);
//   parts.Add("m = ReduceMean<axes = [1]>(x0)  y0 = Sub(x0, m)");
//   return parts.Splice();
//
// x0, x1, ... are the node's inputs, and y0, y1, ... its outputs. A name may be defined again.
// Parameters are written as attributes, and become inputs where the opset has them so.
class Replacement {
 public:
  Replacement(Rewriter& edit, const Node& node, int64_t opset);

  void Alias(const std::string& name, const std::string& other);
  void Constant(const std::string& name, const absl::StatusOr<Tensor>& tensor);
  void Scalar(const std::string& name, ElementType type, Number value);
  template <typename... Parts>
  void Add(const Parts&... text) {
    AddText(absl::StrCat(text...));
  }
  void AddNode(onnx::NodeProto node);

  // Also returns the first error of the calls above.
  absl::Status Splice();

 private:
  void AddText(const std::string& text);

  Rewriter& edit_;
  const Node& node_;
  const int64_t opset_;
  absl::flat_hash_map<std::string, std::string> names_;  // From the text's to the graph's.
  std::vector<onnx::NodeProto> nodes_;
  std::vector<const Value*> maybe_unused_;
  absl::Status status_;
};

}  // namespace onnxedit

#endif  // ONNXEDIT_EDIT_CONVERT_REPLACEMENT_H_
