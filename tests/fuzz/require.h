#ifndef ONNXEDIT_TESTS_FUZZ_REQUIRE_H_
#define ONNXEDIT_TESTS_FUZZ_REQUIRE_H_

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace onnxedit {

inline void Require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "Not so: %s\n", what);
  std::abort();
}

// Each target defines it.
void Fuzz(std::string_view input);

}  // namespace onnxedit

// NOLINTNEXTLINE(misc-definitions-in-headers)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  onnxedit::Fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}

#endif  // ONNXEDIT_TESTS_FUZZ_REQUIRE_H_
