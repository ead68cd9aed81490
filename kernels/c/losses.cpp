// The C calls of the losses, with their reductions.

#include "assay/kernels/joint.hpp"
#include "assay/kernels/rnnt.hpp"
#include "assay/kernels/softmax.hpp"
#include "kernels/c/launch.hpp"
#include "kernels/c/reduction.hpp"

namespace assay::kernels::c {
namespace {

/// `result` is the reduction's, or its gradient.
const char* objection_to(const Reduction& reduction, const void* result) {
  const assay_reduction kind = reduction.kind;
  if (kind != ASSAY_REDUCE_NONE && kind != ASSAY_REDUCE_MEAN && kind != ASSAY_REDUCE_SUM) return "reduction is unknown";
  if (!is_known(static_cast<assay_float_type>(reduction.type))) return "the loss's type is unknown";
  if (!addressable({reduction.count})) return "a size is negative or too large";
  return result == nullptr && (reduction.count > 0 || kind != ASSAY_REDUCE_NONE) ? "the loss or its gradient is null"
                                                                                 : nullptr;
}

/// A cross-entropy and its reduction, between which stands a number for each line.
struct ReducedCrossEntropy {
  CrossEntropyArgs args;
  Reduction reduction;

  ReducedCrossEntropy(assay_float_type type, int64_t outer, int64_t classes, int64_t inner, const void* logits,
                      const int64_t* targets, const void* probabilities, const float* class_weights, float smoothing,
                      int64_t ignored_target, assay_reduction kind, assay_float_type loss_type)
      : args{.type = float_type(type),
             .rows = outer,
             .columns = classes,
             .logits = logits,
             .targets = targets,
             .ignored_target = ignored_target,
             .inner = inner,
             .smoothing = smoothing,
             .class_weights = class_weights,
             .probabilities = probabilities},
        reduction{.kind = kind,
                  .type = float_type(loss_type),
                  .count = addressable({outer, inner}) ? outer * inner : -1,
                  .targets = probabilities == nullptr ? targets : nullptr,
                  .classes = classes,
                  .ignored_target = ignored_target,
                  .class_weights = class_weights} {}

  struct Memory {
    float* of_lines;
    double* partial_sums;
    Workspace rest;
  };

