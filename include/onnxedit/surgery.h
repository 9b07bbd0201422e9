// Changing a graph's nodes and names. Values and nodes may be of any scope; `scope` picks among
// values of the same name. Each edit drops the nodes, constants and inputs that it leaves unused,
// and no others.
#ifndef ONNXEDIT_SURGERY_H_
#define ONNXEDIT_SURGERY_H_

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "onnxedit/constants.h"
#include "onnxedit/model.h"
#include "onnxedit/select.h"
#include "onnxedit/transaction.h"

namespace onnxedit {

using NamePairs = std::vector<std::pair<std::string, std::string>>;

using AttributeValues = std::vector<std::pair<std::string, TensorValue>>;

// From old names to new ones, all at once, so that two may swap. {"past.*", "cache.*"} renames
// all values of the main graph that match.
absl::StatusOr<EditReport> RenameValues(Model& model, const NamePairs& names,
                                        std::string_view scope = "");
absl::StatusOr<EditReport> RenameNodes(Model& model, const NamePairs& names,
                                       std::string_view scope = "");
absl::StatusOr<EditReport> RenameSymbols(Model& model, const NamePairs& names);

// Values are text, read by the type in the op's schema: `1`, `0.5`, `[1,1]`, `nearest`, and a
// type's name for `to` and `dtype`. For an unknown op, by the attribute's present type or by their
// looks. A Tensor keeps its element type where the attribute is a tensor.
absl::StatusOr<EditReport> SetAttributes(Model& model, const NodeFilter& filter,
                                         const AttributeValues& values,
                                         const std::vector<std::string>& remove = {});

// Gives inputs or outputs another element type, through a Cast.
absl::StatusOr<EditReport> SetTypes(Model& model,
                                    const std::vector<std::pair<std::string, ElementType>>& types);

absl::StatusOr<EditReport> SetMetadata(Model& model, const NamePairs& entries,
                                       const std::vector<std::string>& remove = {});

// Joins each node's first input to its readers, passing over constants such as a bias.
absl::StatusOr<EditReport> RemoveNodes(Model& model, const NodeFilter& filter);
// Removes the nodes with all that depends on them. If no output is left, what they read becomes the
// outputs.
absl::StatusOr<EditReport> RemoveDownstream(Model& model, const NodeFilter& filter);

// An op to apply to a value, which is its first input.
struct OpSpec {
  struct Input {
    // The name of a value, or "" to omit an optional input.
    std::string name = {};
    // Or else a new constant, in the type that the op takes there.
    std::optional<TensorValue> constant = {};
  };

  std::string op;
  AttributeValues attributes = {};
  std::vector<Input> inputs = {};
  // Given, even as "", it admits an op that ONNX does not know. "DOMAIN:VERSION" sets the version
  // of a new import, which is otherwise 1.
  std::optional<std::string> domain = {};
};

// Puts a node between a value and its readers. A graph output keeps its name.
absl::StatusOr<EditReport> InsertNode(Model& model, std::string_view after, const OpSpec& op,
                                      std::string_view scope = "");
absl::StatusOr<EditReport> ReplaceNodes(Model& model, const NodeFilter& filter, const OpSpec& op);

// In ONNX text: "y = Add(a, b)". `domain` is as in OpSpec.
absl::StatusOr<EditReport> AddNode(Model& model, std::string_view text, std::string_view scope = "",
                                   const std::optional<std::string>& domain = {});
// `type` is as in "float32[1,3,N]".
absl::StatusOr<EditReport> AddInput(Model& model, std::string_view name, std::string_view type);

// Fails while one is still read.
absl::StatusOr<EditReport> RemoveInputs(Model& model, const std::vector<std::string>& patterns);

// Each slot, counted from 0, reads the value of that name; "" omits an optional input. Of what
// it leaves unused it drops only constants, so that nodes can be reordered a slot at a time.
absl::StatusOr<EditReport> SetInputs(Model& model, const NodeFilter& filter,
                                     const std::vector<std::pair<int, std::string>>& inputs);

// Readers of each old value read the new one: all but the node that makes the new one, and a graph
// output too; or only `readers`.
absl::StatusOr<EditReport> Rewire(Model& model, const NamePairs& values,
                                  const NodeFilter& readers = {}, std::string_view scope = "");

}  // namespace onnxedit

#endif  // ONNXEDIT_SURGERY_H_
