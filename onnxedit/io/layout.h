// Decides where each tensor of a save goes.
#ifndef ONNXEDIT_IO_LAYOUT_H_
#define ONNXEDIT_IO_LAYOUT_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "onnxedit/io.h"
#include "onnxedit/io/splice.h"

namespace onnxedit {

struct LayoutOptions {
  SaveOptions::Weights weights;
  // If set, external tensors whose location still leads to their file from here stay there.
  std::filesystem::path share_from;
  std::string data_name;
};

struct Layout {
  struct Piece {
    uint64_t offset;
    // A placeholder, where its bytes have to be decoded first.
    onnx::TensorProto encoded;
    Blob blob;
  };

  bool has_data_file() const { return !data.empty(); }
  absl::Status WriteData(const Model& from, OutputFile& file) const;
  // Whether `file` holds just what WriteData would write.
  bool DataEquals(const Model& from, const Blob& file) const;
  // Fails if a file that the save reads or refers to was written to since the load.
  absl::Status CheckSources() const;

  Rope model;
  std::vector<Piece> data;
  uint64_t data_size = 0;
  std::set<std::shared_ptr<const InputFile>> sources;
  std::map<std::filesystem::path, FileId> shared;
};

absl::StatusOr<Layout> LayOut(const Model& model, const LayoutOptions& options);

}  // namespace onnxedit

#endif  // ONNXEDIT_IO_LAYOUT_H_
