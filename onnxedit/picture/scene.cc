// Lays out each open part by itself, the innermost first, and joins them at ports on their frames.
#include "onnxedit/picture/scene.h"

#include <algorithm>
#include <map>
#include <memory>

#include "absl/container/flat_hash_set.h"
#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/picture/captions.h"
#include "onnxedit/picture/faces.h"
#include "onnxedit/progress.h"

namespace onnxedit {
namespace {

constexpr int kMargin = 14;
// Past this many on one side of a frame, the rest share one.
constexpr size_t kMostPorts = 16;

using Offsets = absl::flat_hash_map<const Wire*, double>;

// A part as its parent sees it.
struct Block {
  int width = 0;
  int height = 0;
  std::vector<Piece> pieces;
  // Where wires cross the frame, from its middle.
  Offsets entries;
  Offsets exits;
};

double OffsetOf(const Offsets& offsets, const Wire* wire) {
  const auto found = offsets.find(wire);
  return found == offsets.end() ? 0 : found->second;
}

Piece ToPiece(Piece::Layer layer, std::string id, Face face, const Part* part = nullptr) {
  return {layer,
          std::move(id),
          {},
          {static_cast<double>(face.width), static_cast<double>(face.height)},
          std::move(face.svg),
          part};
}

struct Context {
  const Model& model;
  const Outline& outline;
  const Folding& folding;
  Router& router;
  Shapes shapes;
};

// The inside of one open part. Its boxes are the entry ports, the children, and the exit ports.
class Level {
 public:
  Level(const Context& context, const Part& part)
      : context_(context), outline_(context.outline), part_(part) {}

  absl::StatusOr<Block> Draw() && {
    ABSL_RETURN_IF_ERROR(GoOn());
    FindFlows();
    for (size_t i = 0; i < part_.children.size(); ++i) ABSL_RETURN_IF_ERROR(DrawChild(i));
    // The branches of an If start side by side.
    if (part_.node) {
      const int tallest = std::ranges::max_element(children_, {}, &Block::height)->height;
      for (Block& child : children_) child.height = tallest;
    }
    std::vector<Diagram::Box> boxes(EntryPorts(), {8, 0, Diagram::Place::kTop});
    for (const Block& child : children_) boxes.push_back({child.width, child.height});
    boxes.insert(boxes.end(), std::min(exits_.size(), kMostPorts), {8, 0, Diagram::Place::kBottom});
    const std::vector<Link> links = MergeFlows();
    ABSL_ASSIGN_OR_RETURN(const Routing routing, context_.router.Lay(std::move(boxes), links));
    return Assemble(routing, links);
  }

 private:
  // A wire from one child to another; -1 is the outside.
  struct Flow {
    const Wire* wire;
    int from;
    int to;
  };

  int ChildAt(int position) const {
    if (position <= part_.first || position > part_.last) return -1;
    return static_cast<int>(std::ranges::upper_bound(part_.children, position, {}, &Part::first) -
                            part_.children.begin()) -
           1;
  }
  int EntryPorts() const { return static_cast<int>(std::min(entries_.size(), kMostPorts)); }
  int FirstExitPort() const { return EntryPorts() + static_cast<int>(children_.size()); }
  static int PortOf(absl::flat_hash_map<const Wire*, int>& ports, const Wire* wire) {
    return ports.try_emplace(wire, std::min(ports.size(), kMostPorts - 1)).first->second;
  }

  void FindFlows() {
    leaving_.resize(part_.children.size());
    absl::flat_hash_set<std::pair<const Wire*, int>> seen;
    const auto add = [&](const Wire* wire, int from, int to) {
      if (from == to || !seen.emplace(wire, to).second) return;
      flows_.push_back({wire, from, to});
      if (from < 0) PortOf(entries_, wire);
      if (to < 0) PortOf(exits_, wire);
      if (from >= 0 && seen.emplace(wire, -2).second) leaving_[from].push_back(wire);
    };
    for (int position = part_.first + 1; position <= part_.last; ++position) {
      const Part& inner = *outline_.parts()[position];
      const int child = ChildAt(position);
      for (const Value* value : Reads(inner)) {
        if (const Wire* wire = outline_.WireOf(value)) add(wire, ChildAt(wire->producer), child);
      }
      for (const Value* value : Makes(inner)) {
        const Wire* wire = outline_.WireOf(value);
        if (wire && !(part_.Holds(wire->first_reader) && part_.Holds(wire->last_reader)))
          add(wire, child, -1);
      }
    }
  }

  std::string Tooltip(const std::vector<const Wire*>& wires) const {
    const Value& first = *wires[0]->value;
    return absl::StrCat(first.name(), ": ", context_.shapes[first].ToString(),
                        wires.size() > 1 ? absl::StrCat(", and ", wires.size() - 1, " more") : "");
  }

  absl::Status DrawChild(size_t index) {
    const Part& child = *part_.children[index];
    const bool is_open = context_.folding.IsOpen(child);
    Block& block = children_.emplace_back();
    if (is_open) {
      ABSL_ASSIGN_OR_RETURN(block, Level(context_, child).Draw());
    } else {
      Face face = BoxFace(context_.model, outline_, child);
      block = {face.width, face.height};
      block.pieces.push_back(ToPiece(Piece::Layer::kBox, child.id(), std::move(face), &child));
    }
    if (!leaving_[index].empty() && (!is_open || child.node)) AddStub(leaving_[index], block);
    return absl::OkStatus();
  }

