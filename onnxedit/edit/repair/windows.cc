#include "onnxedit/edit/repair/windows.h"

#include <algorithm>

#include "onnxedit/base/errors.h"
#include "onnxedit/edit/repair/targets.h"
#include "onnxedit/ops/parameters.h"

namespace onnxedit {
namespace {

int64_t Entry(const Node& node, std::string_view attribute, size_t index, int64_t otherwise) {
  const onnx::AttributeProto* list = node.attribute(attribute);
  return list && std::cmp_less(index, list->ints_size()) ? list->ints(static_cast<int>(index))
                                                         : otherwise;
}

// One spatial axis of a window, with the pads of a Pad before it counted in.
struct WindowAxis {
  Dim was;  // Of the picture before all padding.
  Dim now;
  int64_t kernel;
  int64_t stride;
  int64_t pad_before;
  int64_t pad_after;

  bool is_padded() const { return pad_before != 0 || pad_after != 0; }
};

Dims PadsOf(const Model& model, const Growth& growth, const Node& pad) {
  if (const Value* list = ParameterInput(model, pad, "pads")) {
    const std::optional<Tensor> pads = growth.inference().Now(*list).static_contents();
    return pads && growth.IsLiteral(*list) ? pads->ToVector<int64_t>() : Dims();
  }
  const onnx::AttributeProto* pads = pad.attribute("pads");
  return pads ? Dims(pads->ints().begin(), pads->ints().end()) : Dims();
}

std::vector<WindowAxis> AxesOf(const Model& model, const Growth& growth, const Node& node) {
  const std::optional<Sizes> in = growth.SizesOf(*node.input(0));
  if (!in || in->rank() < 3) return {};
  const Node* feeder = node.input(0)->producer();
  Dims outer = feeder && feeder->Is("Pad") ? PadsOf(model, growth, *feeder) : Dims();
  if (outer.size() != 2 * in->rank()) outer.assign(2 * in->rank(), 0);
  std::vector<WindowAxis> axes;
  for (size_t axis = 2; axis < in->rank(); ++axis) {
    const int64_t before = std::clamp<int64_t>(outer[axis], 0, 1 << 30);
    const int64_t after = std::clamp<int64_t>(outer[axis + in->rank()], 0, 1 << 30);
    const auto own_pad = [&](size_t index) {
      return std::clamp<int64_t>(Entry(node, "pads", index, 0), 0, 1 << 30);
    };
    axes.push_back({.was = in->was[axis] - before - after,
                    .now = (in->Grew(axis) ? in->now[axis] : in->was[axis]) - before - after,
                    .kernel = Entry(node, "kernel_shape", axis - 2, 0),
                    .stride = std::max<int64_t>(Entry(node, "strides", axis - 2, 1), 1),
                    .pad_before = before + own_pad(axis - 2),
                    .pad_after = after + own_pad(axis + in->rank() - 4)});
  }
  return axes;
}

absl::Status MakeGlobal(Transaction& edit, const Growth& growth, const Node& pool,
                        const std::vector<WindowAxis>& axes) {
  Shape kernel;
  for (const WindowAxis& axis : axes) kernel.push_back(axis.was);
  onnx::NodeProto global = pool.proto();
  global.clear_attribute();
  global.set_op_type("Global" + pool.op_type());
  edit.Report({"node", pool.name(), pool.op_type() + " " + FormatDims(kernel), global.op_type()});
  ABSL_ASSIGN_OR_RETURN(const Node* added, edit.ReplaceNode(pool, std::move(global)));
  growth.inference().Update(*added);
  return absl::OkStatus();
}

// An adaptive pool is exported as windows that tile the picture. So is an ordinary one, but its
// windows are 2 wide, or 3 for a maximum.
bool MayBeAdaptive(const Node& pool, const WindowAxis& axis) {
  const bool is_ordinary = axis.kernel == 2 || (pool.Is("MaxPool") && axis.kernel <= 3);
  const bool tiles = axis.kernel == axis.stride && ExactDiv(axis.was, axis.stride).is_constant();
  return !axis.is_padded() &&
         ((tiles && !is_ordinary) || (axis.was == axis.kernel && axis.kernel > 1));
}

}  // namespace

absl::Status RepairWindow(Transaction& edit, const Growth& growth, const Node& node) {
  const std::vector<WindowAxis> axes = AxesOf(edit.model(), growth, node);
  const auto has_changed = [](const WindowAxis& axis) {
    return axis.was.is_constant() && axis.was != axis.now;
  };
  if (growth.batch_grew() || std::ranges::none_of(axes, has_changed)) return absl::OkStatus();
  const bool is_pool = !node.Is("Conv");
  const auto covers_all = [](const WindowAxis& axis) {
    return axis.was == axis.kernel && !axis.is_padded();
  };
  const auto is_single = [](const WindowAxis& axis) { return axis.kernel == 1; };
  if (is_pool && std::ranges::all_of(axes, covers_all) && !std::ranges::all_of(axes, is_single) &&
      !node.output(1) && !node.graph().root().function())
    return MakeGlobal(edit, growth, node, axes);
  for (const WindowAxis& axis : axes) {
    if (!has_changed(axis)) continue;
    if (is_pool && MayBeAdaptive(node, axis)) {
      return Refuse(node, "has a kernel of ", axis.kernel, " that tiles the old size, ",
                    axis.was.ToString(), ", and so may stand for an adaptive pool");
    }
    // "Same" padding is uneven only for some remainders of the size.
    const std::optional<int64_t> growth_of_axis = (axis.now - axis.was).constant();
    if (axis.pad_after == axis.pad_before + 1 && growth_of_axis.value_or(0) % axis.stride != 0)
      return Refuse(node, "has uneven pads that may have been worked out from the old size, ",
                    axis.was.ToString());
  }
  return absl::OkStatus();
}

}  // namespace onnxedit
