#include "onnxedit/edit/repair/positions.h"

#include <algorithm>
#include <limits>

#include "onnxedit/base/errors.h"
#include "onnxedit/edit/repair/targets.h"
#include "onnxedit/model/attributes.h"
#include "onnxedit/ops/parameters.h"

namespace onnxedit {
namespace {

class PositionRepairer {
 public:
  PositionRepairer(Transaction& edit, const Growth& growth)
      : edit_(edit), growth_(growth), inference_(growth.inference()) {}

  absl::Status Slice(const Node& node, std::optional<BatchPlace> batch) {
    const std::optional<Sizes> in = growth_.SizesOf(*node.input(0));
    const std::optional<Dims> axes = BakedNumbers(node, "axes");
    const std::optional<Dims> starts = BakedNumbers(node, "starts");
    const std::optional<Dims> old = BakedNumbers(node, "ends");
    if (!in || !axes || !old) return absl::OkStatus();
    Dims ends = *old;
    for (size_t i = 0; i < ends.size(); ++i) {
      const std::optional<size_t> axis = Axis(i < axes->size() ? (*axes)[i] : i, in->rank());
      if (!axis || !in->Grew(*axis)) continue;
      if (batch && batch->axis == *axis) {
        // No end that lay at or past the old batch was meant to cut it.
        const bool cuts_now = !Dim(ends[i]).IsAtLeast(in->now[*axis]);
        if (Dim(ends[i]).IsAtLeast(in->was[*axis]) && cuts_now &&
            inference_.Now(*node.output()).dims.value_or(Shape(in->rank()))[*axis] !=
                in->now[*axis])
          ends[i] = std::numeric_limits<int32_t>::max();
      } else if (in->was[*axis] == ends[i] && !Dim(ends[i]).IsAtLeast(in->now[*axis])) {
        return Refuse(node, "ends at the old size, ", ends[i],
                      ", which may be a limit or may mean the end");
      } else if (!growth_.batch_grew()) {
        const int64_t start = starts && i < starts->size() ? (*starts)[i] : 0;
        const Dim last = in->was[*axis] - 1;
        if (last.IsAtLeast(2) && (last == start || last == ends[i]))
          return Refuse(node, "cuts at ", last.ToString(), ", which may mean the last position");
        if (start > 0 && Dim(start).IsAtLeast(in->now[*axis]) && last.IsAtLeast(start))
          return Refuse(node, "starts at ", start, ", which is past the new size");
        // Such as the border between two feature maps that were joined.
        for (const int64_t bound : {ends[i], start}) {
          if (bound > 1 && in->was[*axis] != bound && growth_.HasChanged(bound))
            return Refuse(node, "cuts at ", bound, ", which was the size of another axis");
        }
      }
    }
    return ends == *old ? absl::OkStatus() : SetEnds(node, *old, ends);
  }

  // A trace writes x[:, n - 1] with the number.
  absl::Status Gather(const Node& node) {
    const std::optional<int64_t> size =
        OldSizeOfGrown(*node.input(0), node.IntAttribute("axis", 0));
    const std::optional<Dims> indices = node.input(1) ? BakedNumbers(*node.input(1)) : std::nullopt;
    if (size <= 1 || !indices || std::ranges::count(*indices, *size - 1) == 0)
      return absl::OkStatus();
    return Refuse(node, "picks position ", *size - 1, ", which may mean the last one");
  }

  // A trace writes a sort as the top n.
  absl::Status TopK(const Node& node) {
    const std::optional<int64_t> size =
        OldSizeOfGrown(*node.input(0), node.IntAttribute("axis", -1));
    if (size <= 1 || BakedNumbers(node, "k") != Dims{*size}) return absl::OkStatus();
    return Refuse(node, "takes the top ", *size, ", which may be a limit or may mean all");
  }

 private:
  // A parameter's numbers, if the edit has left them as they were.
  std::optional<Dims> BakedNumbers(const Node& node, std::string_view name) {
    const Value* list = ParameterInput(edit_.model(), node, name);
    if (list == nullptr) {
      const onnx::AttributeProto* attribute = node.attribute(name);
      if (attribute && attribute->has_i()) return Dims{attribute->i()};
      return attribute ? Dims(attribute->ints().begin(), attribute->ints().end()) : Dims();
    }
    return BakedNumbers(*list);
  }
  std::optional<Dims> BakedNumbers(const Value& list) {
    const std::optional<Tensor> now = inference_.Now(list).static_contents();
    return now && now == inference_.Before(list).static_contents()
               ? std::optional(now->ToVector<int64_t>())
               : std::nullopt;
  }

  // The old size of an input's axis, if it has grown and does not hold the batch.
  std::optional<int64_t> OldSizeOfGrown(const Value& value, int64_t signed_axis) {
    const std::optional<Sizes> sizes = growth_.SizesOf(value);
    const std::optional<size_t> axis = sizes ? Axis(signed_axis, sizes->rank()) : std::nullopt;
    return axis && sizes->Grew(*axis) && !growth_.batch_grew() ? sizes->was[*axis].constant()
                                                               : std::nullopt;
  }

  absl::Status SetEnds(const Node& slice, const Dims& old, const Dims& ends) {
    if (const Value* list = ParameterInput(edit_.model(), slice, "ends")) {
      ABSL_ASSIGN_OR_RETURN(const Tensor tensor,
                            Tensor::Vector(ends).Cast(inference_.Now(*list).element_type));
      ABSL_ASSIGN_OR_RETURN(
          const Value* added,
          edit_.AddConstant(slice.graph(), edit_.UniqueName(list->name()), tensor));
      ABSL_RETURN_IF_ERROR(edit_.SetInput(slice, 2, added));
      edit_.RemoveUnused({&list, 1});
    } else {
      ABSL_RETURN_IF_ERROR(edit_.SetAttribute(slice, IntsAttribute("ends", ends)));
    }
    edit_.Report({"Slice target", slice.name(), FormatDims(Shape(old.begin(), old.end())),
                  FormatDims(Shape(ends.begin(), ends.end()))});
    return absl::OkStatus();
  }

  Transaction& edit_;
  const Growth& growth_;
  Inference& inference_;
};

}  // namespace

absl::Status RepairPositions(Transaction& edit, const Growth& growth, const Node& node,
                             std::optional<BatchPlace> batch) {
  PositionRepairer repairer(edit, growth);
  if (node.Is("Slice")) return repairer.Slice(node, batch);
  return node.Is("Gather") ? repairer.Gather(node) : repairer.TopK(node);
}

}  // namespace onnxedit