  // Writes the shape of what leaves the box under it.
  void AddStub(const std::vector<const Wire*>& wires, Block& block) const {
    const auto caption = [&](const Wire* wire) {
      return ShapeCaption(context_.shapes[*wire->value]);
    };
    std::string text = caption(wires[0]);
    if (!std::ranges::all_of(wires, [&](const Wire* wire) { return caption(wire) == text; }))
      text = Count(std::ssize(wires), "value");
    if (text.empty()) return;
    Face stub = StubFace(text, Tooltip(wires));
    const int width = std::max(block.width, stub.width);
    for (Piece& piece : block.pieces) piece.corner.x += (width - block.width) / 2.0;
    const Point corner = {(width - stub.width) / 2.0, static_cast<double>(block.height)};
    block.width = width;
    block.height += stub.height;
    block.pieces
        .emplace_back(
            ToPiece(Piece::Layer::kLine, outline_.IdOf(*wires[0]->value), std::move(stub)))
        .corner = corner;
  }

  // Flows between the same two points are one link.
  std::vector<Link> MergeFlows() {
    std::vector<Link> links;
    std::map<std::tuple<int, int, double, double>, size_t> places;
    for (const auto& [wire, from, to] : flows_) {
      const Link link = {from < 0 ? entries_[wire] : EntryPorts() + from,
                         to < 0 ? FirstExitPort() + exits_[wire] : EntryPorts() + to,
                         from < 0 ? 0 : OffsetOf(children_[from].exits, wire),
                         to < 0 ? 0 : OffsetOf(children_[to].entries, wire)};
      const auto [place, is_new] =
          places.try_emplace({link.from, link.to, link.from_offset, link.to_offset}, links.size());
      if (is_new) {
        links.push_back(link);
        carried_.emplace_back();
      }
      carried_[place->second].push_back(wire);
    }
    return links;
  }

  Piece DrawLine(std::vector<Point> curve, bool has_arrow,
                 const std::vector<const Wire*>& wires) const {
    const auto [left, right] = std::ranges::minmax(curve, {}, &Point::x);
    const auto [top, bottom] = std::ranges::minmax(curve, {}, &Point::y);
    for (Point& point : curve) point = point + Point{-left.x, -top.y};
    return {Piece::Layer::kLine,
            outline_.IdOf(*wires[0]->value),
            {left.x, top.y},
            {right.x - left.x, bottom.y - top.y},
            CurveSvg(curve, has_arrow, Tooltip(wires))};
  }

  Block Assemble(const Routing& routing, const std::vector<Link>& links) {
    const bool has_frame = part_.parent != nullptr;
    Block block;
    block.width = std::max(static_cast<int>(routing.size.x) + (2 * kMargin), FrameWidth(part_));
    // The gap after the ports serves as margin.
    const int header = has_frame ? kHeaderHeight : 0;
    const Point origin = {(block.width - routing.size.x) / 2,
                          header + (entries_.empty() ? kMargin : 0.0)};
    block.height = static_cast<int>(origin.y + routing.size.y) + (exits_.empty() ? kMargin : 0);
    if (has_frame)
      block.pieces.push_back(ToPiece(Piece::Layer::kFrame, part_.id(),
                                     FrameFace(part_, block.width, block.height), &part_));
    for (size_t i = 0; i < children_.size(); ++i) {
      const Point corner = origin + routing.centres[EntryPorts() + i] +
                           Point{children_[i].width / -2.0, children_[i].height / -2.0};
      for (Piece& piece : children_[i].pieces) {
        piece.corner = piece.corner + corner;
        block.pieces.push_back(std::move(piece));
      }
    }
    for (auto [link, curve, arrives] : routing.routes) {
      for (Point& point : curve) point = point + origin;
      const auto& [from, to, from_offset, to_offset] = links[link];
      if (from < EntryPorts() && std::abs(curve[0].y - (origin.y + routing.centres[from].y)) < 1) {
        // It passes behind the title.
        const Point top = {curve[0].x, part_.node || curve[0].x < FrameWidth(part_) ? header : 0.0};
        curve.insert(curve.begin(), {top, top, curve[0]});
      }
      // An arrow would only interrupt a line that goes on inside a frame.
      const bool goes_on =
          to >= FirstExitPort() || children_[to - EntryPorts()].entries.contains(carried_[link][0]);
      block.pieces.push_back(DrawLine(std::move(curve), arrives && !goes_on, carried_[link]));
    }
    const auto offset = [&](int box) {
      return origin.x + routing.centres[box].x - (block.width / 2.0);
    };
    for (const auto& [wire, port] : entries_) block.entries[wire] = offset(port);
    for (const auto& [wire, port] : exits_) block.exits[wire] = offset(FirstExitPort() + port);
    return block;
  }

  const Context& context_;
  const Outline& outline_;
  const Part& part_;
  std::vector<Flow> flows_;
  absl::flat_hash_map<const Wire*, int> entries_;
  absl::flat_hash_map<const Wire*, int> exits_;
  std::vector<std::vector<const Wire*>> leaving_;  // By child.
  std::vector<std::vector<const Wire*>> carried_;  // By link.
  std::vector<Block> children_;
};

}  // namespace

absl::StatusOr<Scene> DrawScene(const Model& model, const Outline& outline, const Folding& folding,
                                Router& router) {
  const Context context{model, outline, folding, router, InferShapes(model)};
  ABSL_ASSIGN_OR_RETURN(Block block, Level(context, outline.root()).Draw());
  std::ranges::stable_sort(block.pieces, {}, &Piece::layer);
  return Scene{{static_cast<double>(block.width), static_cast<double>(block.height)},
               std::move(block.pieces)};
}

}  // namespace onnxedit
