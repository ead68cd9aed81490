# Sets ASSAY_BUILD_INFO to a source file that defines build_info().

# Warnings don't change the code, and a flag that holds a path would put it in every report.
function(assay_telling_flags result)
  string(REPLACE " " ";" flags "${ARGN}")
  list(FILTER flags EXCLUDE REGEX "^$|[/\"\\]|^-W|=-W")
  list(JOIN flags " " flags)
  set(${result} "${flags}" PARENT_SCOPE)
endfunction()

string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
assay_telling_flags(flags ${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${type}} ${ASSAY_CXX_FLAGS})
if(ASSAY_HAS_CUDA)
  list(JOIN CMAKE_CUDA_ARCHITECTURES "," architectures)
  assay_telling_flags(cuda_flags ${CMAKE_CUDA_FLAGS} ${CMAKE_CUDA_FLAGS_${type}} ${ASSAY_CUDA_FLAGS} arch=${architectures})
  set(cuda_compiler "${CMAKE_CUDA_COMPILER_ID} ${CMAKE_CUDA_COMPILER_VERSION}")
endif()

set(ASSAY_BUILD_INFO ${CMAKE_CURRENT_BINARY_DIR}/build_info.cpp)
file(WRITE ${ASSAY_BUILD_INFO}.in "#include \"harness/report/build_info.hpp\"
assay::BuildInfo assay::build_info() {
  return {\"${PROJECT_VERSION}\", \"@revision@\", @dirty@, \"${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}\",
          \"${flags}\", \"${cuda_compiler}\", \"${cuda_flags}\"};
}
")
add_custom_target(assay_build_info
  COMMAND ${CMAKE_COMMAND} -Dsource=${PROJECT_SOURCE_DIR} -Dtemplate=${ASSAY_BUILD_INFO}.in -Doutput=${ASSAY_BUILD_INFO}
          -P ${CMAKE_CURRENT_LIST_DIR}/write-build-info.cmake
  BYPRODUCTS ${ASSAY_BUILD_INFO} COMMENT "Noting the source revision" VERBATIM)
