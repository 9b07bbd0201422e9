#include "onnxedit/editor/folder.h"

#include <algorithm>
#include <system_error>

#include "absl/strings/str_join.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"

namespace onnxedit {

namespace fs = std::filesystem;

Folder::Folder(const Model& model)
    : stem_(model.path().empty() ? "model" : model.path().stem().native()) {
  std::error_code error;
  path_ = fs::canonical(FolderOf(model.path()), error);
  if (error) path_ = FolderOf(model.path());
}

absl::StatusOr<fs::path> Folder::Resolve(const fs::path& given) const {
  std::error_code error;
  // Twice, since the first stops following links at a folder that is missing: "no/../link".
  fs::path real = fs::weakly_canonical(fs::weakly_canonical(path_ / given, error), error);
  if (!error && std::ranges::mismatch(path_, real).in1 == path_.end() &&
      !fs::is_symlink(real, error))
    return real;
  return absl::PermissionDeniedError(
      absl::StrCat("the editor reads only files in the model's folder, which ",
                   Quote(given.native()), " is not"));
}

absl::StatusOr<fs::path> Folder::Target(std::string_view name,
                                        std::initializer_list<std::string_view> extensions) const {
  if (name.find_first_of(std::string_view("/\\\0", 3)) != name.npos)
    return Invalid("the editor writes only beside the model; give a name without a folder");
  if (std::ranges::count(extensions, fs::path(name).extension().native()) == 0)
    return Invalid("the name must end in ", absl::StrJoin(extensions, " or "));
  return path_ / name;
}

std::string Folder::FreeName(std::string_view label, std::string_view extension) const {
  std::string name = absl::StrCat(stem_, ".", label, extension);
  for (int number = 2; Exists(path_ / name); ++number)
    name = absl::StrCat(stem_, ".", label, ".", number, extension);
  return name;
}

bool Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

}  // namespace onnxedit
