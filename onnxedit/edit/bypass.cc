#include "onnxedit/edit/bypass.h"

#include <algorithm>

#include "onnxedit/base/errors.h"
#include "onnxedit/base/text.h"
#include "onnxedit/model/index.h"

namespace onnxedit {
namespace {

bool CanTakeName(const Rewriter& edit, const Value& value, const Value& output) {
  return value.producer() && &value.graph() == &output.graph() && !value.is_output() &&
         !edit.index().IsShadowed(output);
}

}  // namespace

bool CanBypass(const Rewriter& edit, const Node& node, const Value& value) {
  const Value& output = *node.output();
  if (output.is_output())
    return CanTakeName(edit, value, output) || !node.Is("Identity") || node.input(0) != &value;
  return std::ranges::all_of(output.uses(), [&](const Use& use) {
    return &use.node->graph() == &value.graph() || use.node->graph().Find(value.name()) == &value;
  });
}

absl::Status Bypass(Rewriter& edit, const Node& node, const Value& value) {
  const Value& output = *node.output();
  for (const Value* other : node.outputs().subspan(1)) {
    if (other && !other->is_unused())
      return Refused("its output ", Quote(other->name()), " is needed too");
  }
  if (!output.is_output()) {
    ABSL_RETURN_IF_ERROR(edit.ReplaceUses(output, value));
    return edit.RemoveNode(node);
  }
  if (!CanTakeName(edit, value, output)) {
    onnx::NodeProto link;
    link.set_op_type("Identity");
    link.add_input(value.name());
    link.add_output(output.name());
    return edit.ReplaceNode(node, std::move(link)).status();
  }
  edit.index().RemoveNode(node);
  // The output's own declaration stays, and the inner one goes.
  for (const Port* port : std::vector(value.ports().begin(), value.ports().end()))
    edit.index().RemovePort(*port);
  edit.index().Rename(value, std::string(output.name()));
  return absl::OkStatus();
}

}  // namespace onnxedit
