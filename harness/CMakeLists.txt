find_package(Eigen3 REQUIRED NO_MODULE GLOBAL)
find_package(nlohmann_json 3.11 REQUIRED GLOBAL)
find_package(fmt 9 REQUIRED GLOBAL)
find_package(benchmark 1.7 REQUIRED GLOBAL)
find_package(CLI11 2.1 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET GLOBAL libzip)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET GLOBAL libpcre2-8)
find_path(ASSAY_BOOST_INCLUDE_DIR boost/math/distributions/students_t.hpp REQUIRED)

# The public API. It is a shared library so that the program and its plugins see one registry.
add_library(assay_harness SHARED
  core/arithmetic.cpp core/call.cpp core/declaration.cpp core/layout.cpp core/op_builder.cpp core/random.cpp
  core/refs.cpp core/registrations.cpp core/tensor.cpp core/tuning_space.cpp core/types.cpp)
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

# A Request in, a CaseRecord out.
add_library(assay_engine STATIC ${ASSAY_BUILD_INFO}
  catalog/catalog.cpp catalog/plugin_scope.cpp catalog/plugins.cpp catalog/reference_call.cpp
  catalog/universal_params.cpp
  check/accuracy.cpp check/behaviour.cpp check/bias.cpp check/bound.cpp check/checks.cpp check/compare.cpp
  check/consistency.cpp check/derivatives.cpp check/device_inputs.cpp check/every_row.cpp check/footprint.cpp
  check/guarded_buffer.cpp check/launcher.cpp check/noise.cpp check/oracle.cpp check/other_calls.cpp
  check/own_allocations.cpp check/rounding_model.cpp check/sample.cpp check/sensitivity.cpp
  check/strided_mirror.cpp check/structure.cpp
  config/accuracy_settings.cpp config/resizer.cpp config/targeted_edges.cpp config/tuning_setting.cpp
  config/config.cpp config/edges.cpp config/experiment.cpp config/given_tensors.cpp config/host_inputs.cpp
  config/plan.cpp config/problem.cpp config/settings.cpp config/sizes.cpp config/sweep.cpp
  data/host_tensor.cpp data/npy.cpp data/npz.cpp data/safetensors.cpp data/stored_tensor.cpp data/tensor_source.cpp
  device/cpu_device.cpp device/site.cpp
  engine/configuration.cpp engine/dump.cpp engine/edge_size.cpp engine/engine.cpp engine/request.cpp engine/timing.cpp
  engine/workload.cpp
  measure/calibration.cpp measure/kernel_times.cpp measure/statistics.cpp measure/timer.cpp
  report/case_record.cpp report/codec.cpp report/environment.cpp report/judgement.cpp report/report.cpp
  report/report_reader.cpp report/report_writer.cpp report/streaming_decoder.cpp report/timing_record.cpp
  report/tuning.cpp
  support/child_process.cpp support/document.cpp support/fields.cpp support/files.cpp support/interruption.cpp
  support/json_text.cpp support/output_file.cpp support/phase.cpp support/pinned_file.cpp support/program.cpp
  support/text.cpp)
assay_compile_folders_whole(assay_engine)
add_dependencies(assay_engine assay_build_info)
target_include_directories(assay_engine PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/kernels/include)
target_link_libraries(assay_engine
  PUBLIC assay::harness nlohmann_json::nlohmann_json fmt::fmt OpenMP::OpenMP_CXX
  PRIVATE benchmark::benchmark Threads::Threads PkgConfig::libzip ${CMAKE_DL_LIBS})
if(ASSAY_HAS_CUDA)
  target_sources(assay_engine PRIVATE
    check/gpu_tasks.cu device/gpu_data.cu device/gpu_device.cpp device/gpu_loads.cu device/gpu_mma_loads.cu
    device/gpu_trace.cpp)
  assay_add_hopper_source(assay_engine device/gpu_hopper_loads.cu)
  set_source_files_properties(check/gpu_tasks.cu device/gpu_data.cu
    PROPERTIES COMPILE_OPTIONS "--fmad=false;--expt-relaxed-constexpr")
  target_link_libraries(assay_engine PUBLIC assay::kernels PRIVATE CUDA::cublas)
  target_include_directories(assay_engine SYSTEM PRIVATE
    ${ASSAY_BOOST_INCLUDE_DIR} ${CUDAToolkit_BIN_DIR}/../extras/CUPTI/include)
  target_compile_definitions(assay_engine PUBLIC ASSAY_CUDA_MAJOR=${CUDAToolkit_VERSION_MAJOR})
else()
  target_sources(assay_engine PRIVATE device/no_gpu.cpp)
  target_compile_definitions(assay_engine PUBLIC ASSAY_CUDA_MAJOR=0)
endif()

