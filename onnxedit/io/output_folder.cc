#include "onnxedit/io/output_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <ranges>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/crc/crc32c.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "onnxedit/base/errors.h"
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

}  // namespace

bool IsInPlace(const Model& model, const fs::path& path) {
  if (model.path().empty()) return false;
  const auto same_name = [&](const fs::path& input) {
    return input.filename() == path.filename() &&
           FileId::Of(FolderOf(input)) == FileId::Of(FolderOf(path));
  };
  std::error_code error;
  const fs::path real = fs::canonical(model.path(), error);
  return same_name(model.path()) || (!error && same_name(real));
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
      lock_(open(FolderOf(output_).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  // A file system without locks still gets its save.
  while (lock_.valid() && flock(lock_.get(), LOCK_EX) != 0 && errno == EINTR) {
  }
  replaced_ = ReferencesOf(output_);
}

bool OutputFolder::OthersNeed(const fs::path& path) {
  const std::optional<FileId> id = FileId::Of(path);
  if (!id) return false;
  if (!needed_) {
    needed_.emplace();
    const Source& source = model_.state().source;
    if (source.file) needed_->insert(source.file->id());
    if (!in_place_) needed_->insert(source.data_file_ids.begin(), source.data_file_ids.end());
    std::error_code error;
    for (fs::directory_iterator entry(FolderOf(output_), error), end; !error && entry != end;
         entry.increment(error)) {
      if (!MayBeModel(entry->path()) || entry->path().filename() == output_.filename()) continue;
      for (const auto& reference : ReferencesOf(entry->path())) needed_->insert(reference.second);
    }
  }
  return needed_->contains(*id);
}

std::string OutputFolder::FreeDataName() {
  const Source& source = model_.state().source;
  for (int number = 0;; ++number) {
    std::string name = DataFileName(output_, number);
    const fs::path path = output_.parent_path() / name;
    std::error_code error;
    const fs::file_status status = fs::symlink_status(path, error);
    if (!fs::exists(status)) return name;
    const std::optional<FileId> id = FileId::Of(path);
    const bool is_input = (source.file && source.file->id() == id) ||
                          std::ranges::count(source.data_file_ids, id) > 0 ||
                          (in_place_ && Contains(replaced_, id));
    if (fs::is_regular_file(status) && !is_input && !OthersNeed(path)) return name;
  }
}

absl::Status OutputFolder::Publish(OutputFile& model_file, OutputFile* data,
                                   const std::string& data_name) {
  sigset_t stops;
  sigset_t old_mask;
  sigemptyset(&stops);
  for (const int stop : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&stops, stop);
  pthread_sigmask(SIG_BLOCK, &stops, &old_mask);
  const absl::Cleanup unblock = [&] { pthread_sigmask(SIG_SETMASK, &old_mask, nullptr); };

  const fs::path data_path = output_.parent_path() / data_name;
  model_file.TakeOverAccess(output_);
  std::vector<std::pair<fs::path, fs::path>> set_aside;
  bool data_published = false;
  // The same for each save to this path, which so clears away what a killed one left.
  const auto hidden_name = [&](std::string_view role) {
    const auto key = static_cast<uint32_t>(absl::ComputeCrc32c(output_.filename().native()));
    return output_.parent_path() / absl::StrCat(".onnxedit-", absl::Hex(key), "-", role);
  };
  for (const char* role : {"new", "old", "old-data"}) unlink(hidden_name(role).c_str());
  const auto move_aside = [&](const fs::path& path) {
    const fs::path hidden = hidden_name(path == output_ ? "old" : "old-data");
    if (rename(path.c_str(), hidden.c_str()) == 0) {
      set_aside.emplace_back(path, hidden);
    } else if (errno != ENOENT) {
      return FileError("replace", path);
    }
    return absl::OkStatus();
  };
  const auto publish = [&]() -> absl::Status {
    if (data) {
      data->TakeOverAccess(data_path);
      // The old model goes first, or it would be there for a moment with the new weights.
      if (!in_place_) ABSL_RETURN_IF_ERROR(move_aside(output_));
      ABSL_RETURN_IF_ERROR(move_aside(data_path));
      ABSL_RETURN_IF_ERROR(data->Publish(data_path));
      data_published = true;
      if (in_place_) fsync(lock_.get());
    }
    return model_file.Publish(output_, hidden_name("new"));
  };
  const absl::Status status = publish();
  if (!status.ok() && data_published) unlink(data_path.c_str());
  if (status.ok() && in_place_) fsync(lock_.get());
  for (const auto& [path, hidden] : std::views::reverse(set_aside)) {
    std::ignore = status.ok() ? unlink(hidden.c_str()) : rename(hidden.c_str(), path.c_str());
  }
  // It may also have left a data file that no model came to refer to.
  for (int number = 0, gaps = 0; data && gaps < 2; ++number) {
    const fs::path path = output_.parent_path() / DataFileName(output_, number);
    const std::optional<FileId> id = FileId::Of(path);
    id ? void(replaced_[path] = *id) : void(++gaps);
  }
  replaced_.erase(data ? data_path : "");
  return status;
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
