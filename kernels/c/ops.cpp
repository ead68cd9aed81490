// The C calls on device memory, apart from the losses.

#include "assay/kernels/binary.hpp"
#include "assay/kernels/embedding.hpp"
#include "assay/kernels/softmax.hpp"
#include "assay/kernels/sort.hpp"
#include "kernels/c/launch.hpp"

namespace assay::kernels::c {
namespace {

ConstIndices ids_of(int bytes, const void* ids) {
  if (bytes == sizeof(std::int64_t)) return static_cast<const std::int64_t*>(ids);
  return static_cast<const std::int32_t*>(ids);
}

}  // namespace
}  // namespace assay::kernels::c

using namespace assay::kernels;
using c::float_type;

assay_status assay_sort(assay_launch* launch, assay_float_type type, int64_t outer, int64_t length, int64_t inner,
                        int64_t k, int descending, const void* x, void* values, int64_t* indices) {
  const SortArgs args{.type = float_type(type),
                      .shape = {outer, length, inner},
                      .axis = 1,
                      .descending = descending != 0,
                      .k = k,
                      .x = x,
                      .values = values,
                      .indices = Indices(indices)};
  return c::run(launch, type, args, sort, sort_workspace_bytes);
}

assay_status assay_sort_integers(assay_launch* launch, int bytes, int is_signed, int64_t outer, int64_t length,
                                 int64_t inner, int64_t k, int descending, const void* x, void* values,
                                 int64_t* indices) {
  const IntegerSortArgs args{.bytes = bytes,
                             .is_signed = is_signed != 0,
                             .shape = {outer, length, inner},
                             .axis = 1,
                             .descending = descending != 0,
                             .k = k,
                             .x = x,
                             .values = values,
                             .indices = Indices(indices)};
  return c::run(launch, ASSAY_F32, args, sort_integers, sort_integers_workspace_bytes);
}

assay_status assay_sort_backward(assay_launch* launch, assay_float_type type, int64_t outer, int64_t length,
                                 int64_t inner, int64_t k, const int64_t* indices, const void* d_values, void* d_x) {
  const SortBackwardArgs args{.type = float_type(type),
                              .shape = {outer, length, inner},
                              .axis = 1,
                              .k = k,
                              .indices = indices,
                              .d_values = d_values,
                              .d_x = d_x};
  return c::run(launch, type, args, sort_backward);
}

assay_status assay_softmax(assay_launch* launch, assay_float_type type, int64_t rows, int64_t columns, const void* x,
                           void* y) {
  return assay_axis_softmax(launch, type, rows, columns, 1, x, y);
}

assay_status assay_axis_softmax(assay_launch* launch, assay_float_type type, int64_t outer, int64_t length,
                                int64_t inner, const void* x, void* y) {
  const SoftmaxArgs args{.type = float_type(type), .rows = outer, .columns = length, .x = x, .y = y, .inner = inner};
  return c::run(launch, type, args, softmax, softmax_workspace_bytes);
}

assay_status assay_softmax_backward(assay_launch* launch, assay_float_type type, int64_t outer, int64_t length,
                                    int64_t inner, const void* x, const void* d_y, void* d_x) {
  const SoftmaxArgs args{
      .type = float_type(type), .rows = outer, .columns = length, .x = x, .d_y = d_y, .d_x = d_x, .inner = inner};
  return c::run(launch, type, args, softmax_backward, softmax_workspace_bytes);
}

assay_status assay_embedding(assay_launch* launch, assay_float_type type, int64_t vocab, int64_t dim, int64_t batch,
                             int id_bytes, const void* ids, const void* table, void* y) {
  if (id_bytes != 4 && id_bytes != 8) return c::refusal(__func__, "id_bytes is neither 4 nor 8");
  const EmbeddingArgs args{.type = float_type(type),
                           .vocab = vocab,
                           .dim = dim,
                           .batch = batch,
                           .ids = c::ids_of(id_bytes, ids),
                           .table = table,
                           .y = y,
                           .asserts_ids = true};
  return c::run(launch, type, args, embedding);
}

assay_status assay_embedding_backward(assay_launch* launch, assay_float_type type, int64_t vocab, int64_t dim,
                                      int64_t batch, int id_bytes, const void* ids, int64_t frozen_id, const void* d_y,
                                      void* d_table) {
  if (id_bytes != 4 && id_bytes != 8) return c::refusal(__func__, "id_bytes is neither 4 nor 8");
  const EmbeddingArgs args{.type = float_type(type),
                           .vocab = vocab,
                           .dim = dim,
                           .batch = batch,
                           .ids = c::ids_of(id_bytes, ids),
                           .d_y = d_y,
                           .d_table = d_table,
                           .asserts_ids = true,
                           .frozen_id = frozen_id};
  return c::run(launch, type, args, embedding_backward, embedding_backward_workspace_bytes);
}

assay_status assay_sign_pack(assay_launch* launch, assay_float_type type, int64_t rows, int64_t columns, int axis,
                             const void* x, uint32_t* bits) {
  const SignPackArgs args{
      .type = float_type(type), .rows = rows, .columns = columns, .axis = axis, .x = x, .bits = bits};
  return c::run(launch, type, args, sign_pack);
}

assay_status assay_binary_gemm(assay_launch* launch, int64_t m, int64_t n, int64_t k, const uint32_t* a_bits,
                               const uint32_t* b_bits, float* c) {
  const BinaryGemmArgs args{
      .m = m, .n = n, .k = k, .words = packed_words(k), .a_bits = a_bits, .b_bits = b_bits, .c = c};
  return c::run(launch, ASSAY_F32, args, binary_gemm, binary_gemm_workspace_bytes);
}

assay_status assay_binary_gemm_sign(assay_launch* launch, int64_t m, int64_t n, int64_t k, const uint32_t* a_bits,
                                    const uint32_t* b_bits, assay_float_type threshold_type, const void* threshold,
                                    uint32_t* bits) {
  const BinaryGemmArgs args{.m = m,
                            .n = n,
                            .k = k,
                            .words = packed_words(k),
                            .a_bits = a_bits,
                            .b_bits = b_bits,
                            .threshold_type = float_type(threshold_type),
                            .threshold = threshold,
                            .bits = bits};
  return c::run(launch, threshold_type, args, binary_gemm_sign, binary_gemm_workspace_bytes);
}

assay_status assay_xnor_matmul(assay_launch* launch, assay_float_type type, int64_t m, int64_t n, int64_t k,
                               const void* a, const void* b, float* c) {
  const XnorMatmulArgs args{.type = float_type(type), .m = m, .n = n, .k = k, .a = a, .b = b, .c = c};
  return c::run(launch, type, args, xnor_matmul, xnor_matmul_workspace_bytes);
}
