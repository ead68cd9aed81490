cmake_minimum_required(VERSION 3.25)
set(CMAKE_BUILD_TYPE Release CACHE STRING "")
set(CMAKE_CUDA_ARCHITECTURES native CACHE STRING "")
set(CCCL_INCLUDE_DIR "" CACHE PATH "The folder that holds a newer cub/ than the toolkit's")
project(cub_topk LANGUAGES CXX CUDA)

find_package(assay REQUIRED)
assay_add_plugin(cub_topk topk.cu)
target_include_directories(cub_topk BEFORE PRIVATE ${CCCL_INCLUDE_DIR})
