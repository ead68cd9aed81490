find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(assay_python NB_SUPPRESS_WARNINGS NOMINSIZE NOSTRIP
  native/arrays.cpp native/builder.cpp native/call.cpp native/hook.cpp native/module.cpp native/problems.cpp
  native/session.cpp)
if(TARGET assay_c_objects)
  target_sources(assay_python PRIVATE native/library.cpp)
  target_link_libraries(assay_python PRIVATE assay_c_objects)
  target_compile_definitions(assay_python PRIVATE ASSAY_HAS_LIBRARY)
endif()
target_compile_options(nanobind-static PRIVATE -w)
assay_compile_folders_whole(assay_python)
target_link_libraries(assay_python PRIVATE assay_ops assay_cli)
target_link_options(assay_python PRIVATE LINKER:--exclude-libs,ALL)  # Other packages have their own fmt and JSON

# The build folder holds a package that can be imported as it is, made of links to the sources.
set(package ${PROJECT_BINARY_DIR}/python/assay)
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/assay assay/*)
list(REMOVE_ITEM sources __pycache__)
foreach(source IN LISTS sources)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/assay/${source} ${package}/${source} SYMBOLIC)
endforeach()
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/pytest_assay.py ${package}/../pytest_assay.py SYMBOLIC)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/share ${package}/share SYMBOLIC)
file(WRITE ${package}/../assay_gpu-${PROJECT_VERSION}.dist-info/METADATA
     "Metadata-Version: 2.1\nName: assay-gpu\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${package}/../assay_gpu-${PROJECT_VERSION}.dist-info/entry_points.txt "[pytest11]\nassay = pytest_assay\n")

# CUDA's libraries are looked for first where pip puts them for PyTorch, so that both load the same ones.
set_target_properties(assay_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package}
  INSTALL_RPATH "$ORIGIN/../nvidia/cu13/lib;$ORIGIN/../nvidia/cublas/lib;$ORIGIN/../nvidia/cuda_runtime/lib;$ORIGIN/lib"
  INSTALL_RPATH_USE_LINK_PATH ON)
if(ASSAY_HAS_CUDA AND NOT SKBUILD)
  set_target_properties(assay_python PROPERTIES BUILD_RPATH ${Python_SITEARCH}/nvidia/cu13/lib)
endif()
# Unlike RUNPATH, RPATH also serves the libraries that those need in turn.
target_link_options(assay_python PRIVATE LINKER:--disable-new-dtags)

set(in_wheel COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS assay_python LIBRARY DESTINATION assay ${in_wheel})
install(DIRECTORY assay DESTINATION . ${in_wheel} PATTERN __pycache__ EXCLUDE)
install(FILES pytest_assay.py DESTINATION . ${in_wheel})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/configs ${PROJECT_SOURCE_DIR}/examples/template
                  ${PROJECT_SOURCE_DIR}/examples/python_template
        DESTINATION assay/share/assay ${in_wheel} PATTERN __pycache__ EXCLUDE)
install(CODE "set(module $<TARGET_FILE:assay_python>)
              include(${PROJECT_SOURCE_DIR}/cmake/wheel-libraries.cmake)" ${in_wheel})
