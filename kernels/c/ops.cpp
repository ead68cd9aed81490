// The C calls on device memory.

#include <utility>

#include "assay/kernels/binary.hpp"
#include "assay/kernels/embedding.hpp"
#include "assay/kernels/rnnt.hpp"
#include "assay/kernels/sort.hpp"
#include "kernels/c/indices.hpp"
#include "kernels/c/status.hpp"
#include "kernels/common/arguments.hpp"

namespace assay::kernels::c {
namespace {

template <class Args>
using Op = Status (*)(const Args&, Workspace, Stream);
template <class Args>
using ByteCount = std::size_t (*)(const Args&);

FloatType float_type(assay_float_type type) { return static_cast<FloatType>(type); }

bool is_known(assay_float_type type) { return type == ASSAY_F32 || type == ASSAY_F16 || type == ASSAY_BF16; }

/// Both functions run on the launch's device, on which a workspace's size may depend.
template <class Bytes, class Queue>
assay_status run_on(assay_launch* launch, assay_float_type type, Bytes bytes, Queue queue) {
  if (launch == nullptr) return refusal("launch", "it is null");
  if (!is_known(type)) return refusal("type", "it is none of ASSAY_F32, ASSAY_F16 and ASSAY_BF16");
  std::size_t needed = 0;
  const Status status = on_device(launch->device, [&]() -> Status {
    needed = bytes();
    if (needed > launch->workspace_bytes) return {};
    const Workspace workspace{launch->workspace, launch->workspace_bytes};
    if (!holds(workspace, needed)) return {Status::Code::invalid_argument, "workspace", "it is null or misaligned"};
    return queue(workspace, static_cast<Stream>(launch->stream));
  });
  if (!status.ok() || needed <= launch->workspace_bytes) return reported(status);
  launch->workspace_bytes = needed;
  return ASSAY_NEEDS_WORKSPACE;
}

template <class Args>
assay_status run(assay_launch* launch, assay_float_type type, const Args& args, Op<Args> op,
                 ByteCount<Args> bytes = nullptr) {
  return run_on(
      launch, type, [&] { return bytes != nullptr ? bytes(args) : 0; },
      [&](Workspace workspace, Stream stream) { return op(args, workspace, stream); });
}

}  // namespace
}  // namespace assay::kernels::c

using namespace assay::kernels;
using c::float_type;

assay_status assay_transducer_loss(assay_launch* launch, assay_transducer loss, int scores_are_logits,
                                   assay_float_type type, int64_t batch, int64_t max_frames, int64_t max_labels,
                                   int64_t vocab, int64_t blank, const void* scores, const int32_t* labels,
                                   const int32_t* frame_lengths, const int32_t* label_lengths, float* costs,
                                   const float* d_costs, void* d_scores, void* saved, size_t saved_bytes) {
  const RnaArgs args{.kind = scores_are_logits != 0 ? RnaScores::logits : RnaScores::log_probs,
                     .type = float_type(type),
                     .batch = batch,
                     .max_frames = max_frames,
                     .max_labels = max_labels,
                     .vocab = vocab,
                     .blank = blank,
                     .scores = scores,
                     .labels = labels,
                     .frame_lengths = frame_lengths,
                     .label_lengths = label_lengths,
                     .costs = costs,
                     .d_costs = d_costs,
                     .d_scores = d_scores,
                     .saved = {saved, saved_bytes}};
  const auto chosen = [&](auto forward, auto backward, auto fused) {
    if (costs == nullptr) return backward;
    return d_scores == nullptr ? forward : fused;
  };
  if (loss == ASSAY_RNA)
    return c::run(launch, type, args, chosen(rna_loss_forward, rna_loss_backward, rna_loss_fused), rna_workspace_bytes);
  if (loss != ASSAY_RNNT) return c::refusal(__func__, "loss is neither ASSAY_RNA nor ASSAY_RNNT");
  return c::run(launch, type, args, chosen(rnnt_loss_forward, rnnt_loss_backward, rnnt_loss_fused),
                rnnt_workspace_bytes);
}

