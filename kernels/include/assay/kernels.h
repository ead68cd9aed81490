#pragma once

/* The kernel library in C, for bindings to other languages. Link assay::c, which is libassay_c.so.
 *
 * Tensors are contiguous and row-major, in device memory unless a call says otherwise. Indices have 64 bits, as in
 * most frameworks. Each call names the C++ header that states its formula and what unusual values give. */

// NOLINTBEGIN(modernize-*): this is C.
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum assay_status {
  ASSAY_OK,
  ASSAY_INVALID_ARGUMENT,
  ASSAY_OUT_OF_MEMORY,
  ASSAY_CUDA_ERROR,
  ASSAY_SYSTEM_ERROR,
  ASSAY_UNAVAILABLE,
  ASSAY_NEEDS_WORKSPACE
} assay_status;

/* Why this thread's last failed call failed. The text lasts until the next one fails. */
const char* assay_last_error(void);

/* Fails where there is no usable driver or GPU. */
assay_status assay_device_count(int* count);

typedef enum assay_float_type { ASSAY_F32, ASSAY_F16, ASSAY_BF16 } assay_float_type;

/* Where a call runs. No call that takes one allocates or synchronises. If the workspace is too small, the call queues
 * nothing, sets `workspace_bytes` to what it needs and returns ASSAY_NEEDS_WORKSPACE. */
typedef struct assay_launch {
  int device;
  void* stream;    /* A cudaStream_t */
  void* workspace; /* Aligned to 16 bytes */
  size_t workspace_bytes;
} assay_launch;

typedef enum assay_reduction { ASSAY_REDUCE_NONE, ASSAY_REDUCE_MEAN, ASSAY_REDUCE_SUM } assay_reduction;

typedef enum assay_transducer { ASSAY_RNA, ASSAY_RNNT } assay_transducer;

/* rna.hpp and rnnt.hpp. With `costs` alone this is the forward call, with `d_scores` alone the backward call, and with
 * both the fused one. `d_costs` may be null. So may `saved`, unless a backward call is to follow a forward one.
 * It takes at most w batch (max_frames + 66) (max_labels + 33) bytes, where w is 4 for RNA and 8 for RNN-T, and 8
 * more for logits. */
assay_status assay_transducer_loss(assay_launch* launch, assay_transducer loss, int scores_are_logits,
                                   assay_float_type type, int64_t batch, int64_t max_frames, int64_t max_labels,
                                   int64_t vocab, int64_t blank, const void* scores, const int32_t* labels,
                                   const int32_t* frame_lengths, const int32_t* label_lengths, float* costs,
                                   const float* d_costs, void* d_scores, void* saved, size_t saved_bytes);

/* Clamps each sample's gradient, of `elements`, to [-limit, limit], and then multiplies it by its `d_costs`. */
assay_status assay_clamp_gradient(assay_launch* launch, assay_float_type type, int64_t batch, int64_t elements,
                                  float limit, const float* d_costs, void* d_scores);

typedef enum assay_activation { ASSAY_TANH, ASSAY_RELU } assay_activation;

/* joint.hpp. With `costs` this is the forward call, and without it the backward call. `saved` is as for logits. */
assay_status assay_joint_loss(assay_launch* launch, assay_transducer loss, assay_activation activation,
                              assay_float_type type, int64_t batch, int64_t max_frames, int64_t max_labels,
                              int64_t hidden, int64_t vocab, int64_t blank, const void* encoder, const void* predictor,
                              const void* weight, const void* bias, const int32_t* labels, const int32_t* frame_lengths,
                              const int32_t* label_lengths, void* saved, size_t saved_bytes, float* costs,
                              const float* d_costs, void* d_encoder, void* d_predictor, void* d_weight, void* d_bias);

/* `loss` has `type`, and is [batch] or one number. Each cost is first divided by its length, unless `lengths` is null.
 * The elements of `d_loss` lie `d_loss_step` apart, which may be 0. */
assay_status assay_reduce_costs(assay_launch* launch, assay_reduction reduction, assay_float_type type, int64_t batch,
                                const int32_t* lengths, const float* costs, void* loss);
assay_status assay_reduce_costs_backward(assay_launch* launch, assay_reduction reduction, assay_float_type type,
                                         int64_t batch, const int32_t* lengths, const void* d_loss, int64_t d_loss_step,
                                         float* d_costs);

/* sort.hpp. From x [outer,length,inner], the first k along the middle axis: a sort, or a top-k. */
assay_status assay_sort(assay_launch* launch, assay_float_type type, int64_t outer, int64_t length, int64_t inner,
                        int64_t k, int descending, const void* x, void* values, int64_t* indices);
assay_status assay_sort_integers(assay_launch* launch, int bytes, int is_signed, int64_t outer, int64_t length,
                                 int64_t inner, int64_t k, int descending, const void* x, void* values,
                                 int64_t* indices);
