// The SVG of single boxes and lines. All text from a model is escaped here.
#ifndef ONNXEDIT_PICTURE_FACES_H_
#define ONNXEDIT_PICTURE_FACES_H_

#include <span>
#include <string>
#include <string_view>

#include "onnxedit/picture/dot.h"
#include "onnxedit/picture/outline.h"

namespace onnxedit {

// Drawn from its top left corner.
struct Face {
  int width = 0;
  int height = 0;
  std::string svg;
};

inline constexpr int kHeaderHeight = 24;

// A part that is not open.
Face BoxFace(const Model& model, const Outline& outline, const Part& part);
// The frame of one that is; at least FrameWidth wide.
Face FrameFace(const Part& part, int width, int height);
int FrameWidth(const Part& part);
// The stub of line under a box, with a shape on it.
Face StubFace(std::string_view caption, std::string_view tooltip);
std::string CurveSvg(std::span<const Point> curve, bool has_arrow, std::string_view tooltip);

}  // namespace onnxedit

#endif  // ONNXEDIT_PICTURE_FACES_H_
