#ifndef ONNXEDIT_BASE_INPUT_FILE_H_
#define ONNXEDIT_BASE_INPUT_FILE_H_

#include <compare>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace onnxedit {

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  int get() const { return fd_; }
  bool valid() const { return fd_ >= 0; }

 private:
  int fd_;
};

// What makes two paths the same file.
struct FileId {
  uint64_t device = 0;
  uint64_t inode = 0;

  // Follows links. Nothing if there is no such file.
  static std::optional<FileId> Of(const std::filesystem::path& path);
  auto operator<=>(const FileId&) const = default;
};

// One state of a file. Writing into it, or renaming another file over it, gives a new one.
struct FileVersion {
  FileId id;
  uint64_t size = 0;
  int64_t modified = 0;  // In nanoseconds.

  // Follows links. Nothing if there is no such file.
  static std::optional<FileVersion> Of(const std::filesystem::path& path);
  bool operator==(const FileVersion&) const = default;
};

// `cannot VERB "PATH": REASON`, from errno.
absl::Status FileError(std::string_view verb, const std::filesystem::path& path);

// The folder that holds `path`; "." for a bare name.
std::filesystem::path FolderOf(const std::filesystem::path& path);

// While it lives, `rule` says which file a path stands for, or refuses it, whenever this thread
// opens one for reading.
class PathRule {
 public:
  using Rule = std::function<absl::StatusOr<std::filesystem::path>(const std::filesystem::path&)>;
  explicit PathRule(Rule rule);
  PathRule(const PathRule&) = delete;
  PathRule& operator=(const PathRule&) = delete;
  ~PathRule();

 private:
  Rule outer_;
};

// A regular file as it was when opened: once it has been written to, reads fail. Thread-safe.
//
// It holds its descriptor, so it keeps reading the same bytes after the path is renamed over.
// Once a quarter of the process's descriptors are held (a data file per tensor), further files
// are opened anew for each read.
class InputFile {
 public:
  static absl::StatusOr<std::shared_ptr<const InputFile>> Open(const std::filesystem::path& given);
  // A nameless file in the temporary folder, holding what Append gives it.
  static absl::StatusOr<std::shared_ptr<InputFile>> CreateScratch();

  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  const std::filesystem::path& path() const { return path_; }
  uint64_t size() const { return version_.size; }
  FileId id() const { return version_.id; }
  const FileVersion& version() const { return version_; }
  // No program can write over what a scratch file holds, since it has no name.
  bool is_scratch() const { return is_scratch_; }
  uint32_t permissions() const { return permissions_; }
  // Mostly holes, which a copy should not fill.
  bool is_sparse() const { return is_sparse_; }

  absl::Status Read(uint64_t offset, uint64_t size, char* out) const;
  // Maps the range read-only, for as long as the pointer lives. Unlike Read, a mapping shows what
  // is written to the file later, and raises SIGBUS where the file has been truncated.
  absl::StatusOr<std::shared_ptr<const char>> Map(uint64_t offset, uint64_t size) const;
  absl::StatusOr<std::shared_ptr<const Descriptor>> Acquire() const;
  // Fails if the file was written to since it was opened.
  absl::Status CheckUnchanged() const;

  // Scratch files only, from one thread. Returns the page-aligned offset at which `bytes` now lie.
  absl::StatusOr<uint64_t> Append(std::string_view bytes);

 private:
  InputFile() = default;
  absl::Status Changed() const;

  std::filesystem::path path_;
  std::shared_ptr<const Descriptor> held_;
  FileVersion version_;
  uint32_t permissions_ = 0;
  bool is_sparse_ = false;
  bool is_scratch_ = false;
};

struct FileRange {
  std::shared_ptr<const InputFile> file;
  uint64_t offset = 0;
  uint64_t size = 0;
};

// For scripts and labels; at most 256 MiB.
absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path);

// Writes all of `bytes`; false, with errno set, if that fails.
bool WriteAt(const Descriptor& file, uint64_t offset, std::string_view bytes);

inline constexpr uint64_t kPageSize = 4096;
inline uint64_t RoundUp(uint64_t size, uint64_t unit) { return (size + unit - 1) / unit * unit; }

}  // namespace onnxedit

#endif  // ONNXEDIT_BASE_INPUT_FILE_H_
