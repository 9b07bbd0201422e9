#include "onnxedit/inspect/match.h"

#include <algorithm>
#include <ranges>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "onnxedit/info.h"

namespace onnxedit {
namespace {

// Hashes of what a node is. They only suggest pairs, which Diff then compares in full.
struct Marks {
  const Node* node;
  size_t op = 0;
  size_t own = 0;         // Its attributes, and the start of its weights.
  size_t upstream = 0;    // The ops that lead to it.
  size_t downstream = 0;  // The ops that it leads to.
  size_t neighbours = 0;  // The ops right before it.
  size_t name = 0;
  const Marks* twin = nullptr;
};

size_t Fingerprint(const Model& model, const Value& constant) {
  size_t hash = absl::HashOf(model.HeaderOf(constant).dims);
  model
      .ReadInPieces(constant, 16,
                    [&](const Tensor& start) {
                      hash = absl::HashOf(hash, start.bytes());
                      return false;
                    })
      .IgnoreError();
  return hash;
}

std::vector<Marks> MarksOf(const Model& model, const Graph& graph) {
  std::vector<Marks> all;
  absl::flat_hash_map<const Value*, size_t> from;
  absl::flat_hash_map<const Value*, size_t> to;
  for (size_t position = 0; const Value* input : graph.inputs()) {
    if (!input->has_data()) from[input] = ++position;
  }
  for (const Node* node : SortedNodes(graph)) {
    if (node->output() && node->output()->has_data()) continue;
    Marks& marks = all.emplace_back(node, absl::HashOf(QualifiedOp(*node)));
    marks.own = marks.upstream = marks.neighbours = marks.op;
    marks.name = absl::HashOf(node->name());
    for (const onnx::AttributeProto& attribute : node->proto().attribute()) {
      marks.own += absl::HashOf(attribute.name(), FormatAttribute(model, attribute));
    }
    for (const Value* input : node->inputs()) {
      const bool computed = input && input->producer() && !input->has_data();
      if (input && input->has_data())
        marks.own = absl::HashOf(marks.own, Fingerprint(model, *input));
      marks.upstream = absl::HashOf(marks.upstream, from[input]);
      marks.neighbours =
          absl::HashOf(marks.neighbours, computed ? input->producer()->op_type() : "");
    }
    for (size_t slot = 0; slot < node->outputs().size(); ++slot) {
      if (node->output(slot)) from[node->output(slot)] = absl::HashOf(marks.upstream, slot);
    }
  }
  for (size_t position = 0; const Value* output : graph.outputs()) to[output] += ++position;
  for (Marks& marks : std::views::reverse(all)) {
    marks.downstream = marks.op;
    for (const Value* output : marks.node->outputs())
      marks.downstream = absl::HashOf(marks.downstream, output ? to[output] : 0);
    for (size_t slot = 0; const Value* input : marks.node->inputs())
      to[input] += absl::HashOf(marks.downstream, slot++);
  }
  return all;
}

// Pairs, in order, the unpaired nodes that agree in the given marks.
template <typename... Fields>
void PairBy(std::vector<Marks>& left, std::vector<Marks>& right, Fields... fields) {
  absl::flat_hash_map<size_t, std::vector<Marks*>> waiting;
  for (Marks& marks : std::views::reverse(right)) {
    if (!marks.twin) waiting[absl::HashOf(marks.op, marks.*fields...)].push_back(&marks);
  }
  for (Marks& marks : left) {
    const auto found =
        marks.twin ? waiting.end() : waiting.find(absl::HashOf(marks.op, marks.*fields...));
    if (found == waiting.end() || found->second.empty()) continue;
    marks.twin = found->second.back();
    found->second.back()->twin = &marks;
    found->second.pop_back();
  }
}

class Matcher {
 public:
  Matcher(const Model& a, const Model& b) : a_(a), b_(b) {}

  Matching Run() {
    MatchScopes(a_.graph(), b_.graph());
    absl::flat_hash_map<std::string, const Graph*> functions;
    for (const Graph* function : b_.functions()) functions[function->path()] = function;
    for (const Graph* function : a_.functions()) {
      if (const Graph* other = functions[function->path()]) MatchScopes(*function, *other);
    }
    return std::move(matching_);
  }

 private:
  void Pair(const Value* left, const Value* right) {
    if (left && right && !matching_.values.contains(left) && taken_.insert(right).second)
      matching_.values[left] = right;
  }

  void MatchInputs(const Graph& a, const Graph& b) {
    std::vector<const Value*> left = a.inputs();
    std::vector<const Value*> right = b.inputs();
    for (const Value* input : a.is_main() ? left : std::vector<const Value*>()) {
      if (const Value* namesake = b.Find(input->name()); namesake && namesake->is_input())
        Pair(input, namesake);
    }
    std::erase_if(left,
                  [&](const Value* input) { return input->has_data() || matching_.Of(*input); });
    std::erase_if(right,
                  [&](const Value* input) { return input->has_data() || taken_.contains(input); });
    for (size_t i = 0; left.size() == right.size() && i < left.size(); ++i) Pair(left[i], right[i]);
  }

  void MatchScopes(const Graph& a, const Graph& b) {
    matching_.scopes.emplace_back(&a, &b);
    MatchInputs(a, b);
    std::vector<Marks> left = MarksOf(a_, a);
    std::vector<Marks> right = MarksOf(b_, b);
    // From the surest evidence to the weakest.
    PairBy(left, right, &Marks::upstream, &Marks::downstream, &Marks::own, &Marks::name);
    PairBy(left, right, &Marks::upstream, &Marks::downstream, &Marks::own);
    PairBy(left, right, &Marks::upstream, &Marks::downstream);
    PairBy(left, right, &Marks::name, &Marks::own);
    PairBy(left, right, &Marks::upstream, &Marks::own);
    PairBy(left, right, &Marks::downstream, &Marks::own);
    PairBy(left, right, &Marks::name);
    PairBy(left, right, &Marks::upstream);
    PairBy(left, right, &Marks::downstream);
    PairBy(left, right, &Marks::neighbours, &Marks::own);
    PairBy(left, right, &Marks::own);
    for (const Marks& marks : left) {
      matching_.nodes.emplace_back(marks.node, marks.twin ? marks.twin->node : nullptr);
      matching_.is_exact &= marks.twin != nullptr;
      if (marks.twin == nullptr) continue;
      const Node& ours = *marks.node;
      const Node& theirs = *marks.twin->node;
      for (size_t slot = 0; slot < ours.outputs().size(); ++slot)
        Pair(ours.output(slot), theirs.output(slot));
      for (const Graph* subgraph : ours.subgraphs()) {
        const auto other = std::ranges::find(theirs.subgraphs(), subgraph->attribute_name(),
                                             &Graph::attribute_name);
        if (other != theirs.subgraphs().end()) MatchScopes(*subgraph, **other);
      }
    }
    for (const Marks& marks : right) {
      if (marks.twin == nullptr) matching_.nodes.emplace_back(nullptr, marks.node);
      matching_.is_exact &= marks.twin != nullptr;
    }
  }

  const Model& a_;
  const Model& b_;
  Matching matching_;
  absl::flat_hash_set<const Value*> taken_;
};

}  // namespace

Matching Match(const Model& a, const Model& b) { return Matcher(a, b).Run(); }

}  // namespace onnxedit
