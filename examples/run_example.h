#ifndef ONNXEDIT_EXAMPLES_RUN_EXAMPLE_H_
#define ONNXEDIT_EXAMPLES_RUN_EXAMPLE_H_

#include <algorithm>
#include <iostream>
#include <span>
#include <string_view>

#include "absl/status/status.h"

// Calls `example` with the program's arguments, one for each word of `usage`.
inline int RunExample(int argc, char** argv, std::string_view usage,
                      absl::Status (*example)(std::span<char*>)) {
  if (argc != std::ranges::count(usage, ' ') + 2) {
    std::cerr << "Usage: " << argv[0] << ' ' << usage << '\n';
    return 2;
  }
  const absl::Status status = example({argv + 1, argv + argc});
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}

#endif  // ONNXEDIT_EXAMPLES_RUN_EXAMPLE_H_
