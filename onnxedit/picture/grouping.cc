#include "onnxedit/picture/grouping.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <queue>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace onnxedit {
namespace {

constexpr size_t kSmallestGroup = 3;
constexpr size_t kMostChildren = 250;
constexpr size_t kDeepestScope = 16;

using Scope = std::vector<std::string_view>;
using Members = std::vector<int>;
using LeastFirst = std::priority_queue<int, std::vector<int>, std::greater<>>;

// "['', 'encoder', 'encoder.layers', 'add_1']", as PyTorch's dynamo exporter records it.
Scope RecordedScope(std::string_view list) {
  const std::vector<std::string_view> pieces = absl::StrSplit(list, '\'');
  Scope scope;
  std::string_view outer;
  for (size_t i = 1; i + 2 < pieces.size(); i += 2) {
    const std::string_view own = absl::StripPrefix(absl::StripPrefix(pieces[i], outer), ".");
    if (!own.empty()) scope.push_back(own);
    outer = pieces[i];
  }
  return scope;
}

// Nothing if the node's name does not tell.
std::optional<Scope> ScopeOf(const Node& node) {
  std::optional<Scope> scope;
  const std::string_view name = node.name();
  if (const size_t end = name.rfind('/'); end != name.npos)
    scope = absl::StrSplit(name.substr(0, end), '/', absl::SkipEmpty());
  for (const auto& entry : node.proto().metadata_props()) {
    if (entry.key() == "pkg.torch.onnx.name_scopes") scope = RecordedScope(entry.value());
  }
  if (scope && scope->size() > kDeepestScope) scope->resize(kDeepestScope);
  return scope;
}

// Narrows `scope` to what it has in common with `other`.
void Meet(std::optional<Scope>& scope, const std::optional<Scope>& other) {
  if (!scope) scope = other;
  if (scope && other) scope->erase(std::ranges::mismatch(*scope, *other).in1, scope->end());
}

class Grouper {
 public:
  Grouper(const std::vector<Part*>& parts, std::deque<Part>& storage)
      : items_(parts.size()), storage_(storage) {
    absl::flat_hash_map<const Value*, int> producers;
    producers.reserve(parts.size());
    for (int i = 0; i < std::ssize(parts); ++i) {
      const Part& part = *(items_[i].part = parts[i]);
      if (part.node) items_[i].scope = ScopeOf(*part.node);
      for (const Value* value : part.node ? part.node->Dependencies() : Reads(part)) {
        const auto found = producers.find(value);
        if (value == nullptr || found == producers.end()) continue;
        items_[i].producers.push_back(found->second);
        items_[found->second].readers.push_back(i);
      }
      for (const Value* value : Makes(part)) producers[value] = i;
    }
    PlaceUnscoped();
  }

  std::vector<Part*> Group(const Members& members) {
    std::vector<Members> pieces = SplitConvex(members, Cluster(members));
    if (members.size() > kMostChildren) GatherLoose(pieces);
    std::vector<int> crossings =
        pieces.size() > kMostChildren ? Crossings(pieces) : std::vector<int>();
    std::vector<Part*> children;
    for (const Members& piece : pieces) {
      if (piece.size() == 1) {
        children.push_back(items_[piece[0]].part);
        continue;
      }
      const std::string_view name = NextScope(piece[0]);
      Part& group =
          storage_.emplace_back(Part{.label = std::string(name.empty() ? "other nodes" : name)});
      for (const int member : piece) ++items_[member].depth;
      group.children = Group(piece);
      children.push_back(&group);
    }
    return GroupByPosition(children, storage_, std::move(crossings));
  }

 private:
  struct Item {
    Part* part = nullptr;
    std::optional<Scope> scope;
    size_t depth = 0;  // How much of the scope the groups around it have used.
    absl::InlinedVector<int, 2> producers;
    absl::InlinedVector<int, 2> readers;
    // Scratch space: the pass that it takes part in, and its state there.
    int pass = 0;
    int cluster = 0;
    int waits = 0;
  };

  // Added and generated nodes join the scope of their neighbours.
  void PlaceUnscoped() {
    std::vector<std::optional<Scope>> from(items_.size());
    std::vector<std::optional<Scope>> to(items_.size());
    const auto gather = [&](auto& known, size_t i, const auto& neighbours) {
      if (items_[i].scope) return;
      for (const int other : neighbours)
        Meet(known[i], items_[other].scope ? items_[other].scope : known[other]);
    };
    for (size_t i = 0; i < items_.size(); ++i) gather(from, i, items_[i].producers);
    for (size_t i = items_.size(); i-- > 0;) gather(to, i, items_[i].readers);
    for (size_t i = 0; i < items_.size(); ++i) {
      Meet(items_[i].scope, from[i]);
      Meet(items_[i].scope, to[i]);
    }
  }

  std::string_view NextScope(int member) const {
    const Item& item = items_[member];
    return item.scope && item.depth < item.scope->size() ? (*item.scope)[item.depth] : "";
  }

  // Numbers the members by their next scope, and returns how many numbers there are.
  int Cluster(const Members& members) {
    absl::flat_hash_map<std::string_view, size_t> sizes;
    for (const int member : members) ++sizes[NextScope(member)];
    for (const auto& [name, size] : sizes) {
      // A frame around nearly everything tells nothing.
      const size_t rest = members.size() - size;
      if (name.empty() || size <= rest || (rest > 2 && rest * 6 > size)) continue;
      for (const int member : members) items_[member].depth += NextScope(member) == name ? 1 : 0;
      return Cluster(members);
    }
    absl::flat_hash_map<std::string_view, int> numbers;
    int count = 0;
    for (const int member : members) {
      const std::string_view name = NextScope(member);
      const bool alone = name.empty() || sizes[name] < kSmallestGroup;
      items_[member].cluster = alone ? count : numbers.try_emplace(name, count).first->second;
      if (items_[member].cluster == count) ++count;
    }
    return count;
  }

