#include "onnxedit/base/output_file.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <random>
#include <utility>

#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"

namespace onnxedit {
namespace {

// Copying through a buffer that fits the CPU's cache, into preallocated space, measured faster
// than copy_file_range and than writing from a mapping, whatever the alignment.
constexpr size_t kBufferSize = size_t{256} << 10;

std::filesystem::path TemporaryNameBeside(const std::filesystem::path& path) {
  std::random_device random;
  return FolderOf(path) / absl::StrCat(".onnxedit-", absl::Hex(random()), absl::Hex(random()));
}

// How much of the range, from `offset` on, is a hole in its file.
uint64_t HoleAt(const FileRange& range, uint64_t offset) {
  if (!range.file->is_sparse()) return 0;
  const auto source = range.file->Acquire();
  if (!source.ok()) return 0;
  const auto start = static_cast<off_t>(range.offset + offset);
  const off_t data = lseek((*source)->get(), start, SEEK_DATA);
  if (data < 0) return errno == ENXIO ? range.size - offset : 0;
  return std::min<uint64_t>(data - start, range.size - offset);
}

// False, with errno, if there is no room. A file system that cannot preallocate is no failure.
bool Reserve(const Descriptor& file, uint64_t size) {
  // fallocate would fill the disk, for other programs too, before it failed.
  if (struct statvfs disk{}; fstatvfs(file.get(), &disk) == 0 && disk.f_blocks > 0 &&
                             size > disk.f_bfree * disk.f_frsize) {
    errno = ENOSPC;
    return false;
  }
  return fallocate(file.get(), FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(size)) == 0 ||
         (errno != ENOSPC && errno != EDQUOT && errno != EFBIG);
}

}  // namespace

absl::StatusOr<std::unique_ptr<OutputFile>> OutputFile::Create(const std::filesystem::path& target,
                                                               Options options) {
  struct stat old{};
  const bool replaces = stat(target.c_str(), &old) == 0;
  if (!target.has_filename() || (replaces && !S_ISREG(old.st_mode))) {
    return Invalid("cannot write ", Quote(target.native()),
                   ": it is a folder, pipe or device; name a file");
  }
  std::unique_ptr<OutputFile> file(new OutputFile);
  const mode_t mode = options.permissions;
  file->descriptor_ =
      Descriptor(open(FolderOf(target).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
  // Network and FAT file systems have no nameless files, and naming one takes /proc.
  if (!file->descriptor_.valid() || access("/proc/self/fd", F_OK) != 0) {
    const std::filesystem::path name = TemporaryNameBeside(target);
    file->descriptor_ =
        Descriptor(open(name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
    if (!file->descriptor_.valid()) return FileError("write", target);
    file->temporary_ = name;
  }
  if (options.size > kBufferSize && !Reserve(file->descriptor_, options.size))
    return FileError("write", target);
  file->target_ = target;
  file->options_ = std::move(options);
  file->buffer_.resize(kBufferSize);
  return file;
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

absl::Status OutputFile::Write(std::string_view bytes) {
  while (!bytes.empty()) {
    const size_t taken = bytes.copy(&buffer_[buffered_], kBufferSize - buffered_);
    buffered_ += taken;
    bytes.remove_prefix(taken);
    if (buffered_ == kBufferSize) ABSL_RETURN_IF_ERROR(Flush());
  }
  return absl::OkStatus();
}

// Shares whole blocks with the source where the file system can (XFS, Btrfs). Returns how many
// bytes that covered.
uint64_t OutputFile::Clone(const FileRange& range) {
  if (!can_clone_ || range.size < kBufferSize || range.offset % kPageSize != 0 ||
      size() % kPageSize != 0) {
    return 0;
  }
  const auto source = range.file->Acquire();
  if (!source.ok()) return 0;
  file_clone_range request{.src_fd = (*source)->get(),
                           .src_offset = range.offset,
                           .src_length = range.size / kPageSize * kPageSize,
                           .dest_offset = size()};
  can_clone_ = ioctl(descriptor_.get(), FICLONERANGE, &request) == 0;
  return can_clone_ ? request.src_length : 0;
}

absl::Status OutputFile::Write(const FileRange& range) {
  uint64_t done = Clone(range);
  if (done > 0) {
    ABSL_RETURN_IF_ERROR(Flush());
    flushed_ += done;
  }
  while (done < range.size) {
    if (const uint64_t hole = HoleAt(range, done); hole >= kBufferSize) {
      ABSL_RETURN_IF_ERROR(Flush());
      flushed_ += hole;
      done += hole;
      if (ftruncate(descriptor_.get(), static_cast<off_t>(flushed_)) != 0)
        return FileError("write", target_);
      continue;
    }
    const uint64_t taken = std::min<uint64_t>(range.size - done, kBufferSize - buffered_);
    ABSL_RETURN_IF_ERROR(range.file->Read(range.offset + done, taken, &buffer_[buffered_]));
    buffered_ += taken;
    done += taken;
    if (buffered_ == kBufferSize) ABSL_RETURN_IF_ERROR(Flush());
  }
  return absl::OkStatus();
}

absl::Status OutputFile::PadTo(uint64_t offset) {
  return Write(std::string(offset - size(), '\0'));
}

absl::Status OutputFile::Flush() {
  if (!WriteAt(descriptor_, flushed_, {buffer_.data(), buffered_})) {
    return FileError("write", target_);
  }
  flushed_ += std::exchange(buffered_, 0);
  return GoOn(options_.progress, flushed_, options_.size);
}

absl::Status OutputFile::Sync() {
  ABSL_RETURN_IF_ERROR(Flush());
  return fsync(descriptor_.get()) == 0 ? absl::OkStatus() : FileError("write", target_);
}

void OutputFile::TakeOverAccess(const std::filesystem::path& path) {
  struct stat old{};
  if (lstat(path.c_str(), &old) != 0 || !S_ISREG(old.st_mode)) return;
  // Best effort: only root may give a file away, and FAT has no modes.
  std::ignore = fchown(descriptor_.get(), old.st_uid, old.st_gid);
  std::ignore = fchmod(descriptor_.get(), old.st_mode & 0777);
}

absl::Status OutputFile::Publish(const std::filesystem::path& path,
                                 const std::filesystem::path& staging) {
  if (buffered_ > 0) ABSL_RETURN_IF_ERROR(Flush());
  // A network file system reports failed writes only when a descriptor is closed.
  if (close(dup(descriptor_.get())) != 0) return FileError("write", path);
  if (temporary_.empty()) {
    const std::string self = absl::StrCat("/proc/self/fd/", descriptor_.get());
    const auto link_as = [&](const std::filesystem::path& name) {
      return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
    };
    if (link_as(path)) return absl::OkStatus();
    const std::filesystem::path name = staging.empty() ? TemporaryNameBeside(path) : staging;
    if (!link_as(name)) return FileError("write", path);
    temporary_ = name;
  }
  if (rename(temporary_.c_str(), path.c_str()) != 0) return FileError("write", path);
  temporary_.clear();
  return absl::OkStatus();
}

absl::Status WriteFile(const std::filesystem::path& path, std::initializer_list<Blob> parts) {
  OutputFile::Options options;
  for (const Blob& part : parts) options.size += part.size();
  ABSL_ASSIGN_OR_RETURN(const auto file, OutputFile::Create(path, options));
  for (const Blob& part : parts) {
    ABSL_RETURN_IF_ERROR(part.WriteTo(*file));
    if (part.in_file()) ABSL_RETURN_IF_ERROR(part.range().file->CheckUnchanged());
  }
  file->TakeOverAccess(path);
  return file->Publish(path);
}

}  // namespace onnxedit
