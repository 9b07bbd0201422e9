#include "onnxedit/runtime/same_draws.h"

#include <algorithm>
#include <deque>
#include <random>

#include "absl/container/flat_hash_map.h"
#include "onnxedit/model/attributes.h"
#include "onnxedit/ops/op_facts.h"
#include "onnxedit/runtime/fragment.h"
#include "onnxedit/runtime/pairing.h"
#include "onnxedit/runtime/probed_model.h"
#include "onnxedit/shapes.h"
#include "onnxedit/transaction.h"

namespace onnxedit {
namespace {

using Nodes = std::vector<const Node*>;
using Seeds = absl::flat_hash_map<const Node*, int64_t>;

bool Draws(const Model& model, const Node& node) {
  if (!node.Is("Dropout")) return FactsOf(node).Has(kRandom);
  const Value* training = node.input(2);
  if (training == nullptr) return false;
  const std::optional<Tensor> known = InferShapes(model)[*training].static_contents();
  return !known || known->size() != 1 || known->At(0) != 0;
}

// Those that the outputs need, in an order that follows the graph's connections and not its names.
void ListDraws(const Model& model, const Graph& graph, Nodes& draws) {
  const auto is_outer = [&](const Value& value) { return &value.graph() != &graph; };
  for (const Node* node : NodesBehind(graph.outputs(), is_outer)) {
    if (Draws(model, *node)) draws.push_back(node);
    for (const Graph* subgraph : node->subgraphs()) ListDraws(model, *subgraph, draws);
  }
}

// Each call of a function draws numbers of its own, and so needs a node of its own.
Model CopyToSeed(const Model& model) {
  const bool in_function = std::ranges::any_of(model.nodes(), [&](const Node* node) {
    return !node->graph().root().is_main() && Draws(model, *node);
  });
  std::optional<Model> inlined = in_function ? Inlined(model) : std::nullopt;
  return inlined ? *std::move(inlined) : model.Clone();
}

// Gives each node of `theirs` that has no seed yet that of a spare one of `ours` with the same key.
template <typename Key>
void ShareSeeds(Nodes& ours, const Nodes& theirs, Seeds& seeds, Key key) {
  absl::flat_hash_map<std::string, std::deque<const Node*>> spare;
  for (const Node* node : ours) spare[key(*node)].push_back(node);
  for (const Node* node : theirs) {
    std::deque<const Node*>& candidates = spare[key(*node)];
    if (seeds.contains(node) || candidates.empty()) continue;
    const int64_t seed = seeds.at(candidates.front());
    seeds[node] = seed;
    std::erase(ours, candidates.front());
    candidates.pop_front();
  }
}

void SetSeeds(Model& model, const Nodes& nodes, const Seeds& seeds) {
  Transaction edit(model);
  for (const Node* node : nodes) {
    if (node->attribute("seed")) continue;
    const int64_t seed = seeds.at(node);
    // A node that is left without its seed draws other numbers, and the comparison fails.
    edit.SetAttribute(*node, node->Is("Dropout") ? IntAttribute("seed", seed)
                                                 : FloatAttribute("seed", static_cast<float>(seed)))
        .IgnoreError();
  }
  edit.Commit().IgnoreError();
}

}  // namespace

bool DrawsRandomNumbers(const Model& model) {
  return std::ranges::any_of(model.nodes(), [&](const Node* node) { return Draws(model, *node); });
}

SameDraws::SameDraws(const Model& a, const Model& b, uint64_t seed) : a_(a), b_(b) {
  if (!DrawsRandomNumbers(a) && !DrawsRandomNumbers(b)) return;
  seeded_a_ = CopyToSeed(a);
  seeded_b_ = CopyToSeed(b);
  Nodes ours;
  Nodes theirs;
  ListDraws(*seeded_a_, seeded_a_->graph(), ours);
  ListDraws(*seeded_b_, seeded_b_->graph(), theirs);
  // Small or close seeds would give alike first draws. A float holds 24 bits.
  std::mt19937_64 engine(seed);
  const auto next_seed = [&] { return static_cast<int64_t>(engine() >> 40); };
  Seeds seeds;
  for (const Node* node : ours) seeds[node] = next_seed();
  Nodes spare = ours;
  // With the same ops in the same order, any change of names is a rename.
  if (!HaveSameOps(*seeded_a_, *seeded_b_)) {
    ShareSeeds(spare, theirs, seeds,
               [](const Node& node) { return node.output() ? node.output()->name() : ""; });
  }
  ShareSeeds(spare, theirs, seeds, [](const Node& node) { return node.op_type(); });
  // RandomNormalLike of a known shape may have become RandomNormal.
  ShareSeeds(spare, theirs, seeds, [](const Node&) { return ""; });
  for (const Node* node : theirs) seeds.try_emplace(node, next_seed());
  SetSeeds(*seeded_a_, ours, seeds);
  SetSeeds(*seeded_b_, theirs, seeds);
}

}  // namespace onnxedit
