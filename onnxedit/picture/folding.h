#ifndef ONNXEDIT_PICTURE_FOLDING_H_
#define ONNXEDIT_PICTURE_FOLDING_H_

#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "onnxedit/picture/outline.h"

namespace onnxedit {

// Which parts are open.
class Folding {
 public:
  // The most boxes in one picture.
  static constexpr int64_t kMostBoxes = 20'000;

  // All of a small model; of a large one, the outer levels. What was chosen stays.
  void Suit(const Outline& outline);
  bool IsOpen(const Part& part) const;

  void Set(const Part& part, bool open) { chosen_[part.id()] = open; }
  // The part and all inside it. Fails if that would be too many boxes.
  absl::Status SetAll(const Outline& outline, const Part& part, bool open);
  void Reveal(const Part& part);

 private:
  absl::flat_hash_map<std::string, bool> chosen_;
  int open_levels_ = 0;
};

}  // namespace onnxedit

#endif  // ONNXEDIT_PICTURE_FOLDING_H_
