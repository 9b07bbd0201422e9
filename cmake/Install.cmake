include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/onnxedit)
install(TARGETS onnxedit EXPORT onnxedit)
if(ONNXEDIT_BUILD_RUNTIME)
  install(TARGETS onnxedit_runtime EXPORT onnxedit_runtime)
  install(EXPORT onnxedit_runtime NAMESPACE onnxedit:: FILE onnxeditRuntimeTargets.cmake
    DESTINATION ${package_dir})
endif()
install(DIRECTORY include/onnxedit TYPE INCLUDE)
install(EXPORT onnxedit NAMESPACE onnxedit:: FILE onnxeditTargets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(onnxeditConfigVersion.cmake COMPATIBILITY SameMinorVersion)
configure_file(cmake/onnxeditConfig.cmake.in onnxeditConfig.cmake @ONLY)
install(FILES cmake/onnxeditLibraries.cmake ${PROJECT_BINARY_DIR}/onnxeditConfig.cmake
  ${PROJECT_BINARY_DIR}/onnxeditConfigVersion.cmake DESTINATION ${package_dir})

if(ONNXEDIT_BUILD_CLI)
  cmake_path(GET ONNXEDIT_gvplugin_dot_layout_LIBRARY PARENT_PATH plugins)
  set_target_properties(onnxedit_cli PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON INSTALL_RPATH ${plugins})
  install(TARGETS onnxedit_cli)
endif()
