// A scene as a file of its own.
#include "absl/strings/str_format.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/picture/scene.h"

namespace onnxedit {

std::string SceneToSvg(const Scene& scene, Theme theme) {
  std::string svg = absl::StrFormat(
      R"(<svg xmlns="http://www.w3.org/2000/svg" class="onnxedit" width="%1$.0f" height="%2$.0f" viewBox="0 0 %1$.0f %2$.0f">)"
      "\n<style>\n%3$s</style>\n"
      R"(<rect class="paper" width="100%%" height="100%%"/>)"
      "\n",
      scene.size.x, scene.size.y, StyleSheet(theme, ".onnxedit"));
  for (const Piece& piece : scene.pieces)
    absl::StrAppendFormat(&svg, "<g transform=\"translate(%.1f %.1f)\">%s</g>\n", piece.corner.x,
                          piece.corner.y, piece.svg);
  return svg + "</svg>\n";
}

absl::StatusOr<std::string> DrawSvg(const Model& model, bool expand, Theme theme) {
  const Outline outline(model);
  Folding folding;
  folding.Suit(outline);
  if (expand) ABSL_RETURN_IF_ERROR(folding.SetAll(outline, outline.root(), true));
  Router router;
  ABSL_ASSIGN_OR_RETURN(const Scene scene, DrawScene(model, outline, folding, router));
  return SceneToSvg(scene, theme);
}

}  // namespace onnxedit
