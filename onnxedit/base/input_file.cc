#include "onnxedit/base/input_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <ctime>
#include <system_error>
#include <thread>

#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"

namespace onnxedit {
namespace {

std::atomic<int64_t> held_descriptors = 0;
thread_local PathRule::Rule path_rule;

FileId IdOf(const struct stat& info) { return {info.st_dev, info.st_ino}; }

int64_t Nanoseconds(const timespec& time) {
  // Unsigned, so that a date centuries away wraps round.
  return static_cast<int64_t>((time.tv_sec * uint64_t{1'000'000'000}) + time.tv_nsec);
}

FileVersion VersionOf(const struct stat& info) {
  return {IdOf(info), static_cast<uint64_t>(info.st_size), Nanoseconds(info.st_mtim)};
}

// Files are stamped by a clock that ticks every few milliseconds, so a second write within the tick
// of the last one would leave the version as it is.
void WaitForNextTick(int64_t modified) {
  const auto now = [] {
    timespec time{};
    clock_gettime(CLOCK_REALTIME_COARSE, &time);
    return Nanoseconds(time);
  };
  while (now() == modified) std::this_thread::sleep_for(std::chrono::microseconds(200));
}

// O_NONBLOCK, so that a pipe is refused and not waited for.
Descriptor OpenForReading(const std::filesystem::path& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

}  // namespace

Descriptor::~Descriptor() {
  if (valid()) close(fd_);
}

std::optional<FileId> FileId::Of(const std::filesystem::path& path) {
  const std::optional<FileVersion> version = FileVersion::Of(path);
  return version ? std::optional(version->id) : std::nullopt;
}

std::optional<FileVersion> FileVersion::Of(const std::filesystem::path& path) {
  struct stat info{};
  if (stat(path.c_str(), &info) != 0) return std::nullopt;
  return VersionOf(info);
}

absl::Status FileError(std::string_view verb, const std::filesystem::path& path) {
  const int error = errno;
  absl::Status status(absl::ErrnoToStatusCode(error),
                      absl::StrCat("cannot ", verb, " ", Quote(path.native()), ": ",
                                   std::generic_category().message(error)));
  status.SetPayload(kErrnoPayload, absl::Cord(absl::StrCat(error)));
  return status;
}

std::filesystem::path FolderOf(const std::filesystem::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

PathRule::PathRule(Rule rule) : outer_(std::exchange(path_rule, std::move(rule))) {}
PathRule::~PathRule() { path_rule = std::move(outer_); }

absl::StatusOr<std::shared_ptr<const InputFile>> InputFile::Open(
    const std::filesystem::path& given) {
  ABSL_ASSIGN_OR_RETURN(const std::filesystem::path path, path_rule ? path_rule(given) : given);
  Descriptor descriptor = OpenForReading(path);
  struct stat info{};
  if (!descriptor.valid() || fstat(descriptor.get(), &info) != 0) return FileError("open", path);
  if (!S_ISREG(info.st_mode)) {
    return Invalid(Quote(path.native()), " is ",
                   S_ISDIR(info.st_mode) ? "a folder" : "a pipe or device", ", not a file");
  }
  std::shared_ptr<InputFile> file(new InputFile);
  std::error_code ignored;
  file->path_ = std::filesystem::absolute(path, ignored);
  file->version_ = VersionOf(info);
  WaitForNextTick(file->version_.modified);
  file->permissions_ = info.st_mode & 0777;
  file->is_sparse_ = info.st_size > (64 << 20) && info.st_blocks * 512 < info.st_size / 2;
  if (held_descriptors < sysconf(_SC_OPEN_MAX) / 4) {
    ++held_descriptors;
    file->held_ = std::make_shared<Descriptor>(std::move(descriptor));
  }
  return file;
}

absl::StatusOr<std::shared_ptr<InputFile>> InputFile::CreateScratch() {
  std::error_code error;
  const std::filesystem::path folder = std::filesystem::temp_directory_path(error);
  if (error) return Refused("there is no temporary folder (", error.message(), "); set TMPDIR");
  std::string name = folder / "onnxedit-XXXXXX";
  Descriptor descriptor(mkostemp(name.data(), O_CLOEXEC));
  struct stat info{};
  if (!descriptor.valid() || unlink(name.c_str()) != 0 || fstat(descriptor.get(), &info) != 0) {
    return FileError("create a temporary file in", folder);
  }
  std::shared_ptr<InputFile> file(new InputFile);
  file->path_ = name;
  file->permissions_ = 0666;  // What it holds was in memory, and makes no output private.
  file->version_ = VersionOf(info);
  file->is_scratch_ = true;
  ++held_descriptors;
  file->held_ = std::make_shared<Descriptor>(std::move(descriptor));
  return file;
}

InputFile::~InputFile() {
  if (held_) --held_descriptors;
}

absl::Status InputFile::Changed() const {
  return absl::AbortedError(
      absl::StrCat(Quote(path_.native()), " changed after it was opened; load it again"));
}

absl::StatusOr<std::shared_ptr<const Descriptor>> InputFile::Acquire() const {
  if (held_) return held_;
  Descriptor descriptor = OpenForReading(path_);
  struct stat info{};
  if (!descriptor.valid() || fstat(descriptor.get(), &info) != 0) return FileError("open", path_);
  if (IdOf(info) != id()) return Changed();
  return std::make_shared<const Descriptor>(std::move(descriptor));
}

absl::Status InputFile::CheckUnchanged() const {
  if (is_scratch_) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const auto descriptor, Acquire());
  struct stat info{};
  if (fstat(descriptor->get(), &info) != 0) return FileError("read", path_);
  return VersionOf(info) == version_ ? absl::OkStatus() : Changed();
}

absl::Status InputFile::Read(uint64_t offset, uint64_t size, char* out) const {
  ABSL_ASSIGN_OR_RETURN(const auto descriptor, Acquire());
  for (uint64_t done = 0; done < size;) {
    const ssize_t got =
        pread(descriptor->get(), out + done, size - done, static_cast<off_t>(offset + done));
    if (got == 0) return Changed();
    if (got < 0 && errno != EINTR) return FileError("read", path_);
    if (got > 0) done += got;
  }
  // A write stamps the file before it changes the bytes, so the check comes after the read.
  return CheckUnchanged();
}

absl::StatusOr<std::shared_ptr<const char>> InputFile::Map(uint64_t offset, uint64_t size) const {
  ABSL_RETURN_IF_ERROR(CheckUnchanged());
  ABSL_ASSIGN_OR_RETURN(const auto descriptor, Acquire());
  const uint64_t lead = offset % sysconf(_SC_PAGESIZE);
  const uint64_t length = size + lead;
  void* base = mmap(nullptr, length, PROT_READ, MAP_PRIVATE, descriptor->get(),
                    static_cast<off_t>(offset - lead));
  if (base == MAP_FAILED) return FileError("map", path_);
  return std::shared_ptr<const char>(static_cast<const char*>(base) + lead,
                                     [base, length](const char*) { munmap(base, length); });
}

absl::StatusOr<uint64_t> InputFile::Append(std::string_view bytes) {
  const uint64_t offset = RoundUp(size(), kPageSize);
  if (!WriteAt(*held_, offset, bytes)) return FileError("write the temporary file", path_);
  version_.size = offset + bytes.size();
  return offset;
}

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path) {
  ABSL_ASSIGN_OR_RETURN(const auto file, InputFile::Open(path));
  if (file->size() > (256 << 20))
    return Invalid(Quote(path.native()), " is past the limit of 256 MiB for a text file");
  std::string bytes(file->size(), '\0');
  ABSL_RETURN_IF_ERROR(file->Read(0, bytes.size(), bytes.data()));
  return bytes;
}

bool WriteAt(const Descriptor& file, uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t put = pwrite(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (put < 0 && errno != EINTR) return false;
    if (put > 0) {
      offset += put;
      bytes.remove_prefix(put);
    }
  }
  return true;
}

}  // namespace onnxedit
