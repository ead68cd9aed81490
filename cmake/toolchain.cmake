# Languages, options and flags that every target shares.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(ASSAY_BUILT_FAMILIES ${ASSAY_ALL_FAMILIES})
if(ASSAY_FAMILIES)
  string(REPLACE "," ";" ASSAY_BUILT_FAMILIES "${ASSAY_FAMILIES}")
endif()
if(lm IN_LIST ASSAY_BUILT_FAMILIES AND NOT tensor IN_LIST ASSAY_BUILT_FAMILIES)
  list(APPEND ASSAY_BUILT_FAMILIES tensor)  # The layers are made of it
endif()
foreach(family IN LISTS ASSAY_BUILT_FAMILIES)
  if(NOT family IN_LIST ASSAY_ALL_FAMILIES)
    message(FATAL_ERROR "There is no op family \"${family}\"; the choices are ${ASSAY_ALL_FAMILIES}")
  endif()
endforeach()

include(${CMAKE_CURRENT_LIST_DIR}/cuda.cmake)
assay_stop_if_missing()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CUDA_STANDARD 17)  # CMake 3.25.1 can't ask nvcc for more, so .cu files and public headers keep to it
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# The harness can ask only a shared CUDA runtime for a failed launch.
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)

# Generated inputs must be the same bits on every processor, which fused multiply-adds would break.
set(ASSAY_CXX_FLAGS -Wall -Wextra -Wshadow -ffp-contract=off -Wno-missing-field-initializers)
set(ASSAY_CUDA_FLAGS -lineinfo -Xfatbin=-compress-all -Xcompiler=-Wall,-Wextra,-Wno-unknown-pragmas)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  list(APPEND ASSAY_CXX_FLAGS -Wno-restrict)  # GCC 12 warns about its own std::string
endif()
if(ASSAY_MANYLINUX)
  list(REMOVE_ITEM ASSAY_CUDA_FLAGS -lineinfo)  # Five architectures must fit in the wheel
  add_link_options(-static-libstdc++ LINKER:--exclude-libs,libstdc++.a)
endif()
if(ASSAY_WERROR)
  list(APPEND ASSAY_CXX_FLAGS -Werror)
  list(APPEND ASSAY_CUDA_FLAGS -Werror=all-warnings -Xcompiler=-Werror)
endif()
if(ASSAY_SANITIZE)
  list(APPEND ASSAY_CXX_FLAGS -fsanitize=${ASSAY_SANITIZE} -fno-sanitize-recover=all)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    list(APPEND ASSAY_CXX_FLAGS --param=asan-instrumentation-with-call-threshold=0)  # Inline checks compile slowly
    # These take a quarter of the build's time, and most of what they find also faults under AddressSanitizer.
    list(APPEND ASSAY_CXX_FLAGS -fno-sanitize=null,vptr,pointer-overflow)
  endif()
  add_link_options(-fsanitize=${ASSAY_SANITIZE})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${ASSAY_CXX_FLAGS}>" "$<$<COMPILE_LANGUAGE:CUDA>:${ASSAY_CUDA_FLAGS}>")
add_compile_definitions(ASSAY_HAS_CUDA=$<BOOL:${ASSAY_HAS_CUDA}>)
add_link_options(LINKER:--as-needed)

# Adds a source that uses Hopper's own instructions, and so is built for that card whatever the other architectures.
# CMake 3.25 can't name sm_90a.
function(assay_add_hopper_source target source)
  cmake_path(GET source STEM name)
  add_library(assay_${name} OBJECT ${source})
  set_target_properties(assay_${name} PROPERTIES CUDA_ARCHITECTURES OFF)
  target_compile_options(assay_${name} PRIVATE -gencode=arch=compute_90a,code=sm_90a)
  target_include_directories(assay_${name} PRIVATE $<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>)
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:assay_${name}>)
endfunction()

# Compiles the .cpp files that the target has so far as one unit for each folder. The libraries' headers and templates
# take longer than any one file does.
function(assay_compile_folders_whole target)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "^[^/].*/.*\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endfunction()
