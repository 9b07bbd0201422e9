// What a picture says of nodes, groups and values.
#ifndef ONNXEDIT_PICTURE_CAPTIONS_H_
#define ONNXEDIT_PICTURE_CAPTIONS_H_

#include <string>
#include <utility>
#include <vector>

#include "onnxedit/picture/outline.h"
#include "onnxedit/shapes.h"

namespace onnxedit {

// "batch×3×224×224", with the element type unless that is float32; or the sizes that it holds.
std::string ShapeCaption(const ValueShape& shape);

// The op's name for an input, such as "W"; else its number.
std::string InputName(const Model& model, const Node& node, size_t slot);

// Its constants, and the attributes that are not as usual.
std::vector<std::pair<std::string, std::string>> NodeRows(const Model& model, const Node& node);

// The ops inside, the most frequent first: each by its first node, with their number.
std::vector<std::pair<const Node*, int64_t>> CountOps(const Outline& outline, const Part& group);

}  // namespace onnxedit

#endif  // ONNXEDIT_PICTURE_CAPTIONS_H_
