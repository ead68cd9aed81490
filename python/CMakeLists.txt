execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

add_custom_target(assay_python ALL)

file(GLOB harness_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} native/harness/*.cpp)
nanobind_add_module(assay_python_harness STABLE_ABI NB_DOMAIN assay NB_SUPPRESS_WARNINGS NOMINSIZE NOSTRIP ${harness_sources})
set_target_properties(assay_python_harness PROPERTIES OUTPUT_NAME _harness)
assay_compile_folders_whole(assay_python_harness)
set(modules assay_python_harness)
set(shared_libraries "")
if(TARGET assay_c_objects)
  # Both modules use the kernels, which are most of the package, so they share one copy.
  add_library(assay_shared_kernels SHARED $<TARGET_OBJECTS:assay_c_objects>)
  target_link_libraries(assay_shared_kernels PRIVATE -Wl,--whole-archive $<TARGET_FILE:assay_kernels> -Wl,--no-whole-archive assay::kernels)
  nanobind_add_module(assay_python_kernels STABLE_ABI NB_DOMAIN assay NB_SUPPRESS_WARNINGS NOMINSIZE NOSTRIP native/library.cpp native/replay.cpp)
  set_target_properties(assay_python_kernels PROPERTIES OUTPUT_NAME _kernels)
  target_include_directories(assay_python_kernels PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/kernels/include)
  list(APPEND modules assay_python_kernels)
  set(shared_libraries assay_shared_kernels)
endif()
foreach(module IN LISTS modules)
  target_link_libraries(${module} PRIVATE ${shared_libraries})
  target_link_options(${module} PRIVATE LINKER:--exclude-libs,ALL)  # Other packages have their own fmt and JSON
endforeach()
target_link_libraries(assay_python_harness PRIVATE assay_ops assay_cli)
foreach(library nanobind-static nanobind-static-abi3)
  if(TARGET ${library})
    target_compile_options(${library} PRIVATE -w)
  endif()
endforeach()
add_dependencies(assay_python ${modules})

# The build folder holds a package that can be imported as it is, made of links to the sources.
set(package ${PROJECT_BINARY_DIR}/python/assay)
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/assay assay/*)
list(REMOVE_ITEM sources __pycache__)
foreach(source IN LISTS sources)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/assay/${source} ${package}/${source} SYMBOLIC)
endforeach()
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/pytest_assay ${package}/../pytest_assay SYMBOLIC)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/share ${package}/share SYMBOLIC)
file(GLOB other_versions ${package}/../assay_gpu-*.dist-info)
if(other_versions)
  file(REMOVE_RECURSE ${other_versions})
endif()
file(WRITE ${package}/../assay_gpu-${PROJECT_VERSION}.dist-info/METADATA
     "Metadata-Version: 2.1\nName: assay-gpu\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${package}/../assay_gpu-${PROJECT_VERSION}.dist-info/entry_points.txt "[pytest11]\nassay = pytest_assay\n")

set(in_wheel COMPONENT python EXCLUDE_FROM_ALL)
# CUDA's libraries are looked for first where pip puts them for PyTorch, so that both load the same ones.
set(from_pip cu13 cublas cuda_cupti cuda_runtime cusparse)
list(TRANSFORM from_pip REPLACE ".+" "$ORIGIN/../nvidia/\\0/lib")
foreach(binary IN LISTS modules shared_libraries)
  set_target_properties(${binary} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH_USE_LINK_PATH ON
    INSTALL_RPATH "${from_pip};$ORIGIN")
  if(ASSAY_HAS_CUDA AND NOT SKBUILD)
    set_target_properties(${binary} PROPERTIES BUILD_RPATH ${Python_SITEARCH}/nvidia/cu13/lib)
  endif()
  # Unlike RUNPATH, RPATH also serves the libraries that those need in turn.
  target_link_options(${binary} PRIVATE LINKER:--disable-new-dtags)
  install(TARGETS ${binary} LIBRARY DESTINATION assay ${in_wheel})
endforeach()
# Few machines have the tool that contains solutions, so the package brings it.
find_program(ASSAY_BUBBLEWRAP bwrap REQUIRED)
file(COPY ${ASSAY_BUBBLEWRAP} DESTINATION ${package}/bin)
install(PROGRAMS ${ASSAY_BUBBLEWRAP} DESTINATION assay/bin ${in_wheel})
install(DIRECTORY assay pytest_assay DESTINATION . ${in_wheel} PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/configs ${PROJECT_SOURCE_DIR}/examples/template
                  ${PROJECT_SOURCE_DIR}/examples/python_template
        DESTINATION assay/share/assay ${in_wheel} PATTERN __pycache__ EXCLUDE)
install(FILES $<TARGET_FILE:assay_harness> DESTINATION assay RENAME $<TARGET_SONAME_FILE_NAME:assay_harness> ${in_wheel})
