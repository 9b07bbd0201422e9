#ifndef ONNXEDIT_RUNTIME_BY_NAME_H_
#define ONNXEDIT_RUNTIME_BY_NAME_H_

#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "onnxedit/tensor.h"

namespace onnxedit {

// NamedTensors::Find for a loop, for as long as the list stays as it is.
class ByName {
 public:
  explicit ByName(const NamedTensors& tensors) {
    for (const auto& [name, tensor] : tensors) index_.try_emplace(name, &tensor);
  }
  const Tensor* Find(std::string_view name) const {
    const auto found = index_.find(name);
    return found == index_.end() ? nullptr : found->second;
  }

 private:
  absl::flat_hash_map<std::string_view, const Tensor*> index_;
};

}  // namespace onnxedit

#endif  // ONNXEDIT_RUNTIME_BY_NAME_H_
