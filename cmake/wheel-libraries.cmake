# Copies into the Python package the libraries that `module` needs, beyond cuBLAS and those that every Linux has.

file(GET_RUNTIME_DEPENDENCIES MODULES ${module} RESOLVED_DEPENDENCIES_VAR libraries PRE_EXCLUDE_REGEXES
     "^(ld-|libc\\.|libm\\.|libdl\\.|librt\\.|libpthread\\.|libgcc_s|libstdc\\+\\+|libz\\.|libcrypto|libcublas|libcuda\\.|libnv|libassay_shared_kernels)")
set(folder $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/assay/lib)
file(MAKE_DIRECTORY ${folder})
foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME name)
  file(REAL_PATH ${library} target)
  file(COPY_FILE ${target} ${folder}/${name})
endforeach()
