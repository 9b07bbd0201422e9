# Finds ONNX, protobuf and Abseil, both to build onnxedit and to use an installed one. The project's
# own targets come first: a second copy of ONNX's schema would abort the process at start-up.
#
# Sets onnxedit_LIBRARY_target and onnxedit_LIBRARY_version, each empty if unknown.

# Reads the version from one of the variables in ARGN, in the folder that defined the target.
function(onnxedit_describe library target)
  set(version "")
  if(TARGET ${target})
    get_target_property(folder ${target} BINARY_DIR)
    foreach(variable IN LISTS ARGN)
      if(NOT version)
        get_directory_property(version DIRECTORY ${folder} DEFINITION ${variable})
      endif()
    endforeach()
  else()
    set(target "")
  endif()
  # Protobuf 21.12 also calls itself 3.21.12.
  if(library STREQUAL "protobuf" AND version MATCHES "^[0-9][.](.*)")
    set(version ${CMAKE_MATCH_1})
  endif()
  if(version MATCHES "^[0-9]+[.][0-9]+")
    set(version ${CMAKE_MATCH_0})
  endif()
  set(onnxedit_${library}_target "${target}" PARENT_SCOPE)
  set(onnxedit_${library}_version "${version}" PARENT_SCOPE)
endfunction()

if(NOT TARGET absl::status)
  find_package(absl CONFIG QUIET)
endif()
onnxedit_describe(Abseil absl::status absl_VERSION)

if(NOT TARGET protobuf::libprotobuf)
  find_package(Protobuf CONFIG QUIET)
endif()
if(NOT TARGET protobuf::libprotobuf)
  # Debian's has no CMake package.
  find_package(Protobuf MODULE QUIET)
endif()
onnxedit_describe(protobuf protobuf::libprotobuf protobuf_VERSION Protobuf_VERSION)

if(NOT TARGET ONNX::onnx AND NOT TARGET onnx AND TARGET protobuf::libprotobuf)
  block(PROPAGATE ONNX_VERSION)
    # ONNX's package looks for protobuf's again, which fails if only some of its targets exist. An
    # empty package answers instead.
    set(Protobuf_DIR ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/onnxedit)
    file(CONFIGURE OUTPUT ${Protobuf_DIR}/ProtobufConfig.cmake CONTENT "")
    set(CMAKE_FIND_PACKAGE_PREFER_CONFIG ON)
    find_package(ONNX CONFIG QUIET)
  endblock()
endif()
if(TARGET ONNX::onnx)
  onnxedit_describe(ONNX ONNX::onnx ONNX_VERSION)
else()
  onnxedit_describe(ONNX onnx ONNX_VERSION)
endif()
