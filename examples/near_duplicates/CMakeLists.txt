cmake_minimum_required(VERSION 3.25)
project(near_duplicates LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(assay REQUIRED COMPONENTS kernels)
add_executable(near_duplicates main.cpp)
target_compile_features(near_duplicates PRIVATE cxx_std_20)
target_link_libraries(near_duplicates PRIVATE assay::kernels)
