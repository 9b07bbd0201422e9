// What the side panel and the search box show.
#ifndef ONNXEDIT_EDITOR_DETAILS_H_
#define ONNXEDIT_EDITOR_DETAILS_H_

#include <span>
#include <string>
#include <string_view>

#include "onnxedit/commands/command.h"
#include "onnxedit/picture/outline.h"
#include "onnxedit/shapes.h"

namespace onnxedit {

// page/src/types.ts has the forms of these.
class Details {
 public:
  Details(const Model& model, const Outline& outline)
      : model_(model), outline_(outline), shapes_(InferShapes(model)) {}

  // Of the model for no ids, of a node or a value for its own, and else of the nodes in them all.
  absl::StatusOr<Json> Of(std::span<const std::string> ids) const;
  // By part of a name or op, or by a glob. The best matches come first.
  Json Search(std::string_view query) const;

 private:
  using Nodes = std::vector<const Node*>;

  Json OfModel() const;
  Json OfNode(const Node& node) const;
  Json OfValue(const Value& value) const;
  Json OfParts(std::span<const Part* const> parts) const;
  Json Link(const Node& node) const;
  Json Link(const Value& value) const;

  const Model& model_;
  const Outline& outline_;
  Shapes shapes_;
};

// The standard ops of the model's opset.
Json ListOps(const Model& model);

}  // namespace onnxedit

#endif  // ONNXEDIT_EDITOR_DETAILS_H_
