#ifndef ONNXEDIT_EDITOR_BROWSER_H_
#define ONNXEDIT_EDITOR_BROWSER_H_

#include <string>

namespace onnxedit {

// With the program in BROWSER, or else xdg-open. Does not wait, and says nothing if that fails.
void OpenInBrowser(std::string url);

}  // namespace onnxedit

#endif  // ONNXEDIT_EDITOR_BROWSER_H_
