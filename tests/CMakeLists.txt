if(ASSAY_SANITIZE MATCHES fuzzer)
  add_library(fuzz_readers OBJECT fuzz/readers.cpp)
  target_link_libraries(fuzz_readers PUBLIC assay_driver)
  add_custom_target(fuzzers)
  foreach(reader config tensor_file report)
    add_executable(fuzz_${reader} fuzz/fuzzer.cpp)
    target_compile_definitions(fuzz_${reader} PRIVATE READER=${reader})
    target_link_libraries(fuzz_${reader} PRIVATE fuzz_readers assay_ops -fsanitize=fuzzer)
    add_dependencies(fuzzers fuzz_${reader})
  endforeach()
  return()
endif()

find_package(GTest REQUIRED CONFIG)
find_package(benchmark REQUIRED)
include(GoogleTest)

assay_add_plugin(faults plugins/cube.cpp plugins/faults.cu plugins/features.cpp plugins/reductions.cpp)
assay_add_plugin(tunable plugins/tunable.cpp)
assay_add_plugin(hazards plugins/hazards.cpp plugins/hazards.cu plugins/movers.cpp plugins/movers.cu)
assay_add_plugin(tensor_cores plugins/tensor_core_faults.cu plugins/tensor_core_imitations.cpp
  ../examples/attention/kernel.cu ../examples/attention/op.cpp ../examples/products/cublas.cu ../examples/products/op.cpp)
foreach(plugin hazards tensor_cores)
  target_include_directories(${plugin} PRIVATE ${PROJECT_SOURCE_DIR})
endforeach()
if(ASSAY_HAS_CUDA)
  target_link_libraries(tensor_cores PRIVATE CUDA::cublas CUDA::cublasLt)
endif()
assay_add_plugin(scripted plugins/scripted.cpp)
assay_add_plugin(other_version plugins/other_version.cpp)
foreach(name paced paced_slowed)
  assay_add_plugin(${name} plugins/paced.cpp)
  target_compile_definitions(${name} PRIVATE SLOWDOWN=$<IF:$<STREQUAL:${name},paced>,0,0.06>)
  if(ASSAY_HAS_CUDA AND rna IN_LIST ASSAY_BUILT_FAMILIES)
    target_sources(${name} PRIVATE plugins/paced.cu)
    target_link_libraries(${name} PRIVATE assay::kernels)
    target_compile_definitions(${name} PRIVATE WITH_RNA_KERNELS)
  endif()
endforeach()
assay_add_plugin(v1 compatibility/v1/plugin.cpp)
set(plugins faults hazards tensor_cores tunable scripted other_version v1 paced paced_slowed)
if(ASSAY_HAS_CUDA)
  assay_add_plugin(same_kernel benchmarks/same_kernel.cpp ../examples/template/kernel.cu ../examples/template/op.cpp)
  list(APPEND plugins same_kernel)
endif()
if(ASSAY_HAS_CUDA AND tensor IN_LIST ASSAY_BUILT_FAMILIES)
  assay_add_plugin(cub_topk ../configs/perf/cuda_peers/cub_topk.cu)
  list(APPEND plugins cub_topk)
endif()

add_executable(assay_tests
  cli/bad_input_test.cpp cli/catalog_test.cpp cli/checks_test.cpp cli/compare_test.cpp cli/config_test.cpp
  cli/export_test.cpp cli/faults_test.cpp cli/history_test.cpp
  cli/isolation_test.cpp cli/merge_test.cpp cli/output_test.cpp
  cli/process_test.cpp cli/profile_test.cpp cli/replay_test.cpp cli/sanitize_test.cpp cli/shipped_configs_test.cpp
  cli/spread_test.cpp cli/timing_test.cpp cli/tune_test.cpp cli/typed_input_test.cpp
  compatibility/compatibility_test.cpp
  fuzz/corpus_test.cpp fuzz/readers.cpp
  gate/false_green_test.cpp gate/gate_test.cpp gate/history_rates_test.cpp gate/pool_test.cpp
  gate/slowdown_test.cpp unit/sharing_test.cpp unit/stream_order_test.cpp
  kernels/gpu_test.cpp
  support/process.cpp support/sandbox.cpp
  unit/bound_test.cpp unit/codec_test.cpp unit/minhash_reference_test.cpp unit/npz_test.cpp unit/numbers_test.cpp
  unit/recipes_test.cpp unit/report_writer_test.cpp unit/sort_choice_test.cpp unit/tensor_file_test.cpp
  verdicts/arithmetic_test.cpp verdicts/edges_test.cpp verdicts/rates_test.cpp verdicts/reuse_test.cpp
  verdicts/types_test.cpp
  verdicts/verdicts.cpp)
