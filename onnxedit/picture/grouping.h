// Gathers the parts of one graph into groups. No path leaves a group and enters it again, so each
// can be drawn as one box. Parts come with producers first, and groups are added to `storage`.
#ifndef ONNXEDIT_PICTURE_GROUPING_H_
#define ONNXEDIT_PICTURE_GROUPING_H_

#include <deque>
#include <vector>

#include "onnxedit/picture/outline.h"

namespace onnxedit {

// By name scope, and by position where a scope holds too many.
std::vector<Part*> GroupParts(const std::vector<Part*>& parts, std::deque<Part>& storage);
// Does nothing to a few. Cuts where the least of `crossings` pass, if there is one after each part.
std::vector<Part*> GroupByPosition(const std::vector<Part*>& parts, std::deque<Part>& storage,
                                   std::vector<int> crossings = {});

}  // namespace onnxedit

#endif  // ONNXEDIT_PICTURE_GROUPING_H_
