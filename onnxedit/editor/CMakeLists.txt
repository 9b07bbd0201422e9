file(GLOB sources CONFIGURE_DEPENDS *.cc ../picture/*.cc)
add_library(onnxedit_editor STATIC ${sources})
onnxedit_target(onnxedit_editor)
target_include_directories(onnxedit_editor SYSTEM PRIVATE
  ${ONNXEDIT_HTTPLIB_INCLUDE_DIR} ${ONNXEDIT_GRAPHVIZ_INCLUDE_DIR} ${ONNXEDIT_GRAPHVIZ_INCLUDE_DIR}/graphviz)
target_link_libraries(onnxedit_editor PUBLIC onnxedit_commands PRIVATE absl::crc32c utf8_range::utf8_validity
  ${ONNXEDIT_gvplugin_dot_layout_LIBRARY} ${ONNXEDIT_gvc_LIBRARY} ${ONNXEDIT_cgraph_LIBRARY})
target_precompile_headers(onnxedit_editor PRIVATE ../precompiled.h <nlohmann/json.hpp>)
set_source_files_properties(page_files.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

find_program(ONNXEDIT_NPM npm)
if(NOT ONNXEDIT_NPM)
  message(WARNING "npm is missing, so `onnxedit view` will draw pictures but serve no editor.")
  return()
endif()

set(page ${CMAKE_CURRENT_SOURCE_DIR}/page)
set(built ${CMAKE_CURRENT_BINARY_DIR}/page)
add_custom_command(OUTPUT ${page}/node_modules/.package-lock.json
  COMMAND ${ONNXEDIT_NPM} ci --silent
  DEPENDS ${page}/package-lock.json WORKING_DIRECTORY ${page} COMMENT "Installing the page's packages")
file(GLOB page_sources CONFIGURE_DEPENDS ${page}/src/* ${page}/index.html ${page}/vite.config.ts)
add_custom_command(OUTPUT ${built}/index.html
  COMMAND ${ONNXEDIT_NPM} run --silent build -- --outDir ${built}
  DEPENDS ${page_sources} ${page}/node_modules/.package-lock.json WORKING_DIRECTORY ${page} COMMENT "Building the page")
set_source_files_properties(page_files.cc PROPERTIES
  OBJECT_DEPENDS ${built}/index.html COMPILE_DEFINITIONS ONNXEDIT_PAGE="${built}")