  /// Calls `queue(memory, stream)`.
  template <class Queue>
  assay_status run(assay_launch* launch, Queue queue) const {
    const auto lay_out = [&](Arena& arena) {
      return Memory{arena.take<float>(reduction.count), arena.take<double>(Reduction::partial_sums),
                    arena.take_workspace(softmax_cross_entropy_workspace_bytes(args))};
    };
    const auto bytes = [&] {
      Arena arena;
      lay_out(arena);
      return arena.used();
    };
    return run_on(launch, static_cast<assay_float_type>(args.type), bytes, [&](Workspace workspace, Stream stream) {
      Arena arena(workspace.data);
      return queue(lay_out(arena), stream);
    });
  }
};

std::size_t no_bytes() { return 0; }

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

assay_status assay_clamp_gradient(assay_launch* launch, assay_float_type type, int64_t batch, int64_t elements,
                                  float limit, const float* d_costs, void* d_scores) {
  if (!addressable({batch, elements})) return c::refusal(__func__, "a size is negative or too large");
  if (batch * elements == 0) return ASSAY_OK;
  if (d_costs == nullptr || d_scores == nullptr) return c::refusal(__func__, "d_costs or d_scores is null");
  return c::run_on(launch, type, c::no_bytes, [&](Workspace, Stream stream) {
    return c::clamp_and_scale(float_type(type), batch, elements, limit, d_costs, d_scores, stream);
  });
}

assay_status assay_joint_loss(assay_launch* launch, assay_transducer loss, assay_activation activation,
                              assay_float_type type, int64_t batch, int64_t max_frames, int64_t max_labels,
                              int64_t hidden, int64_t vocab, int64_t blank, const void* encoder, const void* predictor,
                              const void* weight, const void* bias, const int32_t* labels, const int32_t* frame_lengths,
                              const int32_t* label_lengths, void* saved, size_t saved_bytes, float* costs,
                              const float* d_costs, void* d_encoder, void* d_predictor, void* d_weight, void* d_bias) {
  if (activation != ASSAY_TANH && activation != ASSAY_RELU)
    return c::refusal(__func__, "activation is neither ASSAY_TANH nor ASSAY_RELU");
  const JointArgs args{.type = float_type(type),
                       .activation = static_cast<JointActivation>(activation),
                       .batch = batch,
                       .max_frames = max_frames,
                       .max_labels = max_labels,
                       .hidden = hidden,
                       .vocab = vocab,
                       .blank = blank,
                       .encoder = encoder,
                       .predictor = predictor,
                       .weight = weight,
                       .bias = bias,
                       .labels = labels,
                       .frame_lengths = frame_lengths,
                       .label_lengths = label_lengths,
                       .costs = costs,
                       .d_costs = d_costs,
                       .d_encoder = d_encoder,
                       .d_predictor = d_predictor,
                       .d_weight = d_weight,
                       .d_bias = d_bias,
                       .saved = {saved, saved_bytes}};
  const bool is_forward = costs != nullptr;
  if (loss == ASSAY_RNA)
    return c::run(launch, type, args, is_forward ? rna_joint_loss_forward : rna_joint_loss_backward,
                  rna_joint_workspace_bytes);
  if (loss != ASSAY_RNNT) return c::refusal(__func__, "loss is neither ASSAY_RNA nor ASSAY_RNNT");
  return c::run(launch, type, args, is_forward ? rnnt_joint_loss_forward : rnnt_joint_loss_backward,
                rnnt_joint_workspace_bytes);
}

assay_status assay_reduce_costs(assay_launch* launch, assay_reduction reduction, assay_float_type type, int64_t batch,
                                const int32_t* lengths, const float* costs, void* loss) {
  const c::Reduction reducing{reduction, float_type(type), batch, lengths};
  if (const char* cause = c::objection_to(reducing, loss)) return c::refusal(__func__, cause);
  if (costs == nullptr && batch > 0) return c::refusal(__func__, "costs is null");
  return c::run_on(
      launch, type, [] { return c::Reduction::partial_sums * sizeof(double); },
      [&](Workspace workspace, Stream stream) {
        return c::reduce_losses(reducing, costs, static_cast<double*>(workspace.data), loss, nullptr, stream);
      });
}

assay_status assay_reduce_costs_backward(assay_launch* launch, assay_reduction reduction, assay_float_type type,
                                         int64_t batch, const int32_t* lengths, const void* d_loss, int64_t d_loss_step,
                                         float* d_costs) {
  const c::Reduction reducing{reduction, float_type(type), batch, lengths};
  if (const char* cause = c::objection_to(reducing, d_loss)) return c::refusal(__func__, cause);
  if (d_costs == nullptr && batch > 0) return c::refusal(__func__, "d_costs is null");
  return c::run_on(launch, type, c::no_bytes, [&](Workspace, Stream stream) {
    return c::spread_gradient(reducing, d_loss, d_loss_step, nullptr, d_costs, stream);
  });
}

assay_status assay_cross_entropy(assay_launch* launch, assay_float_type type, int64_t outer, int64_t classes,
                                 int64_t inner, const void* logits, const int64_t* targets, const void* probabilities,
                                 const float* class_weights, float smoothing, int64_t ignored_target,
                                 assay_reduction reduction, assay_float_type loss_type, void* loss, float* divisor) {
  c::ReducedCrossEntropy call(type, outer, classes, inner, logits, targets, probabilities, class_weights, smoothing,
                              ignored_target, reduction, loss_type);
  if (const char* cause = c::objection_to(call.reduction, loss)) return c::refusal(__func__, cause);
  return call.run(launch, [&](const auto& memory, Stream stream) {
    call.args.losses = memory.of_lines;
    ASSAY_TRY(softmax_cross_entropy(call.args, memory.rest, stream));
    return c::reduce_losses(call.reduction, memory.of_lines, memory.partial_sums, loss, divisor, stream);
  });
}

assay_status assay_cross_entropy_backward(assay_launch* launch, assay_float_type type, int64_t outer, int64_t classes,
                                          int64_t inner, const void* logits, const int64_t* targets,
                                          const void* probabilities, const float* class_weights, float smoothing,
                                          int64_t ignored_target, assay_reduction reduction, assay_float_type loss_type,
                                          const void* d_loss, int64_t d_loss_step, const float* divisor, void* d_logits,
                                          void* d_probabilities) {
  c::ReducedCrossEntropy call(type, outer, classes, inner, logits, targets, probabilities, class_weights, smoothing,
                              ignored_target, reduction, loss_type);
  if (const char* cause = c::objection_to(call.reduction, d_loss)) return c::refusal(__func__, cause);
  if (divisor == nullptr) return c::refusal(__func__, "divisor is null");
  call.args.d_logits = d_logits;
  call.args.d_probabilities = d_probabilities;
  return call.run(launch, [&](const auto& memory, Stream stream) {
    call.args.d_losses = memory.of_lines;
    ASSAY_TRY(c::spread_gradient(call.reduction, d_loss, d_loss_step, divisor, memory.of_lines, stream));
    return softmax_cross_entropy_backward(call.args, memory.rest, stream);
  });
}
