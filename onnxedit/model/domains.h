// The standard domain has two spellings.
#ifndef ONNXEDIT_MODEL_DOMAINS_H_
#define ONNXEDIT_MODEL_DOMAINS_H_

#include <string>
#include <string_view>

namespace onnxedit {

// As ONNX's schemas have it: empty for the standard one.
inline std::string_view CanonicalDomain(std::string_view domain) {
  return domain == "ai.onnx" ? "" : domain;
}
// As people know it.
inline std::string DomainName(const std::string& domain) {
  return domain.empty() ? "ai.onnx" : domain;
}

}  // namespace onnxedit

#endif  // ONNXEDIT_MODEL_DOMAINS_H_
