// The model is made of the library's own calls, and two small kernels that prepare the targets and take the mean.

#include <algorithm>

#include "assay/kernels/blas.hpp"
#include "assay/kernels/lm.hpp"
#include "kernels/common/arguments.hpp"
#include "kernels/common/math.cuh"
#include "kernels/lm/row_groups.cuh"
#include "kernels/lm/row_span.cuh"

namespace assay::kernels {
namespace {

constexpr FloatType f32 = FloatType::f32;
constexpr int threads = 1024;

/// One entry for each row. Padding has the class and the word -1, and no share.
struct Targets {
  int* words;
  int* classes;
  int* segments;
  float* word_losses;
  float* class_losses;
  float* shares;  ///< Of the mean
};

__global__ void classes_kernel(NgramLmArgs args, Targets targets) {
  grid_dependency_sync();
  launch_dependent_grids();
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= args.batch) return;
  const NgramModel& model = args.model;
  const int word = args.targets[row];
  bool valid = word >= 0 && word < model.vocab;
  if (model.classes > 0) {
    const int found = lower_bound(static_cast<int>(model.classes) - 1, std::int64_t{word} + 1,
                                  [&](int at) { return model.class_starts[at + 1]; });
    const int first = model.class_starts[found];
    const int end = model.class_starts[found + 1];
    valid = valid && first >= 0 && first <= word && word < end && end <= model.vocab && end - first <= model.width;
    targets.classes[row] = valid ? found : -1;
    targets.segments[2 * row] = valid ? first : 0;
    targets.segments[2 * row + 1] = valid ? end - first : 0;
  }
  targets.words[row] = valid ? word : -1;
}

__global__ __launch_bounds__(threads) void shares_kernel(int batch, Targets targets) {
  grid_dependency_sync();
  int count = 0;
  for (int row = threadIdx.x; row < batch; row += threads) count += targets.words[row] >= 0;
  count = sum_block(count);
  for (int row = threadIdx.x; row < batch; row += threads)
    targets.shares[row] = targets.words[row] >= 0 ? 1.0F / count : 0;
}

__global__ __launch_bounds__(threads) void mean_kernel(NgramLmArgs args, Targets targets, std::int64_t* step) {
  grid_dependency_sync();
  float sum = 0;
  for (int row = threadIdx.x; row < args.batch; row += threads) {
    sum += targets.shares[row] * (targets.word_losses[row] + (args.model.classes > 0 ? targets.class_losses[row] : 0));
  }
  sum = sum_block(sum);
  if (threadIdx.x != 0) return;
  *args.loss = sum;
  if (step != nullptr) ++*step;
}

/// A linear layer of the model, whose gradient takes the place of its output.
struct Dense {
  std::int64_t batch, inputs, outputs;
  float *x, *weight, *bias, *y;

  LinearArgs forward() const {
    return {.type = f32,
            .batch = batch,
            .inputs = inputs,
            .outputs = outputs,
            .x = x,
            .weight = weight,
            .bias = bias,
            .y = y};
  }
  BatchedAxpyArgs bias_step(float rate) const {
    return {.type = f32, .batch = batch, .count = outputs, .alpha = -rate, .x = y, .y = bias};
  }

