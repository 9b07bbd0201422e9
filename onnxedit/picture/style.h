// The colours of a picture, for the page and for files alike.
#ifndef ONNXEDIT_PICTURE_STYLE_H_
#define ONNXEDIT_PICTURE_STYLE_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "onnxedit/graph.h"

namespace onnxedit {

enum class Theme : uint8_t { kLight, kDark };

// The CSS class of the node's kind of op.
std::string_view FamilyOf(const Node& node);

// Rules that apply inside the element that `root` selects. They use no CSS variables, which few
// drawing programs know.
std::string StyleSheet(Theme theme, std::string_view root);

}  // namespace onnxedit

#endif  // ONNXEDIT_PICTURE_STYLE_H_
