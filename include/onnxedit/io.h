// Loading and saving.
#ifndef ONNXEDIT_IO_H_
#define ONNXEDIT_IO_H_

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "onnx/onnx_pb.h"
#include "onnxedit/model.h"
#include "onnxedit/progress.h"

namespace onnxedit {

struct LoadOptions {
  // Where external data lies, for a model that does not come from a file. Locations cannot reach
  // outside the folder.
  std::filesystem::path data_folder = {};
  // Loads even if a data file is missing, short or out of bounds. Reading such a tensor fails, as
  // does saving it; Check reports it.
  bool allow_missing_data = false;
};

// Binary ONNX, or ONNX text if the name ends in .onnxtxt. Reads the graph, and leaves large tensors
// in their files. Once a program has written into such a file, whatever needs a tensor from it
// fails with kAborted. Renaming over them or saving over them is safe.
absl::StatusOr<Model> Load(const std::filesystem::path& path, const LoadOptions& options = {});
// Large tensors stay in `bytes`, which the model keeps.
absl::StatusOr<Model> LoadBytes(std::string bytes, const LoadOptions& options = {});
absl::StatusOr<Model> LoadText(std::string_view text, const LoadOptions& options = {});
// Pass std::move(proto), and no weight is copied (unless the proto is on an arena).
absl::StatusOr<Model> FromProto(onnx::ModelProto proto, const LoadOptions& options = {});

// The whole model, with every weight inside. From std::move(model), the weights that FromProto
// took are moved back; the model is then good only to destroy or assign to.
absl::StatusOr<onnx::ModelProto> ToProto(const Model& model);
absl::StatusOr<onnx::ModelProto> ToProto(Model&& model);

// ONNX text that reads back as the same model. Refused if there is none: the syntax has no place
// for sparse tensors, or for doc strings and metadata inside the graph. At most 64 MiB of weights.
absl::StatusOr<std::string> ToText(const Model& model);
// ONNX text to look at, with "..." for the values of tensors of over `most_elements` elements.
std::string Print(const Model& model, int64_t most_elements = 64);

struct SaveOptions {
  enum class Weights : uint8_t {
    // Each stays inside or outside, as it was. Past protobuf's 2 GiB, they go outside.
    kAsLoaded,
    kExternal,  // Those of 1 KiB or more, page-aligned.
    kEmbedded,
  };

  Weights weights = Weights::kAsLoaded;
  // Refers to the input's data files instead of copying them. The output must be in their folder.
  bool share_weights = false;
  // In place, data files normally stay as they are. This rewrites them without their dead bytes.
  bool compact = false;
  // Reports what would be written.
  bool dry_run = false;
  Progress progress = {};
};

struct SaveReport {
  struct File {
    std::filesystem::path path;
    uint64_t bytes = 0;
  };
  std::vector<File> written;
  std::vector<std::filesystem::path> removed;
};

// Writes PATH, and PATH.data if there are external weights; ONNX text if PATH ends in .onnxtxt.
//
// If it fails or is killed, PATH holds the old model or the new one, whole. It never changes a data
// file that the input or another *.onnx in that folder refers to, but takes the first free
// PATH.N.data. It removes those of its own data files that nothing refers to any more. Over a file
// that the model came from, it fails with kAborted if somebody else has changed that file since.
absl::StatusOr<SaveReport> Save(const Model& model, const std::filesystem::path& path,
                                const SaveOptions& options = {});

// Fails if writing something other than a model to `path` would destroy a part of `model`, or a
// data file of a model in that folder.
absl::Status CheckSafeToOverwrite(const Model& model, const std::filesystem::path& path);

}  // namespace onnxedit

#endif  // ONNXEDIT_IO_H_
