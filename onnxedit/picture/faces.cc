#include "onnxedit/picture/faces.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "onnxedit/base/text.h"
#include "onnxedit/picture/captions.h"
#include "onnxedit/picture/style.h"

namespace onnxedit {
namespace {

constexpr int kPad = 9;
constexpr int kRow = 15;
constexpr int kSign = 18;

// XML has no way to write controls, U+FFFE or U+FFFF.
std::string Xml(std::string_view text) {
  return absl::StrReplaceAll(Escape(text), {{"&", "&amp;"},
                                            {"<", "&lt;"},
                                            {">", "&gt;"},
                                            {"\xEF\xBF\xBE", "\\ufffe"},
                                            {"\xEF\xBF\xBF", "\\uffff"}});
}

// In ems, for the character that starts with this byte; a little more than Helvetica's.
double Advance(char byte) {
  const auto code = static_cast<unsigned char>(byte);
  if (code >= 0x80) return code < 0xC0 ? 0 : code < 0xE3 ? 0.62 : 1.05;
  if (std::string_view(" ,.:;!|'/\\()[]ijltfrI-*\"").find(byte) != std::string_view::npos)
    return 0.34;
  if (std::string_view("mwMW@%").find(byte) != std::string_view::npos) return 0.9;
  return absl::ascii_isupper(byte) ? 0.72 : 0.58;
}

// One line, cut short if need be.
struct Line {
  Line(std::string_view source, std::string_view css_class, double size, double most = 240)
      : css_class(css_class) {
    text = Escape(source.substr(0, 400));
    for (size_t i = 0; i < text.size(); ++i) {
      if (Advance(text[i]) > 0 && width > most) {
        text.replace(i, text.npos, "…");
        width += size;
        break;
      }
      width += Advance(text[i]) * size;
    }
  }
  std::string At(double x, int baseline) const {
    return absl::StrFormat(R"(<text class="%s" x="%.0f" y="%d">%s</text>)", css_class, x, baseline,
                           Xml(text));
  }

  std::string_view css_class;
  std::string text;
  double width = 0;
};

Line Title(const Part& part) {
  constexpr double kBold = 12.7;
  if (part.node) return {part.node->op_type(), "op", kBold};
  return {part.port ? part.port->listed().name() : part.label, "name", kBold};
}

int Padded(double width) { return static_cast<int>(std::ceil(width)) + (2 * kPad); }

std::string Rect(std::string_view css_class, double x, int y, double width, int height,
                 int radius) {
  return absl::StrFormat(R"(<rect class="%s" x="%.1f" y="%d" width="%.1f" height="%d" rx="%d"/>)",
                         css_class, x, y, width, height, radius);
}

std::string Tooltip(std::string_view text) {
  return absl::StrCat("<title>", Xml(text.substr(0, 400)), "</title>");
}

// A plus or a minus, which opens or closes the part.
std::string Sign(const Part& part, bool is_open) {
  return absl::StrCat(
      R"(<g class="toggle"><rect width="24" height="24" fill="none" pointer-events="all"/><path class="sign)",
      part.node ? " op" : "", R"(" d="M9 12h8)", is_open ? "" : "M13 8v8", R"("/></g>)");
}

// The coloured band of a node, rounded at the top.
std::string Band(const Node& node, int width) {
  return absl::StrFormat(R"(<path class="%s" d="M0 %dV5a5 5 0 0 1 5-5h%da5 5 0 0 1 5 5V%dz"/>)",
                         FamilyOf(node), kHeaderHeight, width - 10, kHeaderHeight);
}

Face NodeFace(const Model& model, const Part& part) {
  const Line title = Title(part);
  const int indent = part.children.empty() ? 0 : kSign;
  double width = std::max(title.width + indent, 30.0);
  std::string rows;
  int bottom = kHeaderHeight;
  auto captions = NodeRows(model, *part.node);
  if (!part.children.empty()) captions.emplace_back(Count(part.nodes - 1, "node") + " inside", "");
  for (const auto& [key, value] : captions) {
    const Line name(key, "faint", 11, 110);
    const Line rest(value, "row", 11, 170);
    bottom += kRow;
    absl::StrAppend(&rows, name.At(kPad, bottom - 1), rest.At(kPad + name.width + 5, bottom - 1));
    width = std::max(width, name.width + 5 + rest.width);
  }
  Face face{Padded(width), rows.empty() ? bottom : bottom + 6, Tooltip(part.node->name())};
  absl::StrAppend(&face.svg,
                  rows.empty() ? Rect(FamilyOf(*part.node), 0, 0, face.width, face.height, 5)
                               : Rect("card", 0.5, 0, face.width - 1, face.height, 5) +
                                     Band(*part.node, face.width),
                  title.At(kPad + indent, 16), rows, indent > 0 ? Sign(part, false) : "");
  return face;
}

// A stack of cards, with a strip that shows the families of ops inside.
Face GroupFace(const Outline& outline, const Part& part) {
  constexpr size_t kMostNamed = 3;
  std::map<std::string_view, int64_t> families;
  std::vector<std::string_view> named;
  const auto ops = CountOps(outline, part);
  for (const auto& [node, count] : ops) families[FamilyOf(*node)] += count;
  for (const std::string_view family :
       {"control", "layer", "custom", "activation", "normalization", "pooling", "math", "layout"}) {
    for (const auto& [node, count] : ops) {
      if (FamilyOf(*node) == family && named.size() < kMostNamed)
        named.emplace_back(node->op_type());
    }
  }
  const Line title = Title(part);
  const Line summary(absl::StrCat(part.nodes > 0 ? Count(part.nodes, "node")
                                                 : Count(part.last - part.first, "value"),
                                  named.empty() ? "" : " · ", absl::StrJoin(named, ", ")),
                     "faint", 11);
  Face face{Padded(std::max(title.width + kSign, summary.width)), 55, Tooltip(part.label)};
  absl::StrAppend(&face.svg, Rect("card", 4, 8, face.width - 8, 47, 6),
                  Rect("card", 0, 0, face.width, 51, 6), title.At(kPad + kSign, 16),
                  summary.At(kPad, 34), Sign(part, false));
  for (double x = kPad; const auto& [family, count] : families) {
    const double width =
        (face.width - (2.0 * kPad)) * static_cast<double>(count) / static_cast<double>(part.nodes);
    face.svg += Rect(family, x, 41, width, 4, 0);
    x += width;
  }
  return face;
}

}  // namespace

