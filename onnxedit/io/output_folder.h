#ifndef ONNXEDIT_IO_OUTPUT_FOLDER_H_
#define ONNXEDIT_IO_OUTPUT_FOLDER_H_

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "onnxedit/base/output_file.h"
#include "onnxedit/model.h"

namespace onnxedit {

// Whether writing `path` replaces the file that `model` came from.
bool IsInPlace(const Model& model, const std::filesystem::path& path);

// The same, or a file that was merged into it.
bool ReplacesInput(const Model& model, const std::filesystem::path& path);

// PATH.data for 0, else PATH.N.data, without the folder.
std::string DataFileName(const std::filesystem::path& path, int number);

// The folder that a save puts its files in: which names are free, and the order of the renames.
// Other saves to that folder wait while one of these lives.
class OutputFolder {
 public:
  OutputFolder(const Model& model, std::filesystem::path output);
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;
  ~OutputFolder();

  // Fails if the output is an input that somebody else has changed, whose edit would be lost.
  absl::Status CheckNoLostEdit() const;

  // Whether the input or another model in the folder has its weights in that file.
  bool OthersNeed(const std::filesystem::path& path);
  // The first name for the data file that neither the input nor another model needs.
  std::string FinalDataName() { return FreeDataName(/*spare_replaced=*/replaces_input_); }
  // The first that the model being replaced does not need either.
  std::string UnusedDataName() { return FreeDataName(/*spare_replaced=*/true); }

  // Names the files, or leaves everything as it was. The rename of the model decides: before it the
  // old model is whole, and after it the new one. So the model at the output's path must not refer
  // to `data_name`. `data` may be null.
  absl::Status Publish(OutputFile& model_file, OutputFile* data, const std::string& data_name);

  // Removes the replaced model's data files that nothing needs now: those that a save named, or
  // `any` of them.
  std::vector<std::filesystem::path> RemoveStaleData(bool any);

 private:
  using References = std::map<std::filesystem::path, FileId>;

  std::string FreeDataName(bool spare_replaced);
  std::filesystem::path HiddenName(std::string_view role) const;
  void RememberOutput() const;
  void FindLeftovers();

  const Model& model_;
  std::filesystem::path output_;
  bool in_place_;
  bool replaces_input_;
  Descriptor lock_;
  References replaced_;  // Of the model that was at the output's path.
  std::optional<std::set<FileId>> needed_;
};

}  // namespace onnxedit

#endif  // ONNXEDIT_IO_OUTPUT_FOLDER_H_
