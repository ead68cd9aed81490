if(NOT ASSAY_HAS_CUDA)
  return()
endif()

set(rna_sources
  rna/dense.cu rna/inward.cu rna/logits_gradient.cu rna/normalise.cu rna/outward.cu rna/rna.cu rna/simple.cu rna/tuned.cu
  joint/activations.cu joint/cell_list.cu joint/joint.cu joint/layouts.cu joint/portable_product.cu joint/row_terms.cu)
set(binary_sources binary/binary.cu binary/cuda_cores.cu binary/mma.cu binary/pack.cu binary/survey.cu)
set(minhash_sources
  minhash/datasketch.cpp minhash/host_tables.cpp minhash/stream_worker.cpp minhash/long_rows.cu minhash/minhash.cu
  minhash/minhasher.cpp minhash/seeded.cu minhash/simple.cu minhash/sorted_tables.cu)
set(tensor_sources
  tensor/broadcast.cu tensor/elementwise.cu tensor/matmul.cu tensor/maximum.cu tensor/move.cu tensor/pair_sort.cu
  tensor/sparse.cu tensor/sum.cu tensor/transpose.cu tensor/vectors.cu
  select/block_sort.cu select/cluster_maximum.cu select/cluster_select.cu select/counting_sort.cu select/cub_sort.cu
  select/merge_runs.cu select/network_select.cu select/onesweep.cu select/queue_select.cu select/radix_select.cu
  select/ranking_choice.cu select/sort.cu select/tournament.cu select/warp_sort.cu
  select/gradient.cu select/integer_sort.cu select/threshold_select.cu)
set(lm_sources
  lm/activations.cu lm/dropout.cu lm/embedding.cu lm/embedding_lookup.cu lm/linear.cu lm/losses.cu lm/ngram_lm.cu lm/row_groups.cu
  lm/segment_products.cu lm/segment_weights.cu lm/segments.cu lm/softmax.cu lm/softmax_clusters.cu
  lm/smoothing.cu lm/softmax_lines.cu lm/softmax_pieces.cu)

add_library(assay_kernels STATIC
  runtime/activity.cpp runtime/context.cpp runtime/devices.cpp runtime/lock.cpp runtime/memory.cpp
  runtime/tensor_pack.cpp)
foreach(family IN LISTS ASSAY_BUILT_FAMILIES)
  target_sources(assay_kernels PRIVATE ${${family}_sources})
endforeach()
if(rna IN_LIST ASSAY_BUILT_FAMILIES)
  assay_add_hopper_source(assay_kernels joint/wgmma_product.cu)
endif()
if(binary IN_LIST ASSAY_BUILT_FAMILIES)
  assay_add_hopper_source(assay_kernels binary/wgmma.cu)
endif()
add_library(assay::kernels ALIAS assay_kernels)
set_target_properties(assay_kernels PROPERTIES EXPORT_NAME kernels)
target_compile_features(assay_kernels PUBLIC cxx_std_17)
target_include_directories(assay_kernels
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>
  PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(assay_kernels PUBLIC CUDA::cudart PRIVATE ${CMAKE_DL_LIBS})

# The C interface. The Python package links its objects, and other languages load the shared library.
if(ASSAY_BUILT_FAMILIES STREQUAL ASSAY_ALL_FAMILIES)
  add_library(assay_c_objects OBJECT c/losses.cpp c/minhasher.cpp c/ops.cpp c/reduction.cu c/status.cpp)
  target_include_directories(assay_c_objects PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(assay_c_objects PUBLIC assay::kernels)

  add_library(assay_c SHARED)
  add_library(assay::c ALIAS assay_c)
  set_target_properties(assay_c PROPERTIES EXPORT_NAME c SOVERSION 2
    INSTALL_RPATH "$ORIGIN/assay" INSTALL_RPATH_USE_LINK_PATH ON)
  target_include_directories(assay_c INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
  target_link_libraries(assay_c PRIVATE $<BUILD_INTERFACE:assay_c_objects>)
  target_link_options(assay_c PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/c/exports.map)
endif()
