cmake_minimum_required(VERSION 3.25)
project(layer_norm LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

# Without nvcc the plugin still builds, with its reference as the only variant.
find_program(CMAKE_CUDA_COMPILER nvcc PATHS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
if(CMAKE_CUDA_COMPILER)
  # Unless told otherwise, build for the GPU in this machine, or without one for each generation.
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    execute_process(COMMAND nvidia-smi --list-gpus RESULT_VARIABLE no_gpu OUTPUT_QUIET ERROR_QUIET)
    set(CMAKE_CUDA_ARCHITECTURES native)
    if(no_gpu)
      set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
    endif()
  endif()
  enable_language(CUDA)
endif()

find_package(assay REQUIRED)
assay_add_plugin(layer_norm op.cpp reference.cpp kernel.cu)

option(PLANT_BUG "Break the backward kernel, to see it caught" OFF)
target_compile_definitions(layer_norm PRIVATE $<$<BOOL:${PLANT_BUG}>:PLANT_BUG>)

enable_testing()
assay_add_tests(config.json PLUGINS layer_norm)
