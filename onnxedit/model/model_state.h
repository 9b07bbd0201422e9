#ifndef ONNXEDIT_MODEL_MODEL_STATE_H_
#define ONNXEDIT_MODEL_MODEL_STATE_H_

#include <filesystem>
#include <memory>
#include <mutex>
#include <vector>

#include "onnxedit/base/input_file.h"
#include "onnxedit/model.h"
#include "onnxedit/model/index.h"
#include "onnxedit/model/weight_store.h"

namespace onnxedit {

struct InferenceResult;
struct InferenceOptions;
class Transaction;

// A model file that was loaded. Clones of the model share it.
struct Origin {
  std::filesystem::path path;  // Absolute.
  // The version that was loaded, and those saved over it since. Any other is somebody else's work.
  std::vector<FileVersion> known_versions;
  std::mutex mutex;
};

// Where a model came from.
struct Source {
  std::filesystem::path path;    // Absolute; empty unless it came from a file.
  std::filesystem::path folder;  // What data files' locations are relative to.
  std::shared_ptr<const InputFile> file;
  std::vector<DataFile> data_files;
  std::vector<FileId> data_file_ids;
  std::vector<std::shared_ptr<Origin>> origins;  // Its own file, and those merged into it.
};

// All that a Model holds.
struct ModelState {
  Journal journal;
  std::unique_ptr<Index> index;
  WeightStore weights;
  Source source;
  uint64_t generation = 0;
  // Set while a transaction is open: how to infer the model as edited so far.
  InferenceOptions* inference = nullptr;
  Transaction* transaction = nullptr;  // The innermost.

  // The last inference, and the revision for which it holds.
  std::mutex shapes_mutex;
  std::shared_ptr<const InferenceResult> shapes;
  uint64_t shapes_revision = 0;
};

}  // namespace onnxedit

#endif  // ONNXEDIT_MODEL_MODEL_STATE_H_