  /// Adds `kept` times what d_x holds to the input's gradient, and then updates the layer.
  Status descend(float* d_x, float kept, const NgramLmArgs& args, Workspace scratch, Context& context) const {
    ASSAY_TRY(matmul({{.type = f32,
                       .m = batch,
                       .n = inputs,
                       .k = outputs,
                       .transpose_a = false,
                       .transpose_b = true,
                       .alpha = 1,
                       .beta = kept,
                       .a = y,
                       .c = d_x},
                      weight},
                     scratch, context));
    ASSAY_TRY(matmul({{.type = f32,
                       .m = inputs,
                       .n = outputs,
                       .k = batch,
                       .transpose_a = true,
                       .transpose_b = false,
                       .alpha = -args.rate,
                       .beta = 1 - args.rate * args.decay,
                       .a = x,
                       .c = weight},
                      y},
                     scratch, context));
    return batched_axpy(bias_step(args.rate), scratch, context.stream());
  }
};

class Network {
 public:
  Network(const NgramLmArgs& args, Arena& arena) : args_(args), model_(args.model), factored_(model_.classes > 0) {
    const std::int64_t batch = args.batch;
    const auto rows_of = [&](std::int64_t columns) { return arena.take<float>(batch * columns); };
    const std::int64_t embedded = model_.context * model_.dim;
    targets_ = {
        arena.take<int>(batch), arena.take<int>(batch), arena.take<int>(2 * batch), rows_of(1), rows_of(1), rows_of(1)};
    hidden_ = {.batch = batch,
               .inputs = embedded,
               .outputs = model_.hidden,
               .x = rows_of(embedded),
               .weight = model_.hidden_weight,
               .bias = model_.hidden_bias,
               .y = rows_of(model_.hidden)};
    const std::int64_t choices = factored_ ? model_.classes : model_.vocab;
    top_ = {.batch = batch,
            .inputs = model_.hidden,
            .outputs = choices,
            .x = rows_of(model_.hidden),
            .weight = factored_ ? model_.class_weight : model_.word_weight,
            .bias = factored_ ? model_.class_bias : model_.word_bias,
            .y = rows_of(choices)};
    d_embedded_ = rows_of(embedded);
    d_hidden_ = rows_of(model_.hidden);
    words_ = {.type = f32,
              .batch = batch,
              .inputs = model_.hidden,
              .outputs = model_.vocab,
              .width = factored_ ? model_.width : 0,
              .segments = targets_.segments,
              .x = top_.x};
    word_logits_ = rows_of(words_.width);
    grouping_ = arena.take_workspace(factored_ ? segment_workspace_bytes(words_) : 0);
    scratch_ = arena.take_workspace(
        std::max({linear_workspace_bytes(hidden_.forward()), linear_workspace_bytes(top_.forward()),
                  softmax_cross_entropy_workspace_bytes(top_loss()), softmax_cross_entropy_workspace_bytes(word_loss()),
                  embedding_update_workspace_bytes(embedding_step())}));
  }

  Status run(const char* call, bool trains, Context& context) {
    Launcher launcher(call, context.stream());
    launcher.launch(classes_kernel, ceil_div(args_.batch, 256), 256, args_, targets_);
    launcher.launch(shares_kernel, 1, threads, static_cast<int>(args_.batch), targets_);
    Arena grouping(grouping_.data);
    if (factored_) groups_ = RowGrouper(words_, grouping).queue(launcher);
    ASSAY_TRY(launcher.status());
    ASSAY_TRY(forward(trains, launcher, context));
    if (trains) ASSAY_TRY(descend(launcher, context));
    launcher.launch(mean_kernel, 1, threads, args_, targets_, trains ? args_.step : nullptr);
    return launcher.status();
  }

 private:
  /// In training it leaves the logits' gradients in their place.
  Status forward(bool trains, Launcher& launcher, Context& context) const {
    const Stream stream = context.stream();
    const UnaryArgs activate{f32, units(), hidden_.y, top_.x};
    ASSAY_TRY(embedding({.type = f32,
                         .vocab = model_.vocab,
                         .dim = model_.dim,
                         .batch = lookups(),
                         .ids = args_.contexts,
                         .table = model_.embedding,
                         .y = hidden_.x},
                        {}, stream));
    ASSAY_TRY(linear(hidden_.forward(), scratch_, context));
    ASSAY_TRY((model_.activation == Activation::relu ? relu : hyperbolic_tangent)(activate, {}, stream));
    if (trains) ASSAY_TRY(drop(top_.x, stream));
    ASSAY_TRY(linear(top_.forward(), scratch_, context));
    const auto loss = trains ? softmax_cross_entropy_fused : softmax_cross_entropy;
    ASSAY_TRY(loss(top_loss(), scratch_, stream));
    if (!factored_) return {};
    queue_segment_outputs(launcher, word_layer(), groups_);
    return loss(word_loss(), scratch_, stream);
  }

  Status descend(Launcher& launcher, Context& context) const {
    const Stream stream = context.stream();
    if (factored_) {
      queue_segment_input_gradient(launcher, word_layer(), groups_);
      queue_segment_weights(launcher,
                            {words_, args_.rate, args_.decay, word_logits_, model_.word_weight, model_.word_bias}, true,
                            groups_);
    }
    ASSAY_TRY(top_.descend(d_hidden_, factored_ ? 1 : 0, args_, scratch_, context));
    ASSAY_TRY(drop(d_hidden_, stream));
    const UnaryBackwardArgs activate{.type = f32, .count = units(), .x = hidden_.y, .d_y = d_hidden_, .d_x = hidden_.y};
    ASSAY_TRY(
        (model_.activation == Activation::relu ? relu_backward : hyperbolic_tangent_backward)(activate, {}, stream));
    ASSAY_TRY(hidden_.descend(d_embedded_, 0, args_, scratch_, context));
    return embedding_update(embedding_step(), scratch_, stream);
  }

