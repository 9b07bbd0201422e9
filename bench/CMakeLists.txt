add_executable(primitives primitives.cc)
onnxedit_target(primitives)
target_link_libraries(primitives PRIVATE onnxedit)
