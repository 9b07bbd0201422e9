include(CMakeFindDependencyMacro)
# The archive of `./dev package` carries the dependencies in its own prefix.
get_filename_component(onnxedit_prefix ${CMAKE_CURRENT_LIST_DIR}/../../.. ABSOLUTE)
list(PREPEND CMAKE_PREFIX_PATH ${onnxedit_prefix})
if(NOT TARGET absl::status)
  find_dependency(absl CONFIG)
endif()
if(NOT TARGET protobuf::libprotobuf)
  find_dependency(Protobuf CONFIG)
endif()
if(NOT TARGET ONNX::onnx)
  find_dependency(ONNX 1.22 CONFIG)
endif()
include(${CMAKE_CURRENT_LIST_DIR}/onnxeditTargets.cmake)

if("runtime" IN_LIST onnxedit_FIND_COMPONENTS)
  find_dependency(hwy CONFIG)
  find_dependency(miniz CONFIG)
  include(${CMAKE_CURRENT_LIST_DIR}/onnxeditRuntimeTargets.cmake)
endif()
list(POP_FRONT CMAKE_PREFIX_PATH)

# They need a newer C++ library than the system may have.
if(EXISTS ${onnxedit_prefix}/lib/libstdc++.so.6)
  set_property(TARGET onnxedit::onnxedit APPEND PROPERTY
    INTERFACE_LINK_LIBRARIES ${onnxedit_prefix}/lib/libstdc++.so.6)
endif()
