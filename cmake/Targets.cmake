# The warnings and sanitizers of all of the project's own targets.
function(onnxedit_target target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_EXTENSIONS OFF)
  target_include_directories(${target} PRIVATE ${onnxedit_SOURCE_DIR})
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers -Wno-dangling-else
    -fno-semantic-interposition $<$<BOOL:${ONNXEDIT_WERROR}>:-Werror>)
  if(ONNXEDIT_SANITIZE)
    # With Clang, for libFuzzer. A prebuilt abseil needs NDEBUG_SANITIZER, or its hash tables change
    # their layout.
    set(sanitize -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all)
    target_compile_options(${target} PUBLIC ${sanitize} -DNDEBUG_SANITIZER -D_GLIBCXX_ASSERTIONS)
    target_link_options(${target} PUBLIC ${sanitize})
  endif()
endfunction()

# A library made of all sources in the given folders of onnxedit/.
function(onnxedit_library target)
  list(TRANSFORM ARGN APPEND "/*.cc" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  add_library(${target} STATIC ${sources})
  onnxedit_target(${target})
  # With an older Abseil, every source needs base/older_abseil.h, which precompiled.h includes.
  if(CMAKE_DISABLE_PRECOMPILE_HEADERS AND NOT TARGET absl::status_macros)
    target_compile_options(${target} PRIVATE "SHELL:-include onnxedit/base/older_abseil.h")
  endif()
endfunction()
