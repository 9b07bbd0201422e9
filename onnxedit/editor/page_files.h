// The built page, inside the binary.
#ifndef ONNXEDIT_EDITOR_PAGE_FILES_H_
#define ONNXEDIT_EDITOR_PAGE_FILES_H_

#include <string_view>
#include <vector>

namespace onnxedit {

struct PageFile {
  std::string_view name;
  const char* type;
  std::string_view content;
};

// Empty in a build without npm.
std::vector<PageFile> PageFiles();

}  // namespace onnxedit

#endif  // ONNXEDIT_EDITOR_PAGE_FILES_H_