Face BoxFace(const Model& model, const Outline& outline, const Part& part) {
  if (part.node) return NodeFace(model, part);
  if (!part.port) return GroupFace(outline, part);
  const Line title = Title(part);
  const int width = Padded(title.width) + 4;
  return {width, kHeaderHeight,
          absl::StrCat(Tooltip(part.port->listed().name()),
                       Rect("terminal", 0, 0, width, kHeaderHeight, 12), title.At(kPad + 3, 16))};
}

int FrameWidth(const Part& part) { return Padded(Title(part).width + kSign); }

Face FrameFace(const Part& part, int width, int height) {
  return {width, height,
          absl::StrCat(
              Rect("area", 0, 0, width, height, part.node ? 5 : 8), R"(<g class="header">)",
              Tooltip(part.node ? part.node->name() : part.label),
              part.node ? Band(*part.node, width)
                        : absl::StrFormat(
                              R"(<rect width="%d" height="%d" fill="none" pointer-events="all"/>)",
                              width, kHeaderHeight),
              Title(part).At(kPad + kSign, 16), Sign(part, true), "</g>")};
}

Face StubFace(std::string_view caption, std::string_view tooltip) {
  const Line line(caption, "shape", 10, 260);
  const int width = static_cast<int>(line.width / 2) * 2;
  return {width, 17,
          absl::StrCat(Tooltip(tooltip),
                       absl::StrFormat(R"(<path class="wire" d="M%d 0v4"/>)", width / 2),
                       line.At(width / 2.0, 14))};
}

std::string CurveSvg(std::span<const Point> curve, bool has_arrow, std::string_view tooltip) {
  std::string path;
  for (size_t i = 0; i < curve.size(); ++i) {
    const double short_by = has_arrow && i + 2 >= curve.size() ? 5 : 0;
    absl::StrAppendFormat(&path, "%s%.1f %.1f",
                          i == 0   ? "M"
                          : i == 1 ? "C"
                                   : " ",
                          curve[i].x, curve[i].y - short_by);
  }
  std::string svg = absl::StrCat(Tooltip(tooltip), R"(<path class="wire" d=")", path, R"("/>)");
  if (has_arrow)
    absl::StrAppendFormat(&svg, R"(<path class="arrow" d="M%.1f %.1fl-3.2-6h6.4z"/>)",
                          curve.back().x, curve.back().y);
  return svg;
}

}  // namespace onnxedit