  Status drop(float* values, Stream stream) const {
    if (args_.dropout == 0) return {};
    return dropout({{f32, units(), values, values}, args_.dropout, true, nullptr, args_.seed, args_.step}, {}, stream);
  }

  std::int64_t units() const { return args_.batch * model_.hidden; }
  std::int64_t lookups() const { return args_.batch * model_.context; }
  SegmentLinearArgs word_layer() const {
    return {words_, model_.word_weight, model_.word_bias, word_logits_, word_logits_, d_hidden_};
  }

  EmbeddingUpdateArgs embedding_step() const {
    return {.type = f32,
            .vocab = model_.vocab,
            .dim = model_.dim,
            .batch = lookups(),
            .rate = args_.rate,
            .decay = args_.decay,
            .ids = args_.contexts,
            .grad = d_embedded_,
            .table = model_.embedding};
  }

  CrossEntropyArgs top_loss() const {
    return {.type = f32,
            .rows = args_.batch,
            .columns = top_.outputs,
            .path = SoftmaxPath::automatic,
            .segments = nullptr,
            .logits = top_.y,
            .targets = factored_ ? targets_.classes : targets_.words,
            .losses = factored_ ? targets_.class_losses : targets_.word_losses,
            .d_losses = targets_.shares,
            .d_logits = top_.y};
  }

  CrossEntropyArgs word_loss() const {
    return {.type = f32,
            .rows = args_.batch,
            .columns = words_.width,
            .path = SoftmaxPath::automatic,
            .segments = targets_.segments,
            .logits = word_logits_,
            .targets = targets_.words,
            .losses = targets_.word_losses,
            .d_losses = targets_.shares,
            .d_logits = word_logits_};
  }

  const NgramLmArgs& args_;
  const NgramModel& model_;
  bool factored_;
  Targets targets_{};
  Dense hidden_{};
  Dense top_{};  ///< To the classes, or without them to the words
  SegmentLayer words_;
  RowGroups groups_{};
  float *word_logits_, *d_hidden_, *d_embedded_;
  Workspace grouping_, scratch_;
};

bool sizes_fit(const NgramLmArgs& args) {
  const NgramModel& model = args.model;
  const auto [least, most] =
      std::minmax({args.batch, model.vocab, model.context, model.dim, model.hidden, model.classes, model.width});
  return least >= 0 && most <= max_columns && std::max(args.batch, model.dim) * model.context <= max_columns &&
         addressable({args.batch, most}) && addressable({model.hidden, model.vocab, 1024});
}

const char* objection_to(const NgramLmArgs& args, Workspace workspace) {
  if (!sizes_fit(args)) return "a size is negative or too large";
  if (!(args.dropout >= 0 && args.dropout < 1)) return "dropout must be from 0 to below 1";
  const NgramModel& model = args.model;
  struct Needed {
    const void* tensor;
    std::int64_t count;
    const char* cause;
  };
  const Needed all[]{{args.loss, 1, "loss is null"},
                     {args.contexts, args.batch * model.context, "contexts is null"},
                     {args.targets, args.batch, "targets is null"},
                     {model.class_starts, model.classes, "class_starts is null"},
                     {model.embedding, model.vocab * model.dim, "embedding is null"},
                     {model.hidden_weight, model.context * model.dim * model.hidden, "hidden_weight is null"},
                     {model.hidden_bias, model.hidden, "hidden_bias is null"},
                     {model.class_weight, model.hidden * model.classes, "class_weight is null"},
                     {model.class_bias, model.classes, "class_bias is null"},
                     {model.word_weight, model.hidden * model.vocab, "word_weight is null"},
                     {model.word_bias, model.vocab, "word_bias is null"}};
  for (const Needed& needed : all) {
    if (needed.count > 0 && needed.tensor == nullptr) return needed.cause;
  }
  return holds(workspace, ngram_lm_workspace_bytes(args)) ? nullptr : "the workspace is too small or misaligned";
}

}  // namespace

std::size_t ngram_lm_workspace_bytes(const NgramLmArgs& args) {
  Arena arena;
  if (sizes_fit(args)) Network(args, arena);
  return arena.used();
}

Status ngram_lm_step(const NgramLmArgs& args, Workspace workspace, Context& context) {
  ASSAY_REFUSE(objection_to(args, workspace));
  Arena arena(workspace.data);
  return Network(args, arena).run(__func__, true, context);
}

Status ngram_lm_loss(const NgramLmArgs& args, Workspace workspace, Context& context) {
  ASSAY_REFUSE(objection_to(args, workspace));
  Arena arena(workspace.data);
  return Network(args, arena).run(__func__, false, context);
}

}  // namespace assay::kernels
