cmake_minimum_required(VERSION 3.25)
set(CMAKE_BUILD_TYPE Release CACHE STRING "")
set(CMAKE_CUDA_ARCHITECTURES 80-real 90 CACHE STRING "bf16 tensor cores need compute capability 8.0")
project(attention LANGUAGES CXX CUDA)

find_package(assay REQUIRED)
assay_add_plugin(attention op.cpp kernel.cu)

enable_testing()
assay_add_tests(config.json PLUGINS attention)
