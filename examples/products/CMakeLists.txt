cmake_minimum_required(VERSION 3.25)
set(CMAKE_BUILD_TYPE Release CACHE STRING "")
set(CMAKE_CUDA_ARCHITECTURES 80-real 90 CACHE STRING "TF32 and bf16 need compute capability 8.0")
project(products LANGUAGES CXX CUDA)

find_package(CUDAToolkit REQUIRED)
find_package(assay REQUIRED)
assay_add_plugin(products op.cpp cublas.cu)
target_link_libraries(products PRIVATE CUDA::cublas CUDA::cublasLt)

enable_testing()
assay_add_tests(config.json PLUGINS products)