if(ASSAY_HAS_CUDA)
  list(TRANSFORM ASSAY_BUILT_FAMILIES REPLACE "(.+)" "kernels/\\1_test.cpp" OUTPUT_VARIABLE family_tests)
  target_sources(assay_tests PRIVATE kernels/runtime_test.cpp ${family_tests})
  if(minhash IN_LIST ASSAY_BUILT_FAMILIES)
    add_executable(minhasher_benchmark benchmarks/minhasher.cpp)
    target_link_libraries(minhasher_benchmark PRIVATE assay::kernels benchmark::benchmark_main)
  endif()
  target_link_libraries(assay_tests PRIVATE CUDA::cublas)
endif()
list(JOIN ASSAY_BUILT_FAMILIES "," families)
target_compile_definitions(assay_tests PRIVATE ASSAY_FAMILIES=",${families},")
target_link_libraries(assay_tests PRIVATE assay_ops assay_driver GTest::gmock_main)
add_dependencies(assay_tests assay_program ${plugins})
# The tests' time goes to the programs that they start, and their build's to the libraries' headers.
target_compile_options(assay_tests PRIVATE -O0)
set_target_properties(assay_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 20
  INSTALL_RPATH "$ORIGIN/../lib;$ORIGIN/../lib/assay" INSTALL_RPATH_USE_LINK_PATH ON)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/corpus ${PROJECT_BINARY_DIR}/share/assay/corpus SYMBOLIC)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/gate ${PROJECT_BINARY_DIR}/share/assay/gate SYMBOLIC)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/compatibility/v1 ${PROJECT_BINARY_DIR}/share/assay/v1 SYMBOLIC)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/compatibility/3bf7aa1 ${PROJECT_BINARY_DIR}/share/assay/3bf7aa1 SYMBOLIC)
gtest_discover_tests(assay_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES PROPERTIES TIMEOUT 900)

install(TARGETS assay_tests ${plugins}
        RUNTIME DESTINATION bin COMPONENT tests EXCLUDE_FROM_ALL LIBRARY DESTINATION lib COMPONENT tests EXCLUDE_FROM_ALL)
install(DIRECTORY fuzz/corpus gate compatibility/v1 compatibility/3bf7aa1 DESTINATION share/assay COMPONENT tests
        EXCLUDE_FROM_ALL PATTERN *.cpp EXCLUDE)

if(ASSAY_SANITIZE)
  return()
endif()
add_executable(large_reports_benchmark benchmarks/large_reports.cpp)
target_link_libraries(large_reports_benchmark PRIVATE assay_engine benchmark::benchmark)
add_dependencies(large_reports_benchmark assay_program)

if(ASSAY_BUILT_FAMILIES STREQUAL ASSAY_ALL_FAMILIES)
  assay_add_tests(${PROJECT_SOURCE_DIR}/configs/smoke.json)
endif()
if(ASSAY_PYTHON)
  file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/python python/test_*.py)
  foreach(suite IN LISTS suites)
    string(REGEX REPLACE "test_(.*)\\.py" "Python.\\1" name ${suite})
    add_test(NAME ${name} COMMAND ${Python_EXECUTABLE} -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/python/${suite})
    list(APPEND python_tests ${name})
  endforeach()
  add_custom_target(corpus_programs DEPENDS assay_program assay_python faults hazards tensor_cores)
  if(ASSAY_BUILT_FAMILIES STREQUAL ASSAY_ALL_FAMILIES)
    add_test(NAME Corpus COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/corpus/corpus.py ${PROJECT_BINARY_DIR})
    list(APPEND python_tests Corpus)
  endif()
  # Without cached bytecode, each of their many processes would take three times as long to import PyTorch.
  set_tests_properties(${python_tests} PROPERTIES TIMEOUT 900 COST 50
    ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;PYTHONDONTWRITEBYTECODE=;PYTHONPYCACHEPREFIX=${PROJECT_BINARY_DIR}/bytecode")
endif()
add_test(NAME Dependencies COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/dependencies.py)
add_test(NAME SpeedTables COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/speed_tables.py $<TARGET_FILE:assay_program>)
if(rna IN_LIST ASSAY_BUILT_FAMILIES)
  add_test(NAME Slurm COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/packaging/slurm.sh $<TARGET_FILE:assay_program>)
endif()
set(ways archive debian tutorial new_plugin installed_library fetch_content other_cuda_is_refused architectures
  missing_packages)
if(minhash IN_LIST ASSAY_BUILT_FAMILIES)
  list(APPEND ways near_duplicates)
endif()
if(lm IN_LIST ASSAY_BUILT_FAMILIES)
  list(APPEND ways ngram_lm)
endif()
foreach(way IN LISTS ways)
  add_test(NAME Packaging.${way} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/packaging/test.sh ${way} ${PROJECT_BINARY_DIR})
  # They take turns, so the cost has them start first.
  set_tests_properties(Packaging.${way} PROPERTIES SKIP_RETURN_CODE 77 RESOURCE_LOCK install_manifest COST 60)
endforeach()