assay_status assay_sort(assay_launch* launch, assay_float_type type, int64_t outer, int64_t length, int64_t inner,
                        int64_t k, int descending, const void* x, void* values, int64_t* indices) {
  const SortArgs args{.type = float_type(type),
                      .shape = {outer, length, inner},
                      .axis = 1,
                      .descending = descending != 0,
                      .k = k,
                      .x = x,
                      .values = values,
                      .indices = indices};
  return c::run(launch, type, args, sort, sort_workspace_bytes);
}

assay_status assay_softmax(assay_launch* launch, assay_float_type type, int64_t rows, int64_t columns, const void* x,
                           void* y) {
  const SoftmaxArgs args{.type = float_type(type), .rows = rows, .columns = columns, .x = x, .y = y};
  return c::run(launch, type, args, softmax, softmax_workspace_bytes);
}

assay_status assay_softmax_backward(assay_launch* launch, assay_float_type type, int64_t rows, int64_t columns,
                                    const void* x, const void* d_y, void* d_x) {
  const SoftmaxArgs args{.type = float_type(type), .rows = rows, .columns = columns, .x = x, .d_y = d_y, .d_x = d_x};
  return c::run(launch, type, args, softmax_backward, softmax_workspace_bytes);
}

assay_status assay_cross_entropy(assay_launch* launch, assay_float_type type, int64_t rows, int64_t columns,
                                 const void* logits, const int64_t* targets, int64_t ignored_target,
                                 assay_reduction reduction, assay_float_type loss_type, void* loss) {
  if (!c::is_known(loss_type)) return c::refusal(__func__, "loss_type is unknown");
  if (reduction != ASSAY_REDUCE_NONE && reduction != ASSAY_REDUCE_MEAN && reduction != ASSAY_REDUCE_SUM)
    return c::refusal(__func__, "reduction is unknown");
  if (loss == nullptr && (rows > 0 || reduction != ASSAY_REDUCE_NONE)) return c::refusal(__func__, "loss is null");
  CrossEntropyArgs args{.type = float_type(type),
                        .rows = rows,
                        .columns = columns,
                        .logits = logits,
                        .targets = targets,
                        .ignored_target = ignored_target};
  const auto lay_out = [&](Arena& arena) {
    args.losses = arena.take<float>(addressable({rows}) ? rows : 0);
    return arena.take_workspace(softmax_cross_entropy_workspace_bytes(args));
  };
  const auto bytes = [&] {
    Arena arena;
    lay_out(arena);
    return arena.used();
  };
  return c::run_on(launch, type, bytes, [&](Workspace workspace, Stream stream) {
    Arena arena(workspace.data);
    const Workspace rest = lay_out(arena);
    ASSAY_TRY(softmax_cross_entropy(args, rest, stream));
    return c::reduce_losses(args, reduction, float_type(loss_type), loss, stream);
  });
}

assay_status assay_cross_entropy_backward(assay_launch* launch, assay_float_type type, int64_t rows, int64_t columns,
                                          const void* logits, const int64_t* targets, int64_t ignored_target,
                                          const float* d_losses, void* d_logits) {
  const CrossEntropyArgs args{.type = float_type(type),
                              .rows = rows,
                              .columns = columns,
                              .logits = logits,
                              .targets = targets,
                              .d_losses = d_losses,
                              .d_logits = d_logits,
                              .ignored_target = ignored_target};
  return c::run(launch, type, args, softmax_cross_entropy_backward, softmax_cross_entropy_workspace_bytes);
}

assay_status assay_embedding(assay_launch* launch, assay_float_type type, int64_t vocab, int64_t dim, int64_t batch,
                             const int64_t* ids, const void* table, void* y) {
  const EmbeddingArgs args{.type = float_type(type),
                           .vocab = vocab,
                           .dim = dim,
                           .batch = batch,
                           .ids = ids,
                           .table = table,
                           .y = y,
                           .asserts_ids = true};
  return c::run(launch, type, args, embedding);
}

assay_status assay_embedding_backward(assay_launch* launch, assay_float_type type, int64_t vocab, int64_t dim,
                                      int64_t batch, const int64_t* ids, const void* d_y, void* d_table) {
  const EmbeddingArgs args{.type = float_type(type),
                           .vocab = vocab,
                           .dim = dim,
                           .batch = batch,
                           .ids = ids,
                           .d_y = d_y,
                           .d_table = d_table,
                           .asserts_ids = true};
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
