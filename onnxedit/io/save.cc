#include <sys/stat.h>

#include <algorithm>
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

class Saver {
 public:
  Saver(const Model& model, const fs::path& path, const SaveOptions& options)
      : model_(model), path_(path), options_(options), in_place_(IsInPlace(model, path)) {
    plan_.weights = options.weights;
    plan_.data_name = DataFileName(path, 0);
    if (options.share_weights || (in_place_ && !options.compact)) plan_.share_from = FolderOf(path);
  }

  absl::StatusOr<SaveReport> Run() {
    ABSL_RETURN_IF_ERROR(Plan());
    ABSL_RETURN_IF_ERROR(layout_.CheckSources());
    if (options_.dry_run) {
      ABSL_RETURN_IF_ERROR(OutputFile::Create(path_, {}).status());
      OutputFolder folder(model_, path_);
      ABSL_RETURN_IF_ERROR(NameData(folder));
      return Report();
    }
    // The long part comes before the folder is locked: the data if there is any, else the model.
    std::unique_ptr<OutputFile> data;
    std::unique_ptr<OutputFile> model_file;
    if (layout_.has_data_file()) {
      ABSL_ASSIGN_OR_RETURN(data, Create(layout_.data_size, 0, true));
      ABSL_RETURN_IF_ERROR(layout_.WriteData(model_, *data));
      if (in_place_) ABSL_RETURN_IF_ERROR(data->Sync());
    } else {
      ABSL_ASSIGN_OR_RETURN(model_file, WriteModel());
    }
    OutputFolder folder(model_, path_);
    if (data) {
      ABSL_RETURN_IF_ERROR(NameData(folder));
      ABSL_ASSIGN_OR_RETURN(model_file, WriteModel());
    }
    ABSL_RETURN_IF_ERROR(layout_.CheckSources());
    ABSL_RETURN_IF_ERROR(folder.Publish(*model_file, data.get(), plan_.data_name));
    SaveReport report = Report();
    report.removed = folder.RemoveStaleData(options_.compact);
    return report;
  }

 private:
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

  absl::Status NameData(OutputFolder& folder) {
    if (!layout_.has_data_file()) return absl::OkStatus();
    std::string name = folder.FreeDataName();
    if (name == plan_.data_name) return absl::OkStatus();
    ABSL_RETURN_IF_ERROR(layout_.CheckSources());
    plan_.data_name = std::move(name);
    return Plan();
  }

  absl::StatusOr<std::unique_ptr<OutputFile>> Create(uint64_t size, uint64_t done_before,
                                                     bool holds_weights) {
    OutputFile::Options options;
    options.size = std::ranges::any_of(layout_.sources, &InputFile::is_sparse) ? 0 : size;
    // As with cp, a private model gives a private copy, and so do private weights.
    const auto narrow = [&](const std::shared_ptr<const InputFile>& input) {
      if (input) options.permissions &= input->permissions() | S_IRUSR | S_IWUSR;
    };
    narrow(model_.state().source.file);
    if (holds_weights) std::ranges::for_each(layout_.sources, narrow);
    if (options_.progress) {
      options.progress = [this, done_before](uint64_t done, uint64_t /*size*/) {
        return options_.progress(done_before + done, layout_.data_size + layout_.model.size());
      };
    }
    return OutputFile::Create(path_, std::move(options));
  }

  absl::StatusOr<std::unique_ptr<OutputFile>> WriteModel() {
    ABSL_ASSIGN_OR_RETURN(auto file, Create(layout_.model.size(), layout_.data_size,
                                            layout_.model.inserted_size > 0));
    ABSL_RETURN_IF_ERROR(layout_.model.WriteTo(*file));
    // In place there is no other copy, should the power fail.
    ABSL_RETURN_IF_ERROR(in_place_ ? file->Sync() : file->Flush());
    return file;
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
  const bool in_place_;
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
