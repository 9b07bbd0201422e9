#include "onnxedit/picture/dot.h"

#include <array>
#include <memory>
#include <mutex>
#include <string>

#include "absl/strings/str_cat.h"
#include "graphviz/gvc.h"

extern "C" gvplugin_library_t gvplugin_dot_layout_LTX_library;

namespace onnxedit {
namespace {

// With the one plugin linked in, Graphviz reads no configuration and needs no fonts.
GVC_t* Context() {
  static const std::array<lt_symlist_t, 2> kPlugins = {
      {{"gvplugin_dot_layout_LTX_library", &gvplugin_dot_layout_LTX_library}, {}}};
  static GVC_t* const kContext = gvContextPlugins(kPlugins.data(), 0);
  return kContext;
}

// Before version 13 its strings are not const.
void Set(void* object, std::string name, std::string value) {
  std::string none;
  agsafeset(object, name.data(), value.data(), none.data());
}

// Graphviz reads numbers in the process's locale, so these have no decimal point.
std::string Inches(int points) { return absl::StrCat(int64_t{points} * 1000 / 72, "e-3"); }

}  // namespace

absl::StatusOr<Placement> RunDot(const Diagram& diagram) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  GVC_t* context = Context();
  agseterr(AGMAX);
  const std::unique_ptr<Agraph_t, decltype(&agclose)> graph(
      agopen(std::string("g").data(), Agdirected, nullptr), agclose);
  Set(graph.get(), "ranksep", Inches(26));
  Set(graph.get(), "nodesep", Inches(18));
  // Bounds on its iterations: the last ones take long, and change little.
  Set(graph.get(), "nslimit", "4");
  Set(graph.get(), "mclimit", "5e-1");

  std::array<Agraph_t*, 3> ranks = {};
  std::vector<Agnode_t*> nodes;
  for (const Diagram::Box& box : diagram.boxes) {
    Agnode_t* node = nodes.emplace_back(agnode(graph.get(), absl::StrCat(nodes.size()).data(), 1));
    Set(node, "shape", "box");
    Set(node, "fixedsize", "true");
    Set(node, "label", "");
    Set(node, "width", Inches(box.width));
    Set(node, "height", Inches(box.height));
    if (box.place == Diagram::Place::kAnywhere) continue;
    Agraph_t*& rank = ranks[static_cast<size_t>(box.place)];
    if (rank == nullptr) {
      std::string name = box.place == Diagram::Place::kTop ? "source" : "sink";
      Set(rank = agsubg(graph.get(), name.data(), 1), "rank", name);
    }
    agsubnode(rank, node, 1);
  }
  std::vector<Agedge_t*> edges;
  for (const auto& [from, to] : diagram.edges) {
    Agedge_t* edge = edges.emplace_back(agedge(graph.get(), nodes[from], nodes[to], nullptr, 1));
    Set(edge, "dir", "none");
    Set(edge, "tailport", "s");
    Set(edge, "headport", "n");
  }
  if (gvLayout(context, graph.get(), "dot") != 0)
    return absl::InternalError("Graphviz cannot lay out this graph");

  const boxf bounds = GD_bb(graph.get());
  const auto top_down = [&](pointf point) {
    return Point{point.x - bounds.LL.x, bounds.UR.y - point.y};
  };
  Placement placement{.size = {bounds.UR.x - bounds.LL.x, bounds.UR.y - bounds.LL.y}};
  for (Agnode_t* node : nodes) placement.centres.push_back(top_down(ND_coord(node)));
  for (Agedge_t* edge : edges) {
    std::vector<Point>& curve = placement.curves.emplace_back();
    if (ED_spl(edge) == nullptr || ED_spl(edge)->size != 1) continue;
    const bezier& spline = ED_spl(edge)->list[0];
    for (size_t i = 0; i < static_cast<size_t>(spline.size); ++i)
      curve.push_back(top_down(spline.list[i]));
  }
  gvFreeLayout(context, graph.get());
  return placement;
}

}  // namespace onnxedit
