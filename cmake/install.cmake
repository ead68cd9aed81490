# The installed package, the same package as seen in the build folder, and its archives.

include(CMakePackageConfigHelpers)
set(package_dir lib/cmake/assay)

set_target_properties(assay_program PROPERTIES INSTALL_RPATH "$ORIGIN/../lib;$ORIGIN/../lib/assay"
                      INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS assay_program assay_harness EXPORT assay-targets RUNTIME DESTINATION bin COMPONENT program
        LIBRARY DESTINATION lib COMPONENT program NAMELINK_COMPONENT development)
install(DIRECTORY configs examples/template DESTINATION share/assay USE_SOURCE_PERMISSIONS COMPONENT program)
install(DIRECTORY harness/core/include/ DESTINATION include COMPONENT development)
install(DIRECTORY ci DESTINATION share/assay USE_SOURCE_PERMISSIONS COMPONENT development)
install(DIRECTORY docs DESTINATION share/doc/assay COMPONENT development)
install(FILES README.md DESTINATION share/doc/assay COMPONENT development)

set(exports assay-targets)
if(ASSAY_HAS_CUDA)
  install(TARGETS assay_kernels EXPORT assay-kernels-targets ARCHIVE DESTINATION lib COMPONENT development)
  install(DIRECTORY kernels/include/ DESTINATION include COMPONENT development)
  list(APPEND exports assay-kernels-targets)
endif()
foreach(export IN LISTS exports)
  install(EXPORT ${export} NAMESPACE assay:: DESTINATION ${package_dir} COMPONENT development)
  export(EXPORT ${export} NAMESPACE assay:: FILE ${PROJECT_BINARY_DIR}/${package_dir}/${export}.cmake)
endforeach()

configure_package_config_file(cmake/assay-config.cmake.in ${package_dir}/assay-config.cmake INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(${package_dir}/assay-config-version.cmake COMPATIBILITY AnyNewerVersion)
configure_file(cmake/assay-functions.cmake ${package_dir}/ COPYONLY)
configure_file(cmake/assay-discover-tests.cmake ${package_dir}/ COPYONLY)
foreach(file assay-config assay-config-version assay-functions assay-discover-tests)
  install(FILES ${PROJECT_BINARY_DIR}/${package_dir}/${file}.cmake DESTINATION ${package_dir} COMPONENT development)
endforeach()

# Carrying the CUDA runtime lets the program start where there is no toolkit. NVIDIA's licence allows it.
if(ASSAY_HAS_CUDA)
  file(REAL_PATH ${CUDA_cudart_LIBRARY} cudart)
  install(FILES ${cudart} DESTINATION lib/assay RENAME libcudart.so.${CUDAToolkit_VERSION_MAJOR} COMPONENT program)
endif()

# Distributions differ in these libraries' versions and names, so the archive carries them.
foreach(library benchmark::benchmark fmt::fmt)
  get_target_property(type ${library} TYPE)
  if(type STREQUAL SHARED_LIBRARY)
    install(IMPORTED_RUNTIME_ARTIFACTS ${library} LIBRARY DESTINATION lib/assay COMPONENT dependencies EXCLUDE_FROM_ALL)
  endif()
endforeach()

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/package-options.cmake)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "Assay maintainers")
set(CPACK_COMPONENTS_ALL program development)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "cmake, g++, libeigen3-dev")
include(CPack)