  // A topological sort of the clusters. Where each waits for another, the first gives what it can.
  std::vector<Members> SplitConvex(const Members& members, int clusters) {
    const int pass = ++passes_;
    std::vector<int> outside_waits(clusters);
    std::vector<Members> ready(clusters);
    for (const int member : members) {
      Item& item = items_[member];
      item.pass = pass;
      item.waits = 0;
      for (const int producer : item.producers) {
        if (items_[producer].pass != pass) continue;
        ++item.waits;
        if (items_[producer].cluster != item.cluster) ++outside_waits[item.cluster];
      }
      if (item.waits == 0) ready[item.cluster].push_back(member);
    }
    LeastFirst whole;
    for (int cluster = 0; cluster < clusters; ++cluster) {
      if (outside_waits[cluster] == 0) whole.push(cluster);
    }
    std::vector<Members> pieces;
    for (auto next = members.begin(); next != members.end();) {
      const int cluster = whole.empty() ? items_[*next].cluster : whole.top();
      if (!whole.empty()) whole.pop();
      Members piece = std::exchange(ready[cluster], {});
      for (size_t i = 0; i < piece.size(); ++i) {
        items_[piece[i]].pass = 0;
        for (const int reader : items_[piece[i]].readers) {
          Item& item = items_[reader];
          if (item.pass != pass) continue;
          if (--item.waits == 0)
            (item.cluster == cluster ? piece : ready[item.cluster]).push_back(reader);
          if (item.cluster != cluster && --outside_waits[item.cluster] == 0)
            whole.push(item.cluster);
        }
      }
      std::ranges::sort(piece);
      if (piece.size() >= kSmallestGroup) {
        pieces.push_back(std::move(piece));
      } else {
        for (const int member : piece) pieces.push_back({member});
      }
      while (next != members.end() && items_[*next].pass != pass) ++next;
    }
    return pieces;
  }

  // Between a large model's scopes lie runs of arithmetic on shapes and masks, which would hide
  // them.
  void GatherLoose(std::vector<Members>& pieces) const {
    constexpr int kShortestRun = 6;
    if (std::ranges::count_if(pieces, [](const Members& piece) { return piece.size() > 1; }) < 2)
      return;
    const auto is_scoped = [&](const Members& piece) { return !NextScope(piece[0]).empty(); };
    std::vector<Members> gathered;
    for (auto next = pieces.begin(); next != pieces.end();) {
      const auto end = std::find_if(next, pieces.end(), is_scoped);
      if (end - next >= kShortestRun && end - next <= static_cast<int>(kMostChildren)) {
        for (gathered.emplace_back(); next != end; ++next) gathered.back().push_back(next->front());
        std::ranges::sort(gathered.back());
      }
      while (next != pieces.end() && next <= end) gathered.push_back(std::move(*next++));
    }
    pieces = std::move(gathered);
  }

  // How many of the members so far are still to be read, after each piece.
  std::vector<int> Crossings(const std::vector<Members>& pieces) {
    const int pass = ++passes_;
    std::vector<int> changes(pieces.size());
    for (int i = static_cast<int>(pieces.size()); i-- > 0;) {
      for (const int member : pieces[i]) {
        int last = i;
        for (const int reader : items_[member].readers) {
          if (items_[reader].pass == pass) last = std::max(last, items_[reader].cluster);
        }
        ++changes[i];
        --changes[last];
        items_[member].pass = pass;
        items_[member].cluster = i;
      }
    }
    std::partial_sum(changes.begin(), changes.end(), changes.begin());
    return changes;
  }

  std::vector<Item> items_;
  std::deque<Part>& storage_;
  int passes_ = 0;
};

std::vector<Part*> Cut(std::span<Part* const> parts, std::span<const int> crossings,
                       const std::string& prefix, std::deque<Part>& storage) {
  constexpr size_t kUsualSize = 60;
  constexpr size_t kUsualCount = 24;
  if (parts.size() <= (prefix.empty() ? kMostChildren : 2 * kUsualSize))
    return {parts.begin(), parts.end()};
  const size_t size = std::max(kUsualSize, parts.size() / kUsualCount);
  std::vector<Part*> groups;
  while (!parts.empty()) {
    size_t length = parts.size();
    if (length > size * 3 / 2) {
      // Of equally good places, the one that leaves the longest group.
      const auto window = crossings.subspan(size * 2 / 3, size / 2);
      length = std::min_element(window.rbegin(), window.rend()).base() - crossings.begin();
    }
    const std::string number = absl::StrCat(prefix, groups.size() + 1);
    groups.push_back(&storage.emplace_back(Part{
        .label = "part " + number,
        .children = Cut(parts.first(length), crossings.first(length), number + ".", storage)}));
    parts = parts.subspan(length);
    crossings = crossings.subspan(length);
  }
  return groups;
}

}  // namespace

std::vector<Part*> GroupParts(const std::vector<Part*>& parts, std::deque<Part>& storage) {
  Members all(parts.size());
  std::iota(all.begin(), all.end(), 0);
  return Grouper(parts, storage).Group(all);
}

std::vector<Part*> GroupByPosition(const std::vector<Part*>& parts, std::deque<Part>& storage,
                                   std::vector<int> crossings) {
  crossings.resize(parts.size());
  return Cut(parts, crossings, "", storage);
}

}  // namespace onnxedit
