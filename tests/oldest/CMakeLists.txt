# A converter that has ONNX, protobuf and Abseil already, and then takes in onnxedit: from its
# source if ONNXEDIT_SOURCE names that, and else from an installation.
cmake_minimum_required(VERSION 3.25)
project(host LANGUAGES CXX)

find_package(Protobuf MODULE REQUIRED)
find_package(absl CONFIG REQUIRED)
set(ONNX_USE_PROTOBUF_SHARED_LIBS ON CACHE BOOL "")
set(ONNX_USE_UNITY_BUILD ON CACHE BOOL "")
add_subdirectory(${ONNX_SOURCE} onnx EXCLUDE_FROM_ALL SYSTEM)
# In ONNX 1.18 these define names that the other sources define too.
file(GLOB_RECURSE old_schemas ${ONNX_SOURCE}/onnx/defs/old.cc)
set_source_files_properties(${old_schemas} TARGET_DIRECTORY onnx PROPERTIES UNITY_GROUP old)

if(ONNXEDIT_SOURCE)
  include(FetchContent)
  set(ONNXEDIT_BUILD_RUNTIME ON)
  set(ONNXEDIT_INSTALL ON)
  FetchContent_Declare(onnxedit SOURCE_DIR ${ONNXEDIT_SOURCE})
  FetchContent_MakeAvailable(onnxedit)

  # The C++ tests, less the one that needs the command's scripts.
  find_package(GTest CONFIG REQUIRED)
  file(GLOB_RECURSE tests CONFIGURE_DEPENDS ../*_test.cc)
  list(FILTER tests EXCLUDE REGEX random_edits_test)
  add_executable(tests ${tests} ../support.cc)
  target_include_directories(tests PRIVATE ${ONNXEDIT_SOURCE})
  target_compile_definitions(tests PRIVATE ONNXEDIT_CASES="${ONNXEDIT_SOURCE}/tests/cases")
  target_link_libraries(tests PRIVATE onnxedit::runtime GTest::gmock_main)
  target_precompile_headers(tests PRIVATE ${ONNXEDIT_SOURCE}/onnxedit/precompiled.h ../support.h)
else()
  find_package(onnxedit REQUIRED COMPONENTS runtime)
endif()

add_executable(host host.cc)
target_link_libraries(host PRIVATE onnx protobuf::libprotobuf absl::strings onnxedit::runtime)
