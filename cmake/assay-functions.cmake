# assay_add_plugin(<name> <source>...)
#
# Builds lib<name>.so for `assay --plugin`. Sources that end in .cu are left out unless the CUDA language is enabled and
# this Assay was built with CUDA; ASSAY_PLUGIN_HAS_CUDA tells the other sources which it is.
function(assay_add_plugin name)
  set(sources ${ARGN})
  get_target_property(cuda assay::harness ASSAY_HAS_CUDA)
  if(NOT cuda OR NOT CMAKE_CUDA_COMPILER_LOADED)
    set(cuda OFF)
    list(FILTER sources EXCLUDE REGEX "\\.cu$")
    message(STATUS "Assay: the plugin ${name} is built without its .cu files")
  endif()
  add_library(${name} MODULE ${sources})
  target_link_libraries(${name} PRIVATE assay::harness)
  target_compile_definitions(${name} PRIVATE ASSAY_PLUGIN_HAS_CUDA=$<BOOL:${cuda}>)
  # Plugins load lazily, so a missing symbol would otherwise show only when it is called.
  target_link_options(${name} PRIVATE LINKER:--no-undefined)
  # The harness can ask only a shared CUDA runtime for a failed launch.
  set_target_properties(${name} PROPERTIES CUDA_RUNTIME_LIBRARY Shared)
endfunction()

# assay_add_tests(<config> [PLUGINS <target>...] [ARGS <argument for assay run>...])
#
# Registers a CTest test <config's name>.<experiment's name or op> for each experiment. The config is read when CTest
# starts, so editing it needs no new build. Reports go to assay-reports/ in the build folder.
function(assay_add_tests config)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "" "PLUGINS;ARGS")
  cmake_path(ABSOLUTE_PATH config NORMALIZE)
  cmake_path(RELATIVE_PATH config BASE_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} OUTPUT_VARIABLE prefix)
  string(REGEX REPLACE "^(\\.\\./|configs/)+|\\.json$" "" prefix "${prefix}")
  string(REGEX REPLACE "[^A-Za-z0-9_-]" "." prefix "${prefix}")
  set(plugins "")
  foreach(plugin IN LISTS given_PLUGINS)
    list(APPEND plugins --plugin $<TARGET_FILE:${plugin}>)
  endforeach()

  set(script ${CMAKE_CURRENT_BINARY_DIR}/assay-tests-${prefix}.cmake)
  file(GENERATE OUTPUT ${script} CONTENT "\
set(program [==[$<TARGET_FILE:assay::program>]==])
set(config [==[${config}]==])
set(prefix [==[${prefix}]==])
set(plugins [==[${plugins}]==])
set(arguments [==[${given_ARGS}]==])
set(reports [==[${CMAKE_CURRENT_BINARY_DIR}/assay-reports]==])
include([==[${CMAKE_CURRENT_FUNCTION_LIST_DIR}/assay-discover-tests.cmake]==])
")
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${script})
endfunction()
