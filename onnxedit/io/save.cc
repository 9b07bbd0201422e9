#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/strings/match.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/io.h"
#include "onnxedit/io/layout.h"
#include "onnxedit/io/output_folder.h"
#include "onnxedit/io/text_form.h"
#include "onnxedit/model/model_state.h"

namespace onnxedit {
namespace {

namespace fs = std::filesystem;
using Weights = SaveOptions::Weights;

absl::Status CheckNotData(const Model& model, const fs::path& path) {
  const std::optional<FileId> id = FileId::Of(path);
  if (!id) return absl::OkStatus();
  const bool named_like_a_model =
      IsTextPath(path) || absl::EndsWithIgnoreCase(path.native(), ".onnx");
  if (std::ranges::count(model.state().source.data_file_ids, id) > 0 ||
      (!named_like_a_model && OutputFolder(model, path).OthersNeed(path))) {
    return Refused(Quote(path.native()), " holds a model's weights; write to another name");
  }
  return absl::OkStatus();
}

absl::Status CheckShareable(const Model& model, const fs::path& path, const SaveOptions& options) {
  if (options.weights == Weights::kEmbedded || options.compact || IsTextPath(path)) {
    return Invalid("weights cannot be both shared and written anew");
  }
  const fs::path& folder = model.state().source.folder;
  for (const DataFile& data : model.data_files()) {
    if (FileId::Of(folder) != FileId::Of(FolderOf(path))) {
      return Refused("to share weights, the output must be in the input's folder, ",
                     Quote(folder.native()));
    }
    if (data.link == DataFile::Link::kCacheLink) {
      return Refused("data file ", Quote(data.location),
                     " is a link into a cache, which the output could not follow; do not share it");
    }
  }
  return absl::OkStatus();
}

// Holds back Ctrl-C and its like, so that a save that has begun to name its files tidies up too.
class DeferredSignals {
 public:
  DeferredSignals() {
    sigset_t stops;
    sigemptyset(&stops);
    for (const int stop : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&stops, stop);
    pthread_sigmask(SIG_BLOCK, &stops, &old_mask_);
  }
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals() { pthread_sigmask(SIG_SETMASK, &old_mask_, nullptr); }

 private:
  sigset_t old_mask_{};
};

// A model and its data file take two renames, and the process may be killed between them. So where
// the new data is to have the name of the old, the old model first gives way to an interim one,
// whose data is a second copy under another name. A hard link would be cheaper, but ONNX refuses a
// data file that has two. None of this is needed if the old data file holds the right bytes
// already.
//
//   OUT -> OUT.data (old)   =>   OUT -> OUT.1.data (new)   =>   OUT -> OUT.data (new)
class Saver {
 public:
  Saver(const Model& model, const fs::path& path, const SaveOptions& options)
      : model_(model), path_(path), options_(options), replaces_input_(ReplacesInput(model, path)) {
    plan_.weights = options.weights;
    plan_.data_name = DataFileName(path, 0);
    if (options.share_weights || (IsInPlace(model, path) && !options.compact))
      plan_.share_from = FolderOf(path);
  }

  absl::StatusOr<SaveReport> Run() {
    ABSL_RETURN_IF_ERROR(Plan());
    ABSL_RETURN_IF_ERROR(layout_.CheckSources());
    if (options_.dry_run) {
      ABSL_RETURN_IF_ERROR(OutputFile::Create(path_, {}).status());
      OutputFolder folder(model_, path_);
      ABSL_RETURN_IF_ERROR(folder.CheckNoLostEdit());
      if (layout_.has_data_file()) ABSL_RETURN_IF_ERROR(NameData(folder.FinalDataName()));
      return Report();
    }
    return layout_.has_data_file() ? SaveWithData() : SaveAlone();
  }

 private:
  using DataCopies = std::pair<std::unique_ptr<OutputFile>, std::unique_ptr<OutputFile>>;

  // The long part of a save comes before the folder is locked.
  absl::StatusOr<SaveReport> SaveAlone() {
    ABSL_ASSIGN_OR_RETURN(const auto model_file, WriteModel());
    OutputFolder folder(model_, path_);
    return PublishAlone(folder, *model_file);
  }

