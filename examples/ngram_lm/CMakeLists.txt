cmake_minimum_required(VERSION 3.25)
project(ngram_lm LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(assay REQUIRED COMPONENTS kernels)
add_executable(ngram_lm corpus.cpp main.cpp)
target_compile_features(ngram_lm PRIVATE cxx_std_20)
target_link_libraries(ngram_lm PRIVATE assay::kernels)
