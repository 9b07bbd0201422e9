// A picture of a model, as pieces that a page can show a few at a time.
#ifndef ONNXEDIT_PICTURE_SCENE_H_
#define ONNXEDIT_PICTURE_SCENE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "onnxedit/picture/folding.h"
#include "onnxedit/picture/outline.h"
#include "onnxedit/picture/routing.h"
#include "onnxedit/picture/style.h"

namespace onnxedit {

struct Piece {
  // In the order of painting.
  enum class Layer : uint8_t { kFrame, kLine, kBox };

  Layer layer;
  // Of a part, or of a line's value.
  std::string id;
  // Its SVG is drawn from the corner.
  Point corner;
  Point size;
  std::string svg;
  // Of a box or frame.
  const Part* part = nullptr;
};

struct Scene {
  Point size;
  std::vector<Piece> pieces;
};

absl::StatusOr<Scene> DrawScene(const Model& model, const Outline& outline, const Folding& folding,
                                Router& router);

// A file that stands alone.
std::string SceneToSvg(const Scene& scene, Theme theme);

// As the editor first shows it, or with all groups open.
absl::StatusOr<std::string> DrawSvg(const Model& model, bool expand, Theme theme);

}  // namespace onnxedit

#endif  // ONNXEDIT_PICTURE_SCENE_H_
