# A project whose ONNX says that it is ONNX_VERSION. It is only configured, to see what CMake says.
cmake_minimum_required(VERSION 3.25)
project(versions LANGUAGES CXX)

add_library(onnx INTERFACE)
if(ONNXEDIT_SOURCE)
  add_subdirectory(${ONNXEDIT_SOURCE} onnxedit)
else()
  find_package(onnxedit REQUIRED)
endif()
