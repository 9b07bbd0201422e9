#include "onnxedit/ops/op_facts.h"

#include "absl/container/flat_hash_map.h"
#include "onnxedit/model/domains.h"

namespace onnxedit {

const OpFacts& FactsOf(std::string_view domain, std::string_view op_type) {
  static const OpFacts kUnknown;
  static const auto kByName = [] {
    absl::flat_hash_map<std::pair<std::string_view, std::string_view>, const OpFacts*> by_name;
    for (const OpDomain& entry : OpTable()) {
      for (const OpFacts& op : entry.ops) by_name[{entry.name, op.name}] = &op;
    }
    return by_name;
  }();
  const auto found = kByName.find(std::pair(CanonicalDomain(domain), op_type));
  return found == kByName.end() ? kUnknown : *found->second;
}

std::vector<std::string_view> StandardOpsWhere(bool (*test)(const OpFacts&)) {
  std::vector<std::string_view> names;
  for (const OpFacts& op : OpTable().front().ops) {
    if (test(op)) names.push_back(op.name);
  }
  return names;
}

}  // namespace onnxedit
