# Builds inside onnxedit's own tree, or alone: against an installed onnxedit, or with
# -DONNXEDIT_GIT=URL against a fetched one.
cmake_minimum_required(VERSION 3.25)
project(onnxedit_examples LANGUAGES CXX)

if(ONNXEDIT_GIT)
  include(FetchContent)
  FetchContent_Declare(onnxedit GIT_REPOSITORY ${ONNXEDIT_GIT} GIT_TAG main)
  FetchContent_MakeAvailable(onnxedit)
elseif(NOT TARGET onnxedit::onnxedit)
  find_package(onnxedit REQUIRED COMPONENTS runtime)
endif()

foreach(example converter extract_subgraph patch_relu6 update_model_dims)
  add_executable(${example} ${example}.cc)
  target_link_libraries(${example} PRIVATE onnxedit::onnxedit)
endforeach()

if(TARGET onnxedit::runtime)
  add_executable(greedy_decoder greedy_decoder.cc)
  target_link_libraries(greedy_decoder PRIVATE onnxedit::runtime)
endif()