assay_status assay_sort_backward(assay_launch* launch, assay_float_type type, int64_t outer, int64_t length,
                                 int64_t inner, int64_t k, const int64_t* indices, const void* d_values, void* d_x);

/* softmax.hpp. Along the rows of a matrix, or the middle axis of [outer,length,inner]. */
assay_status assay_softmax(assay_launch* launch, assay_float_type type, int64_t rows, int64_t columns, const void* x,
                           void* y);
assay_status assay_axis_softmax(assay_launch* launch, assay_float_type type, int64_t outer, int64_t length,
                                int64_t inner, const void* x, void* y);
assay_status assay_softmax_backward(assay_launch* launch, assay_float_type type, int64_t outer, int64_t length,
                                    int64_t inner, const void* x, const void* d_y, void* d_x);

/* softmax.hpp, for logits [outer,classes,inner] and either `targets` or `probabilities`. `class_weights` may be null.
 * `loss` has `loss_type`, and is [outer,inner] or one number. A mean of targets is over their classes' weights, without
 * those of `ignored_target`. Any other target out of range fails a device-side assertion. The forward call writes one
 * number, `divisor`, for the backward call, and it may be null if none follows. Either gradient may be null too. */
assay_status assay_cross_entropy(assay_launch* launch, assay_float_type type, int64_t outer, int64_t classes,
                                 int64_t inner, const void* logits, const int64_t* targets, const void* probabilities,
                                 const float* class_weights, float smoothing, int64_t ignored_target,
                                 assay_reduction reduction, assay_float_type loss_type, void* loss, float* divisor);
assay_status assay_cross_entropy_backward(assay_launch* launch, assay_float_type type, int64_t outer, int64_t classes,
                                          int64_t inner, const void* logits, const int64_t* targets,
                                          const void* probabilities, const float* class_weights, float smoothing,
                                          int64_t ignored_target, assay_reduction reduction, assay_float_type loss_type,
                                          const void* d_loss, int64_t d_loss_step, const float* divisor, void* d_logits,
                                          void* d_probabilities);

/* embedding.hpp. Ids have `id_bytes`, 4 or 8. One out of range fails a device-side assertion. */
assay_status assay_embedding(assay_launch* launch, assay_float_type type, int64_t vocab, int64_t dim, int64_t batch,
                             int id_bytes, const void* ids, const void* table, void* y);
assay_status assay_embedding_backward(assay_launch* launch, assay_float_type type, int64_t vocab, int64_t dim,
                                      int64_t batch, int id_bytes, const void* ids, int64_t frozen_id, const void* d_y,
                                      void* d_table);

/* binary.hpp */
assay_status assay_sign_pack(assay_launch* launch, assay_float_type type, int64_t rows, int64_t columns, int axis,
                             const void* x, uint32_t* bits);
assay_status assay_binary_gemm(assay_launch* launch, int64_t m, int64_t n, int64_t k, const uint32_t* a_bits,
                               const uint32_t* b_bits, float* c);
assay_status assay_binary_gemm_sign(assay_launch* launch, int64_t m, int64_t n, int64_t k, const uint32_t* a_bits,
                                    const uint32_t* b_bits, assay_float_type threshold_type, const void* threshold,
                                    uint32_t* bits);
assay_status assay_xnor_matmul(assay_launch* launch, assay_float_type type, int64_t m, int64_t n, int64_t k,
                               const void* a, const void* b, float* c);

/* minhasher.hpp. Every array from here on is in host memory, and the calls return when their results are there.
 * `tables` is [3,samples,dim]: r, ln_c and beta. */
assay_status assay_datasketch_tables(int64_t dim, int64_t samples, uint32_t seed, float* tables);
assay_status assay_philox_tables(int64_t dim, int64_t samples, uint64_t seed, int device, float* tables);

typedef struct assay_minhasher assay_minhasher;

/* Without `tables`, it gives the hashes of the philox tables of `seed`. */
assay_status assay_minhasher_create(int64_t dim, int64_t samples, const float* tables, uint64_t seed,
                                    const int* devices, int device_count, assay_minhasher** hasher);

/* Writes `hashes` [rows,samples,2]. `refused_row`, which may be null, gets the row whose data is invalid, or -1. */
assay_status assay_minhasher_hash(assay_minhasher* hasher, int64_t rows, int64_t nnz, const float* weights,
                                  const int32_t* cols, const int64_t* row_ptr, int32_t* hashes, int64_t* refused_row);
assay_status assay_minhasher_hash_wide(assay_minhasher* hasher, int64_t rows, int64_t nnz, const float* weights,
                                       const int32_t* cols, const int64_t* row_ptr, int64_t* hashes,
                                       int64_t* refused_row);

void assay_minhasher_destroy(assay_minhasher* hasher);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*)
