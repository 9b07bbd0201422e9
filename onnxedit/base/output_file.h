#ifndef ONNXEDIT_BASE_OUTPUT_FILE_H_
#define ONNXEDIT_BASE_OUTPUT_FILE_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "onnxedit/base/blob.h"
#include "onnxedit/base/input_file.h"
#include "onnxedit/progress.h"

namespace onnxedit {

// A file being written, which appears under its name whole or not at all. Where the file system
// allows, it has no name until then, so that even a killed process leaves nothing behind.
class OutputFile {
 public:
  struct Options {
    uint64_t size = 0;            // Reserved up front: faster, and a full disk fails at once.
    uint32_t permissions = 0666;  // Less the umask.
    Progress progress;
  };

  // `target` decides the folder, and is the name in errors.
  static absl::StatusOr<std::unique_ptr<OutputFile>> Create(const std::filesystem::path& target,
                                                            Options options);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  uint64_t size() const { return flushed_ + buffered_; }

  absl::Status Write(std::string_view bytes);
  absl::Status Write(const FileRange& range);
  absl::Status PadTo(uint64_t offset);
  absl::Status Flush();
  // Flushes, and waits until the bytes are on the disk.
  absl::Status Sync();
  // Takes the owner and mode of the file that it is about to replace, if there is one.
  void TakeOverAccess(const std::filesystem::path& path);
  // Gives the file its name, in the folder of `target`, replacing a file or link of that name.
  // To replace one, it has another name for a moment: `staging`, or else a random one.
  absl::Status Publish(const std::filesystem::path& path,
                       const std::filesystem::path& staging = {});

 private:
  OutputFile() = default;
  uint64_t Clone(const FileRange& range);

  std::filesystem::path target_;
  std::filesystem::path temporary_;  // Empty while the file has no name.
  Options options_;
  Descriptor descriptor_;
  std::string buffer_;
  size_t buffered_ = 0;
  uint64_t flushed_ = 0;
  bool can_clone_ = true;
};

// Writes a whole file through an OutputFile.
absl::Status WriteFile(const std::filesystem::path& path, std::initializer_list<Blob> parts);

}  // namespace onnxedit

#endif  // ONNXEDIT_BASE_OUTPUT_FILE_H_
