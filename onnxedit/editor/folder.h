// The model's folder, which is all that the page may read or write.
#ifndef ONNXEDIT_EDITOR_FOLDER_H_
#define ONNXEDIT_EDITOR_FOLDER_H_

#include <filesystem>
#include <string_view>

#include "absl/status/statusor.h"
#include "onnxedit/base/input_file.h"
#include "onnxedit/model.h"

namespace onnxedit {

class Folder {
 public:
  // The working directory, for a model that has no file.
  explicit Folder(const Model& model);

  const std::filesystem::path& path() const { return path_; }

  // Takes paths as relative to the folder, and refuses those that lead out of it, by links too.
  absl::StatusOr<std::filesystem::path> Resolve(const std::filesystem::path& given) const;
  // For a plain file name with one of those extensions.
  absl::StatusOr<std::filesystem::path> Target(
      std::string_view name, std::initializer_list<std::string_view> extensions) const;
  // "STEM.edited.onnx", or "STEM.edited.2.onnx" if that exists, and so on.
  std::string FreeName(std::string_view label, std::string_view extension) const;

 private:
  std::filesystem::path path_;
  std::string stem_;
};

// True for a dangling link too.
bool Exists(const std::filesystem::path& path);

}  // namespace onnxedit

#endif  // ONNXEDIT_EDITOR_FOLDER_H_