  absl::StatusOr<SaveReport> PublishAlone(OutputFolder& folder, OutputFile& model_file) {
    ABSL_RETURN_IF_ERROR(folder.CheckNoLostEdit());
    ABSL_RETURN_IF_ERROR(layout_.CheckSources());
    const DeferredSignals deferred;
    ABSL_RETURN_IF_ERROR(folder.Publish(model_file, nullptr, ""));
    return Finish(folder, Report());
  }

  absl::StatusOr<SaveReport> SaveWithData() {
    const std::optional<std::string> contested = NameOfOldData();
    if (const std::optional<FileVersion> same =
            contested ? FindSameData(*contested) : std::nullopt) {
      OutputFolder folder(model_, path_);
      if (FileVersion::Of(path_.parent_path() / *contested) == same) {
        ABSL_RETURN_IF_ERROR(NameData(*contested));
        ABSL_ASSIGN_OR_RETURN(const auto model_file, WriteModel());
        return PublishAlone(folder, *model_file);
      }
    }
    return ReplaceData(/*twice=*/contested.has_value());
  }

  absl::StatusOr<SaveReport> ReplaceData(bool twice) {
    ABSL_ASSIGN_OR_RETURN(auto copies, WriteData(twice));
    OutputFolder folder(model_, path_);
    ABSL_RETURN_IF_ERROR(folder.CheckNoLostEdit());
    const std::string unused_name = folder.UnusedDataName();
    const std::string final_name = folder.FinalDataName();
    // Another save may have come between NameOfOldData and the lock.
    if (final_name != unused_name && !copies.second) copies.second = WriteSecondCopy();
    ABSL_RETURN_IF_ERROR(NameData(unused_name));
    ABSL_ASSIGN_OR_RETURN(const auto model_file, WriteModel());
    ABSL_RETURN_IF_ERROR(layout_.CheckSources());
    const DeferredSignals deferred;
    ABSL_RETURN_IF_ERROR(folder.Publish(*model_file, copies.first.get(), unused_name));
    // The save is whole. If the rest fails, as for want of room, the data keeps its numbered name.
    const SaveReport interim = Report();
    if (final_name == unused_name || !copies.second ||
        !PublishAgain(folder, *copies.second, final_name).ok())
      return Finish(folder, interim);
    SaveReport report = Finish(folder, Report());
    std::erase(report.removed, interim.written.back().path);
    return report;
  }

  absl::Status PublishAgain(OutputFolder& folder, OutputFile& data, const std::string& name) {
    ABSL_RETURN_IF_ERROR(NameData(name));
    ABSL_ASSIGN_OR_RETURN(const auto model_file, WriteModel());
    return folder.Publish(*model_file, &data, name);
  }

  absl::Status Plan() {
    if (IsTextPath(path_)) {
      if (plan_.weights == Weights::kExternal) return Invalid("ONNX text keeps its weights inside");
      ABSL_ASSIGN_OR_RETURN(layout_.model.bytes, ToText(model_));
      return absl::OkStatus();
    }
    ABSL_ASSIGN_OR_RETURN(layout_, LayOut(model_, plan_));
    if (layout_.model.size() <= kLargestMessage) return absl::OkStatus();
    if (plan_.weights == Weights::kAsLoaded) {
      plan_.weights = Weights::kExternal;
      return Plan();
    }
    return Refused("the model file would take ", FormatBytes(layout_.model.size()),
                   ", past protobuf's limit of 2 GiB",
                   plan_.weights == Weights::kEmbedded ? "; keep its weights external" : "");
  }

  absl::Status NameData(const std::string& name) {
    if (name == plan_.data_name) return absl::OkStatus();
    plan_.data_name = name;
    return Plan();
  }

  // The name that the new data is to have, if the model being replaced has its data there.
  std::optional<std::string> NameOfOldData() const {
    if (replaces_input_ || !FileId::Of(path_)) return std::nullopt;
    OutputFolder folder(model_, path_);
    const std::string name = folder.FinalDataName();
    return name == folder.UnusedDataName() ? std::nullopt : std::optional(name);
  }

