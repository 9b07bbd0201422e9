// Graphviz's layered layout, of boxes alone.
#ifndef ONNXEDIT_PICTURE_DOT_H_
#define ONNXEDIT_PICTURE_DOT_H_

#include <compare>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace onnxedit {

struct Point {
  Point operator+(const Point& other) const { return {x + other.x, y + other.y}; }

  double x = 0;
  double y = 0;
};

struct Diagram {
  enum class Place : uint8_t { kAnywhere, kTop, kBottom };
  struct Box {
    int width;
    int height;
    Place place = Place::kAnywhere;
    auto operator<=>(const Box&) const = default;
  };

  auto operator<=>(const Diagram&) const = default;

  std::vector<Box> boxes;
  // From the bottom of one box to the top of another. They form no cycle.
  std::vector<std::pair<int, int>> edges;
};

struct Placement {
  Point size;
  std::vector<Point> centres;
  // Cubic Bézier curves: a start, and then three points each. Empty where none was found.
  std::vector<std::vector<Point>> curves;
};

// Seconds for thousands of boxes. Thread-safe.
absl::StatusOr<Placement> RunDot(const Diagram& diagram);

}  // namespace onnxedit

#endif  // ONNXEDIT_PICTURE_DOT_H_
