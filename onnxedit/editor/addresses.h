// How a line of a script names what the user has selected.
#ifndef ONNXEDIT_EDITOR_ADDRESSES_H_
#define ONNXEDIT_EDITOR_ADDRESSES_H_

#include <span>
#include <string_view>

#include "onnxedit/commands/command.h"

namespace onnxedit {

// Whether NAME=VALUE splits after the whole of this name.
bool SplitsWhole(const Model& model, std::string_view name);

// Names and scopes that mean these nodes and no others, a line's worth each. Empty if a node cannot
// be told from another.
Json Targets(const Model& model, std::span<const Node* const> nodes);

}  // namespace onnxedit

#endif  // ONNXEDIT_EDITOR_ADDRESSES_H_
