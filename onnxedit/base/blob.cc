#include "onnxedit/base/blob.h"

#include <condition_variable>
#include <mutex>
#include <utility>

#include "onnxedit/base/errors.h"
#include "onnxedit/base/output_file.h"
#include "onnxedit/base/parallel.h"

namespace onnxedit {
namespace {

constexpr uint64_t kSmallestMapping = 256 << 10;

thread_local int keeping_in_files = 0;

}  // namespace

KeepInFiles::KeepInFiles() { ++keeping_in_files; }
KeepInFiles::~KeepInFiles() { --keeping_in_files; }

Blob::Blob(std::string bytes) {
  auto owner = std::make_shared<const std::string>(std::move(bytes));
  data_ = owner->data();
  size_ = owner->size();
  owner_ = std::move(owner);
}

Blob Blob::Slice(uint64_t offset, uint64_t size) const {
  Blob part = *this;
  if (data_ != nullptr) part.data_ += offset;
  part.size_ = size;
  part.range_.offset += offset;
  part.range_.size = size;
  return part;
}

absl::StatusOr<Blob> Blob::Load(size_t alignment) const {
  if (in_memory() && reinterpret_cast<uintptr_t>(data_) % alignment == 0) return *this;
  const bool stays_in_file = in_file() && (keeping_in_files > 0 || range_.file->is_scratch());
  Blob loaded;
  loaded.size_ = size_;
  if (stays_in_file) loaded.range_ = range_;
  if (stays_in_file && size_ >= kSmallestMapping && range_.offset % alignment == 0) {
    ABSL_ASSIGN_OR_RETURN(auto mapping, range_.file->Map(range_.offset, size_));
    loaded.data_ = mapping.get();
    loaded.owner_ = std::move(mapping);
  } else {
    std::shared_ptr<char[]> copy(new char[size_]);
    ABSL_RETURN_IF_ERROR(CopyTo(copy.get()));
    loaded.data_ = copy.get();
    loaded.owner_ = std::move(copy);
  }
  return loaded;
}

// Both prefer the file, since reading through a mapping would make it resident.
absl::Status Blob::CopyTo(char* out) const {
  if (in_file()) return range_.file->Read(range_.offset, size_, out);
  if (!in_memory()) return recipe_->compute(range_.offset, size_, out);
  view().copy(out, size_);
  return absl::OkStatus();
}

absl::Status Blob::WriteTo(OutputFile& file) const {
  if (in_file()) return file.Write(range_);
  if (in_memory()) return file.Write(view());
  // All cores compute, a piece each, and take turns to write.
  constexpr uint64_t kPiece = 256 << 10;
  std::mutex mutex;
  std::condition_variable turn;
  uint64_t next = 0;
  absl::Status status;
  ParallelFor((size_ + kPiece - 1) / kPiece, [&](uint64_t index) {
    thread_local std::string piece;
    piece.resize(std::min(kPiece, size_ - (index * kPiece)));
    const absl::Status computed = Slice(index * kPiece, piece.size()).CopyTo(piece.data());
    std::unique_lock lock(mutex);
    turn.wait(lock, [&] { return next == index; });
    if (status.ok()) status = computed.ok() ? file.Write(piece) : computed;
    ++next;
    turn.notify_all();
  });
  return status;
}

absl::StatusOr<Blob> OpenBlob(const std::filesystem::path& path) {
  ABSL_ASSIGN_OR_RETURN(auto file, InputFile::Open(path));
  const uint64_t size = file->size();
  return Blob(FileRange{std::move(file), 0, size});
}

}  // namespace onnxedit
