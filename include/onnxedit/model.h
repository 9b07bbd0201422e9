#ifndef ONNXEDIT_MODEL_H_
#define ONNXEDIT_MODEL_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"
#include "onnxedit/graph.h"
#include "onnxedit/tensor.h"

namespace onnxedit {

struct ModelState;
struct Source;
class WeightStore;

// An external data file that a model was loaded with.
struct DataFile {
  enum class Link : uint8_t {
    kNone,
    kLink,       // A symbolic link, or a file with a second hard link. ONNX's loader refuses both.
    kCacheLink,  // The Hugging Face cache: model and data are links into one folder.
  };

  std::string location;
  uint64_t bytes = 0;
  int64_t tensors = 0;
  Link link = Link::kNone;
  // Why it cannot be read, with LoadOptions::allow_missing_data.
  absl::Status fault;
};

// The type and dims of a constant, known without reading it.
struct TensorHeader {
  ElementType type = 0;
  Dims dims;
};

// An onnx::ModelProto with an index of its names, and with its large weights left where they lie.
// io.h loads and saves one. Const use is thread-safe.
class Model {
 public:
  Model(Model&&) noexcept;
  Model& operator=(Model&&) noexcept;
  ~Model();

  // Copies the graph and shares the weights.
  Model Clone() const;

  // The proto with placeholders for its large tensors: good to read, not to serialise (ToProto
  // gives that). Inside a transaction its lists of nodes and values are not settled yet.
  const onnx::ModelProto& structure() const;
  // Empty unless it was loaded from a file.
  const std::filesystem::path& path() const;
  std::span<const DataFile> data_files() const;
  // Differs after every change.
  uint64_t revision() const;
  // Differs once earlier handles have become invalid.
  uint64_t generation() const;

  const Graph& graph() const;
  std::vector<const Graph*> functions() const;
  // The main graph and each function, each followed by its subgraphs.
  std::vector<const Graph*> scopes() const;
  // Of all scopes, in that order.
  std::vector<const Node*> nodes() const;
  // The main graph's inputs that have no initializer, and so must be fed.
  std::vector<const Value*> required_inputs() const;
  // The main graph's inputs or outputs as a caller sees them: before IR 4 the weights are listed
  // as inputs too.
  std::vector<const Port*> interface(Port::Role role) const;
  const Graph* FunctionCalledBy(const Node& node) const;
  // Those that the main graph calls, directly or through others.
  std::vector<const Graph*> CalledFunctions() const;

  // The version of `domain` that applies in `scope`. "" and "ai.onnx" are the same domain.
  std::optional<int64_t> opset(const Graph& scope, std::string_view domain = "") const;
  int64_t opset() const { return opset(graph()).value_or(0); }

  // Whether the value has data that no caller can override. From IR 4 on, an initializer that is
  // also an input is only a default.
  bool IsFixed(const Value& value) const;
  // For a value with has_data().
  TensorHeader HeaderOf(const Value& constant) const;
  // Large tensors are mapped, not read. Sparse ones come back dense.
  absl::StatusOr<Tensor> Read(const Value& constant) const;
  // Any tensor of structure(), placeholder or not.
  absl::StatusOr<Tensor> Read(const onnx::TensorProto& tensor) const;
  // Passes the elements on as flat pieces of at most `piece_size`, in constant memory, until
  // `visit` returns false. For packed types, `start` is a multiple of 4.
  absl::Status ReadInPieces(const Value& constant, int64_t piece_size,
                            absl::FunctionRef<bool(const Tensor&)> visit, int64_t start = 0) const;

  // The escape hatch: changes the proto directly, unchecked, and indexes it anew. Placeholders may
  // be moved, copied or replaced, but not edited. All handles become invalid. Not inside a
  // transaction.
  absl::Status EditProto(absl::FunctionRef<void(onnx::ModelProto&)> edit);

  // For the library's own use.
  Model(onnx::ModelProto structure, WeightStore weights, Source source);
  ModelState& state() const { return *state_; }

 private:
  std::unique_ptr<ModelState> state_;
};

// The TensorProto of an initializer, or of a Constant node's `value`; else null.
const onnx::TensorProto* StoredTensor(const Value& value);

}  // namespace onnxedit

#endif  // ONNXEDIT_MODEL_H_