# Runs the engine in worker processes, and reads what they record.
add_library(assay_driver STATIC ${ASSAY_PAGE}
  compare/accuracy.cpp compare/comparison.cpp compare/gate.cpp compare/merge.cpp compare/pairing.cpp compare/ratio.cpp
  compare/relocation.cpp compare/score.cpp compare/single_best.cpp
  driver/baselines.cpp driver/problem_host.cpp driver/subject.cpp
  driver/channel.cpp driver/contender.cpp driver/preflight.cpp driver/protocol.cpp driver/provenance.cpp
  driver/resume.cpp driver/session.cpp driver/shrink.cpp driver/supervisor.cpp driver/worker.cpp driver/worker_pool.cpp
  export/csv.cpp export/exports.cpp export/google_benchmark.cpp export/html.cpp export/junit.cpp export/markdown.cpp
  export/headline.cpp export/history_json.cpp export/replaceable.cpp export/winners.cpp
  history/changes.cpp history/history.cpp history/timeline.cpp
  terminal/comparison_table.cpp terminal/print.cpp terminal/progress_bar.cpp terminal/table.cpp
  tools/locate.cpp tools/profiler.cpp tools/sanitizer.cpp
  tune/precompiler.cpp tune/promise.cpp tune/search.cpp tune/tuner.cpp)
assay_compile_folders_whole(assay_driver)
target_include_directories(assay_driver SYSTEM PRIVATE ${ASSAY_BOOST_INCLUDE_DIR})
target_link_libraries(assay_driver PUBLIC assay_engine PRIVATE Threads::Threads)

# Objects rather than an archive, since nothing refers to a declaration by name.
set(rna_sources ops/rna/declaration.cpp ops/rna/truth.cpp)
set(binary_sources ops/binary/declaration.cpp)
if(ASSAY_HAS_CUDA)
  list(APPEND binary_sources ops/binary/peers.cu ops/cublas.cpp)
endif()
set(minhash_sources ops/minhash/hashes.cpp ops/minhash/matrix.cpp ops/minhash/tables.cpp)
set(tensor_sources
  ops/tensor/axes.cpp ops/tensor/elementwise.cpp ops/tensor/movers.cpp ops/tensor/products.cpp ops/tensor/ranking.cpp
  ops/tensor/topk_leeway.cpp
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
target_link_libraries(assay_ops PUBLIC assay_engine)
target_compile_definitions(assay_ops PRIVATE EIGEN_DONT_PARALLELIZE)  # The harness spreads rows over the cores

# Each width gets an Eigen of its own name, so that the linker can't give one's code to another.
set(gemm_widths baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND gemm_widths avx2 avx512)
endif()
set(avx2_flags -mavx2 -mfma)
set(avx512_flags -mavx512f -mfma -Wno-maybe-uninitialized)  # GCC 12 warns of its own intrinsics
foreach(width IN LISTS gemm_widths)
  add_library(assay_gemm_${width} STATIC ${PROJECT_SOURCE_DIR}/reference/gemm.cpp)
  target_include_directories(assay_gemm_${width} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(assay_gemm_${width} PRIVATE ASSAY_GEMM=gemm_${width} Eigen=Eigen_${width})
  target_compile_options(assay_gemm_${width} PRIVATE ${${width}_flags} -O2 -fno-sanitize=all)
  target_link_libraries(assay_gemm_${width} PRIVATE Eigen3::Eigen)
  target_link_libraries(assay_ops PUBLIC assay_gemm_${width})
endforeach()

add_library(assay_cli STATIC
  cli/baseline.cpp cli/command_line.cpp cli/compare.cpp cli/describe.cpp cli/doctor.cpp cli/export.cpp cli/filter.cpp
  cli/gate.cpp cli/history.cpp cli/judge.cpp cli/list.cpp
  cli/merge.cpp cli/new.cpp cli/op_text.cpp cli/process_guard.cpp cli/profile.cpp
  cli/replay.cpp cli/run.cpp cli/sanitize.cpp cli/selection.cpp cli/tune.cpp)
assay_compile_folders_whole(assay_cli)
target_link_libraries(assay_cli PUBLIC assay_driver PRIVATE CLI11::CLI11 PkgConfig::pcre2)

add_executable(assay_program cli/main.cpp)
add_executable(assay::program ALIAS assay_program)
set_target_properties(assay_program PROPERTIES OUTPUT_NAME assay EXPORT_NAME program)
target_link_libraries(assay_program PRIVATE assay_ops assay_cli)
target_link_options(assay_program PRIVATE LINKER:--export-dynamic-symbol=_exit,--export-dynamic-symbol=_Exit)

# The program finds its shipped files in the same place whether or not it is installed.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/assay)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/configs ${PROJECT_BINARY_DIR}/share/assay/configs SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/examples/template ${PROJECT_BINARY_DIR}/share/assay/template SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/examples/python_template ${PROJECT_BINARY_DIR}/share/assay/python_template SYMBOLIC)

if(ASSAY_PYTHON)
  add_subdirectory(python)
endif()
