# Fills the folder `bundle` from the build in `build`: the program, the tests, and the libraries that they need beyond
# the C and C++ runtimes and CUDA's.

if(EXISTS ${bundle} AND NOT EXISTS ${bundle}/.assay-bundle)
  file(GLOB contents ${bundle}/* ${bundle}/.*)
  if(contents)
    message(FATAL_ERROR "${bundle} holds something that is not a bundle; name another folder")
  endif()
endif()
file(REMOVE_RECURSE ${bundle}/bin ${bundle}/lib ${bundle}/share)
file(WRITE ${bundle}/.assay-bundle "")

foreach(component program tests)
  execute_process(COMMAND ${CMAKE_COMMAND} --install ${build} --prefix ${bundle} --component ${component} --strip
                  OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
endforeach()

file(GLOB programs ${bundle}/bin/*)
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${programs} RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^(ld-|libc\\.|libm\\.|libdl\\.|librt\\.|libpthread\\.|libgcc_s|libstdc\\+\\+|libcu|libnv|libassay)")
foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME name)
  file(REAL_PATH ${library} target)
  file(COPY_FILE ${target} ${bundle}/lib/${name})
endforeach()
