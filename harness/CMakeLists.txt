find_package(Eigen3 REQUIRED NO_MODULE GLOBAL)
find_package(nlohmann_json 3.11 REQUIRED GLOBAL)
find_package(fmt 9 REQUIRED GLOBAL)
find_package(benchmark 1.7 REQUIRED GLOBAL)
find_package(CLI11 2.1 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

# The public API. It is a shared library so that the program and its plugins see one registry.
add_library(assay_harness SHARED
  core/call.cpp core/declaration.cpp core/op_builder.cpp core/random.cpp core/refs.cpp core/registrations.cpp
  core/tensor.cpp)
assay_compile_folders_whole(assay_harness)
add_library(assay::harness ALIAS assay_harness)
set_target_properties(assay_harness PROPERTIES
  EXPORT_NAME harness SOVERSION 1 ASSAY_HAS_CUDA ${ASSAY_HAS_CUDA} EXPORT_PROPERTIES ASSAY_HAS_CUDA)
target_compile_features(assay_harness PUBLIC cxx_std_17)
target_include_directories(assay_harness
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/core/include> $<INSTALL_INTERFACE:include>
  PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(assay_harness PUBLIC Eigen3::Eigen)
target_compile_options(assay_harness PRIVATE -fno-semantic-interposition)  # Lets element access inline its helpers

include(${PROJECT_SOURCE_DIR}/cmake/build-info.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/embed-page.cmake)

add_library(assay_driver STATIC ${ASSAY_BUILD_INFO} ${ASSAY_PAGE}
  catalog/catalog.cpp catalog/reference_call.cpp
  check/accuracy.cpp check/behaviour.cpp check/bound.cpp check/checks.cpp check/compare.cpp check/consistency.cpp
  check/derivatives.cpp check/device_inputs.cpp check/guarded_buffer.cpp check/oracle.cpp check/rig.cpp check/sample.cpp
  compare/comparison.cpp compare/comparison_table.cpp compare/gate.cpp compare/merge.cpp compare/ratio.cpp
  config/config.cpp config/document.cpp config/edges.cpp config/experiment.cpp config/given_tensors.cpp
  config/host_inputs.cpp config/plan.cpp config/settings.cpp
  data/host_tensor.cpp data/npy.cpp data/npz.cpp data/safetensors.cpp data/stored_tensor.cpp
  data/tensor_source.cpp
  device/cpu_device.cpp
  export/csv.cpp export/google_benchmark.cpp export/html.cpp export/junit.cpp export/markdown.cpp
  measure/calibration.cpp measure/statistics.cpp measure/timer.cpp
  report/entry.cpp report/progress_bar.cpp report/report_reader.cpp report/report_writer.cpp report/results.cpp
  report/table.cpp report/terminal.cpp
  run/case_runner.cpp run/channel.cpp run/crew.cpp run/dump.cpp run/preflight.cpp run/profiler.cpp run/resume.cpp
  run/sanitizer.cpp run/session.cpp run/shrink.cpp run/supervisor.cpp run/tools.cpp run/worker.cpp run/workload.cpp
  support/child_process.cpp support/files.cpp support/interruption.cpp support/phase.cpp support/text.cpp)
assay_compile_folders_whole(assay_driver)
add_dependencies(assay_driver assay_build_info)
target_include_directories(assay_driver PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/kernels/include)
target_link_libraries(assay_driver
  PUBLIC assay::harness nlohmann_json::nlohmann_json fmt::fmt OpenMP::OpenMP_CXX
  PRIVATE benchmark::benchmark Threads::Threads ZLIB::ZLIB ${CMAKE_DL_LIBS})
if(ASSAY_HAS_CUDA)
  target_sources(assay_driver PRIVATE device/gpu_data.cu device/gpu_device.cpp device/gpu_loads.cu)
  assay_add_hopper_source(assay_driver device/gpu_binary_load.cu)
  set_source_files_properties(device/gpu_data.cu PROPERTIES COMPILE_OPTIONS "--fmad=false;--expt-relaxed-constexpr")
  target_link_libraries(assay_driver PUBLIC assay::kernels)
else()
  target_sources(assay_driver PRIVATE device/no_gpu.cpp)
endif()

# Objects rather than an archive, since nothing refers to a declaration by name.
set(rna_sources ops/rna/declaration.cpp ops/rna/truth.cpp)
set(binary_sources ops/binary/declaration.cpp)
if(ASSAY_HAS_CUDA)
  list(APPEND binary_sources ops/binary/peers.cu ops/cublas.cpp)
endif()
set(minhash_sources ops/minhash/hashes.cpp ops/minhash/matrix.cpp ops/minhash/tables.cpp)
set(tensor_sources
  ops/tensor/axes.cpp ops/tensor/elementwise.cpp ops/tensor/movers.cpp ops/tensor/products.cpp ops/tensor/ranking.cpp
  ops/tensor/sums.cpp ops/tensor/vectors.cpp)
set(lm_sources
  ops/lm/embeddings.cpp ops/lm/inputs.cpp ops/lm/layers.cpp ops/lm/model.cpp ops/lm/segments.cpp ops/lm/softmaxes.cpp)
if(ASSAY_HAS_CUDA)
  list(APPEND tensor_sources ops/tensor/peers.cu)
  list(APPEND lm_sources ops/lm/peers.cu)
endif()
add_library(assay_ops OBJECT ops/library.cpp)
foreach(family IN LISTS ASSAY_BUILT_FAMILIES)
  target_sources(assay_ops PRIVATE ${${family}_sources})
endforeach()
assay_compile_folders_whole(assay_ops)
target_link_libraries(assay_ops PUBLIC assay_driver)
target_compile_definitions(assay_ops PRIVATE EIGEN_DONT_PARALLELIZE)  # The harness spreads rows over the cores

add_executable(assay_program
  cli/compare.cpp cli/describe.cpp cli/doctor.cpp cli/export.cpp cli/gate.cpp cli/list.cpp cli/main.cpp cli/merge.cpp
  cli/new.cpp cli/op_text.cpp cli/profile.cpp cli/replay.cpp cli/run.cpp cli/sanitize.cpp cli/selection.cpp)
assay_compile_folders_whole(assay_program)
add_executable(assay::program ALIAS assay_program)
set_target_properties(assay_program PROPERTIES OUTPUT_NAME assay EXPORT_NAME program)
target_link_libraries(assay_program PRIVATE assay_ops CLI11::CLI11)

# The program finds its shipped files in the same place whether or not it is installed.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/assay)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/configs ${PROJECT_BINARY_DIR}/share/assay/configs SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/examples/template ${PROJECT_BINARY_DIR}/share/assay/template SYMBOLIC)
