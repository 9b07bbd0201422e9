#ifndef ONNXEDIT_EDIT_REPAIR_GROWTH_H_
#define ONNXEDIT_EDIT_REPAIR_GROWTH_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "onnxedit/edit/repair/repair.h"

namespace onnxedit {

// A value's dims before the edit and now.
struct Sizes {
  // Whether the size is another now, larger or smaller. A symbol that only got a number or a name
  // does not count.
  bool Grew(size_t axis) const {
    return was[axis] != now[axis] && !was[axis].is_opaque() && !now[axis].is_opaque();
  }
  bool AnyGrew() const;
  size_t rank() const { return was.size(); }

  Shape was;  // In today's symbols.
  Shape now;
};

// Where the batch lies: within `axis`, after a factor of `outer`. In [sequence * batch, width],
// `outer` is the old sequence length.
struct BatchPlace {
  size_t axis = 0;
  int64_t outer = 1;
  bool operator==(const BatchPlace&) const = default;
};

// Follows, value by value, how sizes have changed.
class Growth {
 public:
  struct Source {
    const Value* value;
    size_t axis;
  };

  Growth(Inference& inference, const InferenceResult& before, const DimsChange& change);

  // Call once the inputs are inferred. Returns whether any size has grown at all.
  bool Start(const Model& model);

  Inference& inference() const { return inference_; }
  // Says that a value which a repair has added takes the place of `original`.
  void StandsFor(const Value& added, const Value& original) {
    originals_.emplace(&added, &Original(original));
  }
  // Old sizes in today's symbols.
  Dim Was(const Dim& old) const;
  std::optional<Shape> OldDims(const Value& value) const;
  // Nothing if the rank is unknown or has changed.
  std::optional<Sizes> SizesOf(const Value& value) const;
  // Whether its rank or a dim cannot be inferred.
  bool IsOpaque(const Value& value) const;
  // The old dims as numbers, with a large prime for each symbol; for finding positions.
  std::optional<Dims> OldSample(const Value& value) const;
  // Whether it is computed from constants alone, and from no value's shape.
  bool IsLiteral(const Value& value) const;

  // Whether a batch of a fixed size has become another.
  bool batch_grew() const { return old_batch_ > 0; }
  int64_t old_batch() const { return old_batch_; }
  const Dim& new_batch() const { return new_batch_; }
  // The inputs that have the new batch, each with its axis.
  const std::vector<Source>& batch_inputs() const { return batch_inputs_; }

  // Learns from a value that has been inferred. The batch is on `batch_axis`, if anywhere.
  void See(const Value& value, std::optional<size_t> batch_axis);
  // What a size, or the spatial sizes of an image, became elsewhere; nothing if several things.
  std::optional<Dim> Became(const Dim& was) const;
  std::optional<Shape> Became(const Shape& spatial) const;
  // Whether any axis that had this size has another now.
  bool HasChanged(int64_t size) const {
    return size == old_batch_ || became_.contains(Dim(size).ToString());
  }
  // The same, for the axes of inputs of rank 4 or more.
  bool WasSideOfPicture(int64_t size) const { return picture_sides_.contains(size); }
  // A value visible in `scope` that has a dim of that size.
  std::optional<Source> SourceOf(const Dim& size, const Graph& scope) const;

 private:
  const Value& Original(const Value& value) const {
    const auto found = originals_.find(&value);
    return found == originals_.end() ? value : *found->second;
  }

  Inference& inference_;
  const DimsChange& change_;
  // Symbols that the old graph worked with one value of, and so were baked in all the same.
  absl::flat_hash_map<std::string, int64_t> pinned_;
  absl::flat_hash_map<const Value*, const Value*> originals_;
  int64_t old_batch_ = 0;
  Dim new_batch_;
  std::vector<Source> batch_inputs_;
  absl::flat_hash_set<int64_t> picture_sides_;
  absl::flat_hash_map<std::string, std::optional<Shape>> became_;
  absl::flat_hash_map<std::string, std::vector<Source>> sources_;
  mutable absl::flat_hash_map<std::string, int64_t> samples_;
};

}  // namespace onnxedit

#endif  // ONNXEDIT_EDIT_REPAIR_GROWTH_H_
