find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
if(NOT nanobind_ROOT)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_package(nanobind 2.12 CONFIG REQUIRED)

# The extension is the package's __init__, so importing it runs no Python code.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
nanobind_add_module(onnxedit_python NB_SUPPRESS_WARNINGS ${sources})
onnxedit_target(onnxedit_python)
set(package ${PROJECT_BINARY_DIR}/python/onnxedit)
set_target_properties(onnxedit_python PROPERTIES
  OUTPUT_NAME __init__ LIBRARY_OUTPUT_DIRECTORY ${package})
target_link_libraries(onnxedit_python PRIVATE onnxedit_editor)
target_compile_definitions(onnxedit_python PRIVATE ONNXEDIT_VERSION="${PROJECT_VERSION}")
target_link_options(onnxedit_python PRIVATE LINKER:--exclude-libs,ALL)
target_precompile_headers(onnxedit_python PRIVATE casters.h ../precompiled.h)

nanobind_add_stub(onnxedit_python_stub
  MODULE onnxedit
  OUTPUT ${package}/__init__.pyi
  MARKER_FILE ${package}/py.typed
  PATTERN_FILE ${CMAKE_CURRENT_SOURCE_DIR}/stub_patterns.txt
  PYTHON_PATH ${PROJECT_BINARY_DIR}/python
  DEPENDS onnxedit_python)

if(SKBUILD)
  install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND [[${Python_EXECUTABLE}]]
    [[${PROJECT_SOURCE_DIR}/cmake/bundle.py]] [[${PROJECT_BINARY_DIR}]] [[${SKBUILD_PLATLIB_DIR}]]
    [[${SKBUILD_SCRIPTS_DIR}]])")
endif()
