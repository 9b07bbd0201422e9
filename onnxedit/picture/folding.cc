#include "onnxedit/picture/folding.h"

#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"

namespace onnxedit {

void Folding::Suit(const Outline& outline) {
  constexpr size_t kSmallModel = 400;
  constexpr size_t kEnoughToSee = 8;
  std::vector<const Part*> level(outline.root().children.begin(), outline.root().children.end());
  open_levels_ = 0;
  for (size_t boxes = level.size(); !level.empty(); ++open_levels_) {
    std::vector<const Part*> next;
    for (const Part* part : level)
      next.insert(next.end(), part->children.begin(), part->children.end());
    if (outline.parts().size() > kSmallModel &&
        (boxes >= kEnoughToSee || boxes + next.size() > kSmallModel))
      return;
    boxes += next.size();
    level = std::move(next);
  }
}

bool Folding::IsOpen(const Part& part) const {
  if (part.children.empty()) return false;
  if (const auto found = chosen_.find(part.id()); found != chosen_.end()) return found->second;
  // A node's bodies open with it.
  if (part.parent && part.parent->node) return true;
  int depth = 0;
  for (const Part* outer = part.parent; outer != nullptr; outer = outer->parent) ++depth;
  return depth <= open_levels_;
}

absl::Status Folding::SetAll(const Outline& outline, const Part& part, bool open) {
  if (open && part.last - part.first > kMostBoxes) {
    return Refused("that is ", WithCommas(part.last - part.first), " boxes, and a picture holds ",
                   WithCommas(kMostBoxes), "; open or extract a part");
  }
  for (int i = part.first; i <= part.last; ++i) {
    const Part& inner = *outline.parts()[i];
    if (inner.parent && !inner.children.empty()) Set(inner, open || inner.parent->node);
  }
  return absl::OkStatus();
}

void Folding::Reveal(const Part& part) {
  for (const Part* outer = part.parent; outer != nullptr; outer = outer->parent) Set(*outer, true);
}

}  // namespace onnxedit
