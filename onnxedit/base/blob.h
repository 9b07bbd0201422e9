#ifndef ONNXEDIT_BASE_BLOB_H_
#define ONNXEDIT_BASE_BLOB_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "onnxedit/base/input_file.h"

namespace onnxedit {

class OutputFile;

// Immutable bytes in memory, in a file, in both (a mapping), or computed whenever they are read.
// Cheap to copy.
class Blob {
 public:
  Blob() = default;
  explicit Blob(std::string bytes);
  explicit Blob(FileRange range) : size_(range.size), range_(std::move(range)) {}
  // `owner` keeps `bytes` alive.
  Blob(std::string_view bytes, std::shared_ptr<const void> owner)
      : data_(bytes.data()), size_(bytes.size()), owner_(std::move(owner)) {}

  // `compute` fills any range of whole elements, and is thread-safe. It reads `from`.
  using Compute = std::function<absl::Status(uint64_t offset, uint64_t size, char* out)>;
  Blob(uint64_t size, const Blob& from, Compute compute)
      : size_(size),
        recipe_(std::make_shared<const Recipe>(std::move(compute), from.source_file())) {}

  uint64_t size() const { return size_; }
  bool in_memory() const { return data_ != nullptr || (!in_file() && !recipe_); }
  bool in_file() const { return range_.file != nullptr; }
  // Needs in_memory().
  std::string_view view() const { return {data_, size_}; }
  // Needs in_file().
  const FileRange& range() const { return range_; }

  // The file that the bytes are, or are computed from; may be null.
  const std::shared_ptr<const InputFile>& source_file() const {
    return recipe_ ? recipe_->source : range_.file;
  }

  Blob Slice(uint64_t offset, uint64_t size) const;
  // The same bytes in memory, at a multiple of `alignment`. They no longer depend on a file that
  // others can write to, unless a KeepInFiles is in force.
  absl::StatusOr<Blob> Load(size_t alignment = 1) const;
  absl::Status CopyTo(char* out) const;
  absl::Status WriteTo(OutputFile& file) const;

 private:
  struct Recipe {
    Compute compute;
    std::shared_ptr<const InputFile> source;
  };

  const char* data_ = nullptr;
  uint64_t size_ = 0;
  std::shared_ptr<const void> owner_;
  FileRange range_;  // Its offset counts for a recipe too.
  std::shared_ptr<const Recipe> recipe_;
};

// While it lives, what this thread loads stays a range of its file, and is mapped if it is large.
// That lets a tensor of any size pass from one file to another in constant memory. Such a tensor
// changes when its file does, so never hand it to a user.
class KeepInFiles {
 public:
  KeepInFiles();
  KeepInFiles(const KeepInFiles&) = delete;
  KeepInFiles& operator=(const KeepInFiles&) = delete;
  ~KeepInFiles();
};

absl::StatusOr<Blob> OpenBlob(const std::filesystem::path& path);

}  // namespace onnxedit

#endif  // ONNXEDIT_BASE_BLOB_H_
