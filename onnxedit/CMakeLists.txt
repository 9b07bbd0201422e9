onnxedit_library(onnxedit base tensor model io ops shape edit inspect)
add_library(onnxedit::onnxedit ALIAS onnxedit)
target_include_directories(onnxedit PUBLIC
  $<BUILD_INTERFACE:${onnxedit_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# ONNX's target has two names, so onnxeditConfig.cmake links the one that it finds.
target_link_libraries(onnxedit
  PUBLIC $<BUILD_INTERFACE:${onnxedit_ONNX_target}>
    protobuf::libprotobuf absl::flat_hash_map absl::function_ref absl::inlined_vector absl::statusor
    $<TARGET_NAME_IF_EXISTS:absl::status_macros>
  PRIVATE absl::cord absl::str_format absl::strings)
target_precompile_headers(onnxedit PRIVATE precompiled.h)

if(ONNXEDIT_BUILD_RUNTIME)
  onnxedit_library(onnxedit_runtime runtime simplify precision)
  set_source_files_properties(precision/kernels.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
  add_library(onnxedit::runtime ALIAS onnxedit_runtime)
  set_target_properties(onnxedit_runtime PROPERTIES EXPORT_NAME runtime)
  # ONNX Runtime is loaded when first needed, so only its header is taken here.
  target_include_directories(onnxedit_runtime SYSTEM PRIVATE ${ONNXEDIT_ORT_INCLUDE_DIR})
  target_link_libraries(onnxedit_runtime PUBLIC onnxedit PRIVATE hwy::hwy miniz::miniz ${CMAKE_DL_LIBS})
  target_precompile_headers(onnxedit_runtime PRIVATE precompiled.h)
endif()

if(ONNXEDIT_BUILD_CLI)
  onnxedit_library(onnxedit_commands commands)
  target_link_libraries(onnxedit_commands PUBLIC onnxedit_runtime nlohmann_json::nlohmann_json PRIVATE CLI11::CLI11)
  target_precompile_headers(onnxedit_commands PRIVATE precompiled.h <nlohmann/json.hpp>)

  add_subdirectory(editor)

  file(GLOB sources CONFIGURE_DEPENDS cli/*.cc)
  add_executable(onnxedit_cli ${sources})
  onnxedit_target(onnxedit_cli)
  set_target_properties(onnxedit_cli PROPERTIES OUTPUT_NAME onnxedit)
  target_compile_definitions(onnxedit_cli PRIVATE ONNXEDIT_VERSION="${PROJECT_VERSION}")
  target_link_libraries(onnxedit_cli PRIVATE onnxedit_editor)
  target_precompile_headers(onnxedit_cli PRIVATE precompiled.h <nlohmann/json.hpp>)
endif()

if(ONNXEDIT_BUILD_PYTHON)
  add_subdirectory(python)
endif()
