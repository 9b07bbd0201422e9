#include "onnxedit/runtime/parts.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace onnxedit {
namespace {

bool ConsumePartSuffix(std::string_view& name) {
  for (const std::string_view suffix : {kEmptyOptional, kMapKeys, kMapValues}) {
    if (absl::ConsumeSuffix(&name, suffix)) return true;
  }
  if (!name.ends_with(']')) return false;
  const size_t bracket = name.substr(0, name.size() - 1).find_last_not_of("0123456789");
  if (bracket == name.npos || name[bracket] != '[') return false;
  name = name.substr(0, bracket);
  return true;
}

}  // namespace

std::string ElementName(std::string_view sequence, size_t index) {
  return absl::StrCat(sequence, "[", index, "]");
}

std::string_view EmptinessOf(std::string_view part) {
  if (part.ends_with(kEmptySequence)) return "an empty sequence";
  return part.ends_with(kEmptyOptional) ? "an empty optional" : "";
}

std::string_view OwnerOf(std::string_view part,
                         absl::FunctionRef<bool(std::string_view)> is_value) {
  while (!is_value(part)) {
    if (!ConsumePartSuffix(part)) return "";
  }
  return part;
}

const Value* OwnerOf(std::string_view part, const Model& model) {
  const Value* owner = nullptr;
  OwnerOf(part, [&](std::string_view name) {
    owner = model.graph().Find(name);
    return owner != nullptr;
  });
  return owner;
}

std::string_view StemOf(std::string_view part) {
  while (ConsumePartSuffix(part)) {
  }
  return part;
}

NamedTensors Renamed(const NamedTensors& parts, const Model& owner, const NameMap& names) {
  absl::flat_hash_map<std::string_view, std::vector<const NamedTensors::value_type*>> by_owner;
  for (const auto& part : parts) {
    if (const Value* value = OwnerOf(part.first, owner)) by_owner[value->name()].push_back(&part);
  }
  NamedTensors renamed;
  for (const auto& [from, to] : names) {
    for (const auto* part : by_owner[from])
      renamed.emplace_back(to + part->first.substr(from.size()), part->second);
  }
  return renamed;
}

const onnx::TypeProto::Tensor& TensorTypeIn(const onnx::TypeProto& type) {
  if (type.has_optional_type()) return TensorTypeIn(type.optional_type().elem_type());
  if (type.has_sequence_type()) return TensorTypeIn(type.sequence_type().elem_type());
  return type.tensor_type();
}

}  // namespace onnxedit