  // That file, if it can stay: as when an edit that changes no weights is made a second time.
  std::optional<FileVersion> FindSameData(const std::string& name) const {
    const fs::path path = path_.parent_path() / name;
    const absl::StatusOr<Blob> old = OpenBlob(path);
    std::error_code error;
    // Holes are quicker to write than to read.
    if (!old.ok() || old->range().file->is_sparse() || fs::hard_link_count(path, error) != 1 ||
        !layout_.DataEquals(model_, *old))
      return std::nullopt;
    return old->range().file->version();
  }

  // Tells the caller's callback of a file that comes after `done_before` bytes of the save.
  Progress ProgressAfter(uint64_t done_before) const {
    if (!options_.progress) return {};
    return [this, done_before](uint64_t done, uint64_t /*size*/) {
      return options_.progress(done_before + done, layout_.data_size + layout_.model.size());
    };
  }

  absl::StatusOr<std::unique_ptr<OutputFile>> Create(uint64_t size, bool holds_weights,
                                                     Progress progress) const {
    OutputFile::Options options;
    options.size = std::ranges::any_of(layout_.sources, &InputFile::is_sparse) ? 0 : size;
    // As with cp, a private model gives a private copy, and so do private weights.
    const auto narrow = [&](const std::shared_ptr<const InputFile>& input) {
      if (input) options.permissions &= input->permissions() | S_IRUSR | S_IWUSR;
    };
    narrow(model_.state().source.file);
    if (holds_weights) std::ranges::for_each(layout_.sources, narrow);
    options.progress = std::move(progress);
    return OutputFile::Create(path_, std::move(options));
  }

  absl::StatusOr<std::unique_ptr<OutputFile>> WriteModel() const {
    ABSL_ASSIGN_OR_RETURN(auto file, Create(layout_.model.size(), layout_.model.inserted_size > 0,
                                            ProgressAfter(layout_.data_size)));
    ABSL_RETURN_IF_ERROR(layout_.model.WriteTo(*file));
    // Over an input there is no other copy, should the power fail.
    ABSL_RETURN_IF_ERROR(replaces_input_ ? file->Sync() : file->Flush());
    return file;
  }

  // The second copy, if wanted, is written meanwhile by another thread. It is null if that fails.
  absl::StatusOr<DataCopies> WriteData(bool twice) const {
    DataCopies copies;
    ABSL_ASSIGN_OR_RETURN(copies.first, Create(layout_.data_size, true, ProgressAfter(0)));
    std::jthread second;
    if (twice) {
      second = std::jthread([&](const std::stop_token& abandoned) {
        const StopScope scope(abandoned);
        copies.second = WriteSecondCopy();
      });
    }
    ABSL_RETURN_IF_ERROR(layout_.WriteData(model_, *copies.first));
    if (replaces_input_) ABSL_RETURN_IF_ERROR(copies.first->Sync());
    if (twice) second.join();
    return copies;
  }

  std::unique_ptr<OutputFile> WriteSecondCopy() const {
    absl::StatusOr<std::unique_ptr<OutputFile>> file = Create(layout_.data_size, true, {});
    return file.ok() && layout_.WriteData(model_, **file).ok() ? *std::move(file) : nullptr;
  }

  SaveReport Finish(OutputFolder& folder, SaveReport report) const {
    report.removed = folder.RemoveStaleData(options_.compact);
    return report;
  }

  SaveReport Report() const {
    SaveReport report;
    report.written.push_back({path_, layout_.model.size()});
    if (layout_.has_data_file()) {
      report.written.push_back({path_.parent_path() / plan_.data_name, layout_.data_size});
    }
    return report;
  }

  const Model& model_;
  const fs::path& path_;
  const SaveOptions& options_;
  const bool replaces_input_;
  LayoutOptions plan_;
  Layout layout_;
};

}  // namespace

absl::StatusOr<SaveReport> Save(const Model& model, const fs::path& path,
                                const SaveOptions& options) {
  if (model.state().transaction) return Refused("commit the open transaction before saving");
  if (options.share_weights) ABSL_RETURN_IF_ERROR(CheckShareable(model, path, options));
  ABSL_RETURN_IF_ERROR(CheckNotData(model, path));
  return Saver(model, path, options).Run();
}

absl::Status CheckSafeToOverwrite(const Model& model, const fs::path& path) {
  if (IsInPlace(model, path)) {
    return Refused(Quote(path.native()), " is the model itself; write to another name");
  }
  return CheckNotData(model, path);
}

}  // namespace onnxedit
