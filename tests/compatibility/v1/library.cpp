// The kernel library as programs written against version 1 use it. This must keep compiling and linking as it is.

#include <assay/kernels/binary.hpp>
#include <assay/kernels/devices.hpp>
#include <assay/kernels/lm.hpp>
#include <assay/kernels/minhash.hpp>
#include <assay/kernels/minhasher.hpp>
#include <assay/kernels/rna.hpp>
#include <assay/kernels/tensor.hpp>
#include <assay/kernels/tensor_pack.hpp>

namespace version_1 {

using namespace assay::kernels;

template <class... Used>
void use(const Used&... /*used*/) {}

/// A designated initialiser holds the fields to their order.
void set_every_field(void* data, float* reals, std::int32_t* integers, std::int64_t* longs, std::uint32_t* words,
                     ConcatPiece* pieces) {
  use(RnaArgs{.kind = RnaScores::log_probs,
              .type = FloatType::f32,
              .algorithm = RnaAlgorithm::tuned,
              .batch = 1,
              .max_frames = 1,
              .max_labels = 1,
              .vocab = 1,
              .blank = 1,
              .scores = data,
              .labels = integers,
              .frame_lengths = integers,
              .label_lengths = integers,
              .costs = reals,
              .backward_costs = reals,
              .d_costs = reals,
              .d_scores = data,
              .saved = {data, 16}});
  use(SignPackArgs{.type = FloatType::f32, .rows = 1, .columns = 1, .axis = 1, .x = data, .bits = words});
  use(BinaryGemmArgs{.m = 1,
                     .n = 1,
                     .k = 1,
                     .words = 1,
                     .path = BinaryPath::automatic,
                     .a_bits = words,
                     .b_bits = words,
                     .c = reals,
                     .threshold_type = FloatType::f32,
                     .threshold = data,
                     .bits = words});
  use(XnorMatmulArgs{
      .type = FloatType::f32, .m = 1, .n = 1, .k = 1, .path = BinaryPath::automatic, .a = data, .b = data, .c = reals});
  use(MinHashTablesArgs{.dim = 1, .samples = 1, .seed = 1, .r = reals, .ln_c = reals, .beta = reals});
  use(MinHashArgs{.algorithm = MinHashAlgorithm::tuned,
                  .rows = 1,
                  .nnz = 1,
                  .dim = 1,
                  .samples = 1,
                  .weights = reals,
                  .cols = integers,
                  .row_ptr = longs,
                  .hashes = integers,
                  .r = reals,
                  .ln_c = reals,
                  .beta = reals,
                  .prepared = {data, 16},
                  .seed = 1});
  use(UnaryArgs{.type = FloatType::f32, .count = 1, .x = data, .y = data});
  use(PowerArgs{UnaryArgs{}, 0.5F}, &PowerArgs::p);
  use(ScaleShiftArgs{UnaryArgs{}, 0.5F, 0.5F}, &ScaleShiftArgs::scale, &ScaleShiftArgs::shift);
  use(FillArgs{.type = FloatType::f32, .count = 1, .value = 0.5F, .y = data});
  use(IotaArgs{.shape = {2, 3}, .axis = 1, .y = integers});
  use(AddArgs{.type = FloatType::f32, .count = 1, .beta = 0.5F, .a = data, .b = data, .c = data});
  use(AddColumnArgs{.type = FloatType::f32, .shape = {2, 3}, .beta = 0.5F, .a = data, .b = data, .c = data});
  use(MultiplyArgs{.type = FloatType::f32,
                   .shape = {2, 3},
                   .axis = 1,
                   .a_length = 1,
                   .b_length = 1,
                   .alpha = 0.5F,
                   .a = data,
                   .b = data,
                   .c = data});
  use(NormalizeArgs{.type = FloatType::f32,
                    .shape = {2, 3},
                    .axis = 1,
                    .epsilon = 0.5F,
                    .x = data,
                    .mean = data,
                    .var = data,
                    .gain = data,
                    .bias = data,
                    .y = data});
  use(ReduceSumArgs{.type = FloatType::f32,
                    .shape = {2, 3},
                    .axis = 1,
                    .power = 0.5F,
                    .exp = true,
                    .x = data,
                    .shift = data,
                    .y = data});
  use(ReduceMaxArgs{
      .type = FloatType::f32, .shape = {2, 3}, .axis = 1, .x = data, .values = data, .indices = integers});
  use(AddRowSumsArgs{.type = FloatType::f32, .shape = {2, 3}, .beta = 0.5F, .a = data, .b = data, .c = data});
  use(SortArgs{.type = FloatType::f32,
               .shape = {2, 3},
               .axis = 1,
               .descending = true,
               .k = 1,
               .method = SortMethod::automatic,
               .x = data,
               .payload = integers,
               .values = data,
               .indices = integers});
  use(TopkArgs{.type = FloatType::f32,
               .shape = {2, 3},
               .axis = 1,
               .k = 1,
               .method = SortMethod::automatic,
               .x = data,
               .values = data,
               .indices = integers});
  use(CopyBlocksArgs{.type = FloatType::f32,
                     .count = 1,
                     .source_blocks = 1,
                     .target_blocks = 1,
                     .length = 1,
                     .source = data,
                     .source_index = integers,
                     .target_index = integers,
                     .target = data});
  use(CopyStridedArgs{.type = FloatType::f32,
                      .rows = 1,
                      .cols = 1,
                      .source_stride = 1,
                      .target_stride = 1,
                      .source = data,
                      .target = data});
  use(SplitArgs{.type = FloatType::f32, .shape = {2, 3}, .axis = 1, .parts = 1, .x = data, .y = data});
  use(MergeArgs{.type = FloatType::f32, .shape = {2, 3}, .axis = 1, .parts = 1, .x = data, .y = data});
  use(ConcatPiece{.x = data, .length = 1});
  use(ConcatArgs{.type = FloatType::f32, .shape = {2, 3}, .axis = 1, .pieces = pieces, .count = 1, .y = data});
  use(UnsqueezeArgs{.type = FloatType::f32, .shape = {2, 3}, .axis = 1, .x = data, .y = data});
  use(Product{.type = FloatType::f32,
              .m = 1,
              .n = 1,
              .k = 1,
              .transpose_a = true,
              .transpose_b = true,
              .alpha = 0.5F,
              .beta = 0.5F,
              .a = data,
              .c = data});
  use(MatmulArgs{Product{}, data, 1, 1, 1, data}, &MatmulArgs::b, &MatmulArgs::lda, &MatmulArgs::ldb, &MatmulArgs::ldc,
      &MatmulArgs::bias);
  use(SparseMatmulArgs{Product{}, 1, longs, data}, &SparseMatmulArgs::entries, &SparseMatmulArgs::b_keys,
      &SparseMatmulArgs::b_values);
  use(AsumArgs{.count = 1, .x = reals, .inc_x = 1, .y = reals});
  use(ScalArgs{.count = 1, .alpha = 0.5F, .x = reals, .inc_x = 1});
  use(AxpyArgs{.count = 1, .alpha = 0.5F, .x = reals, .inc_x = 1, .y = reals, .inc_y = 1});
  use(GemvArgs{.rows = 1,
               .cols = 1,
               .transpose_a = true,
               .alpha = 0.5F,
               .beta = 0.5F,
               .a = reals,
               .lda = 1,
               .x = reals,
               .inc_x = 1,
               .y = reals,
               .inc_y = 1});
  use(GerArgs{
      .rows = 1, .cols = 1, .alpha = 0.5F, .x = reals, .inc_x = 1, .y = reals, .inc_y = 1, .a = reals, .lda = 1});
  use(EmbeddingArgs{.type = FloatType::f32,
                    .vocab = 1,
                    .dim = 1,
                    .batch = 1,
                    .ids = integers,
                    .table = data,
                    .y = data,
                    .d_y = data,
                    .d_table = data});
  use(EmbeddingUpdateArgs{.type = FloatType::f32,
                          .vocab = 1,
                          .dim = 1,
                          .batch = 1,
                          .rate = 0.5F,
                          .decay = 0.5F,
                          .ids = integers,
                          .grad = data,
                          .table = data});
  use(LinearArgs{.type = FloatType::f32,
                 .batch = 1,
                 .inputs = 1,
                 .outputs = 1,
                 .x = data,
                 .weight = data,
                 .bias = data,
                 .y = data,
                 .d_y = data,
                 .d_x = data,
                 .d_weight = data,
                 .d_bias = data});
  use(BroadcastRowsArgs{.type = FloatType::f32, .rows = 1, .count = 1, .x = data, .y = data});
  use(BatchedAxpyArgs{.type = FloatType::f32,
                      .batch = 1,
                      .count = 1,
                      .alpha = 0.5F,
                      .x = data,
                      .y = data,
                      .inc_x = 1,
                      .inc_y = 1,
                      .ldx = 1});
  use(UnaryBackwardArgs{.type = FloatType::f32, .count = 1, .x = data, .d_y = data, .d_x = data});
  use(DropoutArgs{UnaryArgs{}, 0.5F, true, data, 1, longs}, &DropoutArgs::threshold, &DropoutArgs::rescale,
      &DropoutArgs::noise, &DropoutArgs::seed, &DropoutArgs::step);
  use(SoftmaxArgs{.type = FloatType::f32,
                  .rows = 1,
                  .columns = 1,
                  .path = SoftmaxPath::automatic,
                  .segments = integers,
                  .x = data,
                  .y = data,
                  .d_y = data,
                  .d_x = data});
  use(CrossEntropyArgs{.type = FloatType::f32,
                       .rows = 1,
                       .columns = 1,
                       .path = SoftmaxPath::automatic,
                       .segments = integers,
                       .logits = data,
                       .targets = integers,
                       .losses = reals,
                       .d_losses = reals,
                       .d_logits = data});
  use(NgramLossArgs{.type = FloatType::f32,
                    .rows = 1,
                    .columns = 1,
                    .segments = integers,
                    .probs = data,
                    .targets = integers,
                    .losses = reals,
                    .grad = data,
                    .total = reals});
  use(ClassErrorsArgs{
      .type = FloatType::f32, .rows = 1, .columns = 1, .scores = data, .targets = integers, .count = longs});
  use(SegmentLayer{
      .type = FloatType::f32, .batch = 1, .inputs = 1, .outputs = 1, .width = 1, .segments = integers, .x = data});
  use(SegmentLinearArgs{SegmentLayer{}, data, data, data, data, data, data, data}, &SegmentLinearArgs::weight,
      &SegmentLinearArgs::bias, &SegmentLinearArgs::y, &SegmentLinearArgs::d_y, &SegmentLinearArgs::d_x,
      &SegmentLinearArgs::d_weight, &SegmentLinearArgs::d_bias);
  use(SegmentUpdateArgs{SegmentLayer{}, 0.5F, 0.5F, data, data, data}, &SegmentUpdateArgs::rate,
      &SegmentUpdateArgs::decay, &SegmentUpdateArgs::grad, &SegmentUpdateArgs::weight, &SegmentUpdateArgs::bias);
  use(NgramModel{.vocab = 1,
                 .context = 1,
                 .dim = 1,
                 .hidden = 1,
                 .classes = 1,
                 .width = 1,
                 .activation = Activation::tanh,
                 .class_starts = integers,
                 .embedding = reals,
                 .hidden_weight = reals,
                 .hidden_bias = reals,
                 .class_weight = reals,
                 .class_bias = reals,
                 .word_weight = reals,
                 .word_bias = reals});
  use(NgramLmArgs{.model = {},
                  .batch = 1,
                  .contexts = integers,
                  .targets = integers,
                  .loss = reals,
                  .rate = 0.5F,
                  .decay = 0.5F,
                  .dropout = 0.5F,
                  .seed = 1,
                  .step = longs});
  use(RnaScores::log_probs, RnaScores::logits, RnaScores::gathered);
  use(RnaAlgorithm::tuned, RnaAlgorithm::simple);
  use(BinaryPath::automatic, BinaryPath::wgmma, BinaryPath::mma, BinaryPath::cuda_cores);
  use(MinHashAlgorithm::tuned, MinHashAlgorithm::simple);
  use(SortMethod::automatic, SortMethod::queue, SortMethod::radix_select, SortMethod::block_sort, SortMethod::cub);
  use(SoftmaxPath::automatic, SoftmaxPath::portable);
  use(Activation::tanh, Activation::relu);
  use(FloatType::f16, FloatType::bf16);
}

void call_every_op(Workspace workspace, Stream stream, Context& context) {
  use(rna_workspace_bytes(RnaArgs{}));
  use(rna_saved_bytes(RnaArgs{}));
  use(rna_loss_forward(RnaArgs{}, workspace, stream));
  use(rna_loss_backward(RnaArgs{}, workspace, stream));
  use(rna_loss_fused(RnaArgs{}, workspace, stream));
  use(sign_pack(SignPackArgs{}, workspace, stream));
  use(binary_gemm_workspace_bytes(BinaryGemmArgs{}));
  use(binary_gemm(BinaryGemmArgs{}, workspace, stream));
  use(binary_gemm_sign(BinaryGemmArgs{}, workspace, stream));
  use(xnor_matmul_workspace_bytes(XnorMatmulArgs{}));
  use(xnor_matmul(XnorMatmulArgs{}, workspace, stream));
  use(minhash_tables(MinHashTablesArgs{}, workspace, stream));
  use(datasketch_tables(MinHashTablesArgs{}));
  use(minhash_workspace_bytes(MinHashArgs{}));
  use(minhash_prepared_bytes(MinHashArgs{}));
  use(minhash_prepare(MinHashArgs{}, workspace, stream));
  use(weighted_minhash(MinHashArgs{}, workspace, stream));
  use(weighted_minhash_seeded(MinHashArgs{}, workspace, stream));
  use(negate(UnaryArgs{}, workspace, stream));
  use(square_root(UnaryArgs{}, workspace, stream));
  use(copy(UnaryArgs{}, workspace, stream));
  use(power(PowerArgs{}, workspace, stream));
  use(scale_shift(ScaleShiftArgs{}, workspace, stream));
  use(fill(FillArgs{}, workspace, stream));
  use(iota(IotaArgs{}, workspace, stream));
  use(add(AddArgs{}, workspace, stream));
  use(add_column(AddColumnArgs{}, workspace, stream));
  use(multiply(MultiplyArgs{}, workspace, stream));
  use(normalize(NormalizeArgs{}, workspace, stream));
  use(reduce_sum_workspace_bytes(ReduceSumArgs{}));
  use(reduce_sum(ReduceSumArgs{}, workspace, stream));
  use(reduce_max_workspace_bytes(ReduceMaxArgs{}));
  use(reduce_max(ReduceMaxArgs{}, workspace, stream));
  use(add_row_sums_workspace_bytes(AddRowSumsArgs{}));
  use(add_row_sums(AddRowSumsArgs{}, workspace, stream));
  use(sort_workspace_bytes(SortArgs{}));
  use(sort(SortArgs{}, workspace, stream));
  use(topk_workspace_bytes(TopkArgs{}));
  use(topk(TopkArgs{}, workspace, stream));
  use(copy_blocks(CopyBlocksArgs{}, workspace, stream));
  use(copy_strided(CopyStridedArgs{}, workspace, stream));
  use(split(SplitArgs{}, workspace, stream));
  use(merge(MergeArgs{}, workspace, stream));
  use(concat(ConcatArgs{}, workspace, stream));
  use(unsqueeze(UnsqueezeArgs{}, workspace, stream));
  use(matmul_workspace_bytes(MatmulArgs{}));
  use(matmul(MatmulArgs{}, workspace, context));
  use(sparse_matmul_workspace_bytes(SparseMatmulArgs{}));
  use(sparse_matmul(SparseMatmulArgs{}, workspace, stream));
  use(asum_workspace_bytes(AsumArgs{}));
  use(asum(AsumArgs{}, workspace, stream));
  use(scal(ScalArgs{}, workspace, stream));
  use(axpy(AxpyArgs{}, workspace, stream));
  use(gemv_workspace_bytes(GemvArgs{}));
  use(gemv(GemvArgs{}, workspace, stream));
  use(ger(GerArgs{}, workspace, stream));
  use(embedding(EmbeddingArgs{}, workspace, stream));
  use(embedding_backward_workspace_bytes(EmbeddingArgs{}));
  use(embedding_backward(EmbeddingArgs{}, workspace, stream));
  use(embedding_update_workspace_bytes(EmbeddingUpdateArgs{}));
  use(embedding_update(EmbeddingUpdateArgs{}, workspace, stream));
  use(linear_workspace_bytes(LinearArgs{}));
  use(linear(LinearArgs{}, workspace, context));
  use(linear_backward(LinearArgs{}, workspace, context));
  use(broadcast_rows(BroadcastRowsArgs{}, workspace, stream));
  use(batched_axpy_workspace_bytes(BatchedAxpyArgs{}));
  use(batched_axpy(BatchedAxpyArgs{}, workspace, stream));
  use(relu(UnaryArgs{}, workspace, stream));
  use(relu_backward(UnaryBackwardArgs{}, workspace, stream));
  use(hyperbolic_tangent(UnaryArgs{}, workspace, stream));
  use(hyperbolic_tangent_backward(UnaryBackwardArgs{}, workspace, stream));
  use(exponential(UnaryArgs{}, workspace, stream));
  use(exponential_backward(UnaryBackwardArgs{}, workspace, stream));
  use(dropout(DropoutArgs{}, workspace, stream));
  use(dropout_backward(DropoutArgs{}, workspace, stream));
  use(softmax_workspace_bytes(SoftmaxArgs{}));
  use(softmax(SoftmaxArgs{}, workspace, stream));
  use(softmax_backward(SoftmaxArgs{}, workspace, stream));
  use(softmax_cross_entropy_workspace_bytes(CrossEntropyArgs{}));
  use(softmax_cross_entropy(CrossEntropyArgs{}, workspace, stream));
  use(softmax_cross_entropy_backward(CrossEntropyArgs{}, workspace, stream));
  use(softmax_cross_entropy_fused(CrossEntropyArgs{}, workspace, stream));
  use(ngram_loss_workspace_bytes(NgramLossArgs{}));
  use(ngram_loss(NgramLossArgs{}, workspace, stream));
  use(class_errors_workspace_bytes(ClassErrorsArgs{}));
  use(class_errors(ClassErrorsArgs{}, workspace, stream));
  use(segment_workspace_bytes(SegmentLayer{}));
  use(segment_linear(SegmentLinearArgs{}, workspace, stream));
  use(segment_linear_backward(SegmentLinearArgs{}, workspace, stream));
  use(segment_update(SegmentUpdateArgs{}, workspace, stream));
  use(ngram_lm_workspace_bytes(NgramLmArgs{}));
  use(ngram_lm_step(NgramLmArgs{}, workspace, context));
  use(ngram_lm_loss(NgramLmArgs{}, workspace, context));
  use(packed_words(1), binary_path_runs(BinaryPath::mma, 1), most_minhash_samples, most_queue_k, most_radix_select_k);
}

void hash_from_the_host(std::int32_t* hashes) {
  MinHashTables tables;
  use(tables.generate_datasketch(1, 1, 1), tables.generate_philox(1, 1, 1, 0), tables.load(""), tables.save(""),
      tables.dim, tables.samples, tables.values);
  MinHasher hasher;
  use(hasher.create(tables),
      hasher.create_seeded(1, 1, 1, {.devices = {0}, .lanes_per_device = 1, .chunk_entries = 1}));
  use(hasher.hash({.rows = 0, .nnz = 0, .weights = nullptr, .cols = nullptr, .row_ptr = nullptr}, hashes),
      hasher.refused_row());
}

void use_the_runtime(float* host, const std::int64_t* keys) {
  Context context;
  cublasContext* blas = nullptr;
  const Status status = context.create(0);
  use(status.ok(), status.code() == Status::Code::invalid_argument, status.call(), status.cause(), status.message());
  use(context.device(), context.blas(blas), context.activate(), context.synchronize());
  context.borrow(0, nullptr);
  ContextPool pool;
  use(pool.create({0}, 1), pool.next(), pool.size(), pool.synchronize());

  DeviceBuffer device;
  PinnedBuffer pinned;
  use(device.allocate(0, workspace_alignment), pinned.allocate(1), device.as_workspace(), pinned.data<float>(),
      pinned.bytes());
  use(copy_async(host, host, 0, context.stream()), copy_pitched_async(host, 1, host, 1, 1, 1, nullptr),
      fill_async(host, 0, 1, nullptr));
  TensorPack pack;
  use(pack.on_device(pack.add(host, 1)), pack.add_sparse(keys, host, 1).values, pack.upload(context),
      pack.download(context));

  int count = 0;
  DeviceProperties properties;
  use(device_count(count), device_properties(0, properties), properties.name, device_activity(properties).busy_percent);
  std::vector<DeviceLock> locks(1);
  use(locks[0].acquire(0, WhenLocked::fail), locks[0].held(), locks[0].device());
  use(lock_devices({0}, WhenLocked::wait, locks), lock_least_busy(1, WhenLocked::wait, locks));
}

}  // namespace version_1
