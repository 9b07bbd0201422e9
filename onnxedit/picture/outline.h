// A model as a tree of boxes, none of which holds more than a layout can take.
#ifndef ONNXEDIT_PICTURE_OUTLINE_H_
#define ONNXEDIT_PICTURE_OUTLINE_H_

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "onnxedit/model.h"

namespace onnxedit {

struct Part {
  enum class Kind : uint8_t { kNode, kInput, kOutput, kGroup, kBody };

  bool Holds(int position) const { return first <= position && position <= last; }
  // Stays the same through edits that keep the part.
  std::string id() const;

  Kind kind = Kind::kGroup;
  const Node* node = nullptr;
  const Port* port = nullptr;
  std::string label = {};  // Of a group or body.
  Part* parent = nullptr;
  // Producers come first. A node's are its bodies.
  std::vector<Part*> children = {};
  // Its own position in Outline::parts(), and that of its last descendant.
  int first = 0;
  int last = 0;
  int64_t nodes = 0;
  uint32_t key = 0;  // What a group's id is made of.
};

// A value that is not a constant, by the positions of the parts at its ends.
struct Wire {
  const Value* value = nullptr;
  int producer = 0;
  int first_reader = 0;
  int last_reader = 0;
};

class Outline {
 public:
  explicit Outline(const Model& model);

  const Part& root() const { return *parts_[0]; }
  // Depth first.
  std::span<const Part* const> parts() const { return parts_; }
  // Null for a constant, or for what nothing defines or reads.
  const Wire* WireOf(const Value* value) const;

  // Null if there is none. A constant is shown by its first reader.
  const Part* Find(std::string_view id) const;
  const Part* Showing(const Node& node) const;
  const Part* Showing(const Value& value) const;
  const Value* FindValue(std::string_view id) const;
  std::string IdOf(const Value& value) const;

 private:
  Part* AddBody(const Graph& graph, std::string label);
  void Number(Part& part);
  void Connect();

  std::deque<Part> storage_;
  std::vector<const Part*> parts_;
  std::vector<const Graph*> roots_;
  std::vector<const Graph*> scopes_;
  std::vector<const Part*> by_node_;
  absl::flat_hash_map<const Value*, Wire> wires_;
};

// What a node or an output reads, and what a node or an input makes. Entries may be null.
std::vector<const Value*> Reads(const Part& part);
std::vector<const Value*> Makes(const Part& part);

}  // namespace onnxedit

#endif  // ONNXEDIT_PICTURE_OUTLINE_H_
