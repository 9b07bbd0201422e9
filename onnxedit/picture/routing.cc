#include "onnxedit/picture/routing.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <set>

#include "onnxedit/base/errors.h"

namespace onnxedit {
namespace {

// No box lies between two that are this near.
constexpr double kShortGap = 60;

struct Stretch {
  Link ends;
  size_t link;
  bool arrives = true;
  int edge = -1;  // In the diagram, if Graphviz routes it.
};

// About the rank that each box will get.
std::vector<int> Depths(size_t boxes, std::vector<Link> links) {
  std::erase_if(links, [](const Link& link) { return link.from >= link.to; });
  std::ranges::sort(links, {}, &Link::from);
  std::vector<int> depths(boxes);
  for (const Link& link : links) depths[link.to] = std::max(depths[link.to], depths[link.from] + 1);
  // One that reads nothing sinks to its first reader.
  std::vector<int> sunk(boxes, std::numeric_limits<int>::max());
  for (const Link& link : links) sunk[link.from] = std::min(sunk[link.from], depths[link.to] - 1);
  for (const Link& link : links) {
    if (depths[link.from] == 0) depths[link.from] = sunk[link.from];
  }
  return depths;
}

// A value that many ranks read, such as a mask, runs down one trunk with a junction at each.
std::vector<Stretch> Bundle(const std::vector<Link>& links, std::vector<Diagram::Box>& boxes,
                            std::vector<int>& depths) {
  constexpr size_t kFewestJunctions = 3;
  std::map<std::pair<int, double>, std::map<int, std::vector<size_t>>> fans;
  for (size_t i = 0; i < links.size(); ++i)
    fans[{links[i].from, links[i].from_offset}][depths[links[i].to]].push_back(i);
  std::vector<Stretch> stretches;
  for (const auto& [source, by_depth] : fans) {
    auto [tap, offset] = source;
    for (size_t left = by_depth.size(); const auto& [depth, readers] : by_depth) {
      if (--left > 0 && by_depth.size() > kFewestJunctions && depth > depths[tap] + 1) {
        const int junction = static_cast<int>(boxes.size());
        boxes.push_back({1, 0});
        depths.push_back(depth - 1);
        stretches.push_back({{tap, junction, offset}, readers[0], false});
        tap = junction;
        offset = 0;
      }
      for (const size_t i : readers)
        stretches.push_back({{tap, links[i].to, offset, links[i].to_offset}, i});
    }
  }
  return stretches;
}

// Graphviz slows with the ranks that edges cross. It gets the short ones; the rest go straight.
void ChooseEdges(std::vector<Stretch>& stretches, const std::vector<int>& depths,
                 Diagram& diagram) {
  constexpr size_t kMostEdges = 700;
  const auto span = [&](const Stretch& stretch) {
    return depths[stretch.ends.to] - depths[stretch.ends.from];
  };
  std::ranges::stable_sort(stretches, {}, span);
  std::map<std::pair<int, int>, int> chosen;
  int ranks_left = 2500;
  for (Stretch& stretch : stretches) {
    const std::pair ends(stretch.ends.from, stretch.ends.to);
    if (!chosen.contains(ends)) {
      ranks_left -= std::max(span(stretch), 0);
      if (span(stretch) <= 0 || ranks_left < 0 || chosen.size() == kMostEdges) continue;
      chosen[ends] = static_cast<int>(diagram.edges.size());
      diagram.edges.push_back(ends);
    }
    stretch.edge = chosen[ends];
  }
}

// Moves the ends of a curve to where they belong, and has it leave and arrive downwards.
std::vector<Point> Attach(std::vector<Point> curve, Point start, Point end) {
  // Graphviz aims at the middle of a frame. Where the end lies elsewhere, its last turn is of no
  // use.
  while (curve.size() > 4 && std::abs(curve.back().x - end.x) > 2 &&
         end.y - curve.end()[-4].y < kShortGap) {
    curve.erase(curve.end() - 5, curve.end() - 2);
  }
  const bool keeps_course = curve.size() == 4 && end.y - start.y > kShortGap &&
                            std::abs(curve[0].x - start.x) + std::abs(curve[3].x - end.x) < 2;
  if (curve.size() <= 4 && !keeps_course) {
    const double bend = std::clamp(std::abs(end.y - start.y) * 0.7, 12.0, 120.0);
    return {start, {start.x, start.y + bend}, {end.x, end.y - bend}, end};
  }
  curve[1].x += start.x - curve[0].x;
  curve[curve.size() - 2].x += end.x - curve.back().x;
  curve.front() = start;
  curve.back() = end;
  // Graphviz swings back up on its way to a port.
  for (size_t i = 1; i < curve.size(); ++i) {
    const double top = curve[(i - 1) / 3 * 3].y;
    curve[i].y = std::clamp(curve[i].y, top, std::max(curve[(i + 2) / 3 * 3].y, top));
  }
  return curve;
}

// Graphviz aims at the middle of a box. A port that serves one point on a frame moves in line with
// it.
void AlignPorts(const Diagram& diagram, const std::vector<Stretch>& stretches,
                std::vector<Point>& centres) {
  std::vector<int> degrees(centres.size());
  for (const Stretch& stretch : stretches) {
    ++degrees[stretch.ends.from];
    ++degrees[stretch.ends.to];
  }
  for (const Stretch& stretch : stretches) {
    const auto& [from, to, from_offset, to_offset] = stretch.ends;
    const double gap = centres[to].y - centres[from].y -
                       ((diagram.boxes[from].height + diagram.boxes[to].height) / 2.0);
    if (gap > kShortGap) continue;
    if (diagram.boxes[from].place == Diagram::Place::kTop && degrees[from] == 1 && to_offset != 0)
      centres[from].x = centres[to].x + to_offset;
    if (diagram.boxes[to].place == Diagram::Place::kBottom && degrees[to] == 1 && from_offset != 0)
      centres[to].x = centres[from].x + from_offset;
  }
}

}  // namespace

absl::StatusOr<Routing> Router::Lay(std::vector<Diagram::Box> boxes,
                                    const std::vector<Link>& links) {
  constexpr size_t kMostKnown = 4096;
  std::vector<int> depths = Depths(boxes.size(), links);
  std::vector<Stretch> stretches = Bundle(links, boxes, depths);
  Diagram diagram{.boxes = std::move(boxes)};
  ChooseEdges(stretches, depths, diagram);
  if (known_.size() == kMostKnown) known_.clear();
  auto found = known_.find(diagram);
  if (found == known_.end()) {
    ABSL_ASSIGN_OR_RETURN(Placement placed, RunDot(diagram));
    found = known_.emplace(diagram, std::move(placed)).first;
  }
  const Placement& placement = found->second;
  Routing routing{placement.size, placement.centres};
  AlignPorts(diagram, stretches, routing.centres);
  for (const auto& [ends, link, arrives, edge] : stretches) {
    const Point start =
        routing.centres[ends.from] + Point{ends.from_offset, diagram.boxes[ends.from].height / 2.0};
    const Point end =
        routing.centres[ends.to] + Point{ends.to_offset, diagram.boxes[ends.to].height / -2.0};
    routing.routes.push_back(
        {link, Attach(edge < 0 ? std::vector<Point>() : placement.curves[edge], start, end),
         arrives});
  }
  return routing;
}

}  // namespace onnxedit
