#include "onnxedit/io/output_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <ranges>
#include <system_error>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "onnxedit/base/encoding.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/io/parse.h"
#include "onnxedit/io/text_form.h"
#include "onnxedit/model/model_state.h"

namespace onnxedit {
namespace {

namespace fs = std::filesystem;

// The data files that the model at `path` names and that exist; none if it is not a model.
std::map<fs::path, FileId> ReferencesOf(const fs::path& path) {
  const absl::StatusOr<Blob> file = OpenBlob(path);
  if (!file.ok()) return {};
  WeightStore weights;
  const absl::StatusOr<onnx::ModelProto> proto = ParseModel(*file, IsTextPath(path), weights);
  if (!proto.ok()) return {};
  std::set<std::string> locations;
  ForEachTensor(*proto, [&](const onnx::TensorProto& tensor) {
    for (const onnx::StringStringEntryProto& entry : tensor.external_data()) {
      if (entry.key() == "location" && !weights.Find(tensor)) locations.insert(entry.value());
    }
  });
  std::map<fs::path, FileId> references;
  for (const std::string& location : locations) {
    const fs::path data = path.parent_path() / fs::path(location).lexically_normal();
    if (const std::optional<FileId> id = FileId::Of(data)) references[data] = *id;
  }
  return references;
}

// Also copies such as model.onnx.bak, which people keep before an edit in place.
bool MayBeModel(const fs::path& path) {
  const std::string name = path.filename();
  return absl::StrContainsIgnoreCase(name, ".onnx") && !name.ends_with("data") &&
         !name.starts_with(".onnxedit-");
}

bool IsOwnDataName(const fs::path& output, const fs::path& data) {
  if (data.parent_path() != output.parent_path()) return false;
  int number = 0;
  const std::string middle = data.stem().extension();
  return data.filename() == DataFileName(output, 0) ||
         (!middle.empty() && absl::SimpleAtoi(middle.substr(1), &number) &&
          data.filename() == DataFileName(output, number));
}

bool Contains(const std::map<fs::path, FileId>& references, std::optional<FileId> id) {
  return std::ranges::count(std::views::values(references), id) > 0;
}

// Whether `output` is the name of `input`, or of the file that it links to.
bool Replaces(const fs::path& output, const fs::path& input) {
  const auto same_name = [&](const fs::path& path) {
    return path.filename() == output.filename() &&
           FileId::Of(FolderOf(path)) == FileId::Of(FolderOf(output));
  };
  std::error_code error;
  const fs::path real = fs::canonical(input, error);
  return same_name(input) || (!error && same_name(real));
}

}  // namespace

bool IsInPlace(const Model& model, const fs::path& path) {
  return !model.path().empty() && Replaces(path, model.path());
}

bool ReplacesInput(const Model& model, const fs::path& path) {
  return std::ranges::any_of(model.state().source.origins,
                             [&](const auto& origin) { return Replaces(path, origin->path); });
}

std::string DataFileName(const fs::path& path, int number) {
  std::string name =
      absl::StrCat(path.filename().native(), number == 0 ? "" : absl::StrCat(".", number), ".data");
  // ONNX's loader refuses ".." anywhere in a location, and skips the checks for a leading "#".
  for (size_t at = 0; (at = name.find("..", at)) != name.npos;) name[at] = '_';
  if (name.starts_with('#')) name[0] = '_';
  return name;
}

OutputFolder::OutputFolder(const Model& model, fs::path output)
    : model_(model),
      output_(std::move(output)),
      in_place_(IsInPlace(model, output_)),
      replaces_input_(ReplacesInput(model, output_)),
      lock_(open(FolderOf(output_).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  // A file system without locks still gets its save.
  while (lock_.valid() && flock(lock_.get(), LOCK_EX) != 0 && errno == EINTR) {
  }
  replaced_ = ReferencesOf(output_);
}

// Closing would not unlock it while a child that was forked meanwhile has the descriptor.
OutputFolder::~OutputFolder() {
  if (lock_.valid()) flock(lock_.get(), LOCK_UN);
}

absl::Status OutputFolder::CheckNoLostEdit() const {
  const std::optional<FileVersion> current = FileVersion::Of(output_);
  const auto knows_current = [&](const std::shared_ptr<Origin>& origin) {
    const std::scoped_lock lock(origin->mutex);
    return std::ranges::count(origin->known_versions, current) > 0;
  };
  if (!replaces_input_ || !current ||
      std::ranges::any_of(model_.state().source.origins, knows_current))
    return absl::OkStatus();
  return absl::AbortedError(
      Quote(output_.native()) +
      " changed after it was opened, and this save would undo that change; make the edit again, or "
      "save under another name");
}

void OutputFolder::RememberOutput() const {
  const std::optional<FileVersion> saved = FileVersion::Of(output_);
  for (const std::shared_ptr<Origin>& origin : model_.state().source.origins) {
    const std::scoped_lock lock(origin->mutex);
    if (saved && Replaces(output_, origin->path)) origin->known_versions.push_back(*saved);
  }
}

bool OutputFolder::OthersNeed(const fs::path& path) {
  const std::optional<FileId> id = FileId::Of(path);
  if (!id) return false;
  if (!needed_) {
    needed_.emplace();
    const Source& source = model_.state().source;
    if (source.file) needed_->insert(source.file->id());
    for (const FileId& data : source.data_file_ids) {
      const bool goes_with_input = in_place_ || (replaces_input_ && Contains(replaced_, data));
      if (!goes_with_input) needed_->insert(data);
    }
    std::error_code error;
    for (fs::directory_iterator entry(FolderOf(output_), error), end; !error && entry != end;
         entry.increment(error)) {
      if (!MayBeModel(entry->path()) || entry->path().filename() == output_.filename()) continue;
      for (const auto& reference : ReferencesOf(entry->path())) needed_->insert(reference.second);
    }
  }
  return needed_->contains(*id);
}

std::string OutputFolder::FreeDataName(bool spare_replaced) {
  const Source& source = model_.state().source;
  for (int number = 0;; ++number) {
    std::string name = DataFileName(output_, number);
    const fs::path path = output_.parent_path() / name;
    std::error_code error;
    const fs::file_status status = fs::symlink_status(path, error);
    if (!fs::exists(status)) return name;
    const std::optional<FileId> id = FileId::Of(path);
    const bool is_taken = std::ranges::count(source.data_file_ids, id) > 0 ||
                          (spare_replaced && Contains(replaced_, id));
    if (fs::is_regular_file(status) && !is_taken && !OthersNeed(path)) return name;
  }
}

// The same for each save to this path, which so clears away what a killed one left.
fs::path OutputFolder::HiddenName(std::string_view role) const {
  const uint32_t key = Crc32c(output_.filename().native());
  return output_.parent_path() / absl::StrCat(".onnxedit-", absl::Hex(key), "-", role);
}

// A killed save may have left a data file that no model refers to.
void OutputFolder::FindLeftovers() {
  for (int number = 0, gaps = 0; gaps < 2; ++number) {
    const fs::path path = output_.parent_path() / DataFileName(output_, number);
    if (const std::optional<FileId> id = FileId::Of(path)) {
      replaced_[path] = *id;
    } else {
      ++gaps;
    }
  }
}

absl::Status OutputFolder::Publish(OutputFile& model_file, OutputFile* data,
                                   const std::string& data_name) {
  const fs::path data_path = output_.parent_path() / data_name;
  const fs::path staged_model = HiddenName("new");
  const fs::path old_data = HiddenName("old-data");
  unlink(staged_model.c_str());
  unlink(old_data.c_str());
  model_file.TakeOverAccess(output_);
  if (data) {
    data->TakeOverAccess(data_path);
    // No model needs a file that has this name, but a save that fails puts it back.
    if (rename(data_path.c_str(), old_data.c_str()) != 0 && errno != ENOENT)
      return FileError("replace", data_path);
  }
  absl::Status status = data ? data->Publish(data_path) : absl::OkStatus();
  if (status.ok() && data && replaces_input_) fsync(lock_.get());
  if (status.ok()) status = model_file.Publish(output_, staged_model);
  if (!status.ok()) {
    if (data && rename(old_data.c_str(), data_path.c_str()) != 0) unlink(data_path.c_str());
    return status;
  }
  if (replaces_input_) fsync(lock_.get());
  RememberOutput();
  if (data) {
    unlink(old_data.c_str());
    FindLeftovers();
    replaced_.erase(data_path);
  }
  return absl::OkStatus();
}

std::vector<fs::path> OutputFolder::RemoveStaleData(bool any) {
  std::erase_if(replaced_, [&](const auto& reference) {
    const auto& loaded = model_.state().source.data_file_ids;
    std::error_code error;
    return fs::is_symlink(reference.first, error) ||
           !(IsOwnDataName(output_, reference.first) ||
             (any && in_place_ && std::ranges::count(loaded, reference.second) > 0));
  });
  if (replaced_.empty()) return {};
  const References kept = ReferencesOf(output_);
  std::vector<fs::path> removed;
  for (const auto& [path, id] : replaced_) {
    if (!Contains(kept, id) && !OthersNeed(path) && unlink(path.c_str()) == 0)
      removed.push_back(path);
  }
  return removed;
}

}  // namespace onnxedit
