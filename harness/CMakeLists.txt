find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)

# The public API. It is a shared library so that the program and its plugins see one registry.
add_library(assay_harness SHARED
  core/arithmetic.cpp core/call.cpp core/declaration.cpp core/layout.cpp core/op_builder.cpp core/random.cpp
  core/refs.cpp core/registrations.cpp core/tensor.cpp core/tuning_space.cpp core/types.cpp)
assay_compile_folders_whole(assay_harness)
add_library(assay::harness ALIAS assay_harness)
set_target_properties(assay_harness PROPERTIES
  EXPORT_NAME harness SOVERSION 2 ASSAY_HAS_CUDA ${ASSAY_HAS_CUDA} EXPORT_PROPERTIES ASSAY_HAS_CUDA)
target_compile_features(assay_harness PUBLIC cxx_std_17)
target_include_directories(assay_harness
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/core/include> $<INSTALL_INTERFACE:include>
  PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(assay_harness PUBLIC Eigen3::Eigen)
target_compile_options(assay_harness PRIVATE -fno-semantic-interposition)  # Lets element access inline its helpers

include(${PROJECT_SOURCE_DIR}/cmake/build-info.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/embed-page.cmake)

# Every .cpp file in these folders.
function(assay_sources_in result)
  list(TRANSFORM ARGN APPEND "/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${patterns})
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# A Request in, a CaseRecord out.
assay_sources_in(engine_sources bounds catalog checks config data engine launch measure report support sweep)
add_library(assay_engine STATIC ${ASSAY_BUILD_INFO} ${engine_sources}
  device/cpu_device.cpp device/cubin.cpp device/executor.cpp device/sharing.cpp device/stream_order.cpp
  judge/judgement.cpp judge/outcome.cpp judge/problem.cpp)
assay_compile_folders_whole(assay_engine)
add_dependencies(assay_engine assay_build_info)
target_include_directories(assay_engine PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/kernels/include)
target_include_directories(assay_engine SYSTEM PRIVATE ${ASSAY_BOOST_INCLUDE_DIR})
target_link_libraries(assay_engine
  PUBLIC assay::harness nlohmann_json::nlohmann_json $<IF:$<BOOL:${ASSAY_MANYLINUX}>,fmt::fmt-header-only,fmt::fmt> OpenMP::OpenMP_CXX
  PRIVATE benchmark::benchmark Threads::Threads PkgConfig::libzip ${CMAKE_DL_LIBS})
if(ASSAY_HAS_CUDA)
  target_sources(assay_engine PRIVATE
    checks/gpu_tasks.cu device/cublas.cpp device/cuda_runtimes.cpp device/gpu_data.cu device/gpu_device.cpp
    device/gpu_loads.cu device/gpu_mma_loads.cu
    device/gpu_tensor_core_sums.cu device/gpu_trace.cpp)
  assay_add_hopper_source(assay_engine device/gpu_hopper_loads.cu)
  set_source_files_properties(checks/gpu_tasks.cu device/gpu_data.cu
    PROPERTIES COMPILE_OPTIONS "--fmad=false;--expt-relaxed-constexpr")
  target_link_libraries(assay_engine PUBLIC assay::kernels)
  target_include_directories(assay_engine SYSTEM PRIVATE ${CUDAToolkit_BIN_DIR}/../extras/CUPTI/include)
  target_compile_definitions(assay_engine PUBLIC ASSAY_CUDA_MAJOR=${CUDAToolkit_VERSION_MAJOR})
else()
  target_sources(assay_engine PRIVATE device/no_gpu.cpp)
  target_compile_definitions(assay_engine PUBLIC ASSAY_CUDA_MAJOR=0)
endif()

# Runs the engine in worker processes, and reads what they record.
assay_sources_in(driver_sources compare driver export gate history sandbox terminal tools tune)
add_library(assay_driver STATIC ${ASSAY_PAGE} ${driver_sources} judge/problem_host.cpp judge/score.cpp)
assay_compile_folders_whole(assay_driver)
target_include_directories(assay_driver SYSTEM PRIVATE ${ASSAY_BOOST_INCLUDE_DIR})
target_link_libraries(assay_driver PUBLIC assay_engine PRIVATE Threads::Threads)

# Objects rather than an archive, since nothing refers to a declaration by name.
set(rna_sources ops/rna/declaration.cpp ops/rna/joint.cpp ops/rna/magnitudes.cpp ops/rna/sequences.cpp ops/rna/truth.cpp)
set(binary_sources ops/binary/declaration.cpp)
if(ASSAY_HAS_CUDA)
  list(APPEND binary_sources ops/binary/peers.cu)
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
add_library(assay_ops OBJECT ops/library.cpp ops/planted/declaration.cpp $<$<BOOL:${ASSAY_HAS_CUDA}>:ops/planted/cube.cu>)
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

assay_sources_in(cli_sources cli)
list(REMOVE_ITEM cli_sources cli/main.cpp)
add_library(assay_cli STATIC ${cli_sources})
assay_compile_folders_whole(assay_cli)
list(JOIN ASSAY_BUILT_FAMILIES " " families)
target_compile_definitions(assay_cli PRIVATE ASSAY_BUILT_FAMILIES="${families}")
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
