#include <algorithm>
#include <cmath>

#include "assay/kernels/rnnt.hpp"
#include "harness/ops/library.hpp"
#include "harness/ops/rna/sequences.hpp"
#include "harness/ops/rna/tensors.hpp"

namespace assay::ops {
namespace {

using kernels::RnaAlgorithm;
using kernels::RnaScores;

/// The library's calls for one of the losses.
struct Loss {
  bool labels_take_frames;
  decltype(&kernels::rna_loss_forward) forward, backward, fused;
  decltype(&kernels::rna_saved_bytes) workspace_bytes, saved_bytes;
};

constexpr Loss aligner{.labels_take_frames = true,
                       .forward = ASSAY_KERNEL(rna_loss_forward),
                       .backward = ASSAY_KERNEL(rna_loss_backward),
                       .fused = ASSAY_KERNEL(rna_loss_fused),
                       .workspace_bytes = ASSAY_KERNEL(rna_workspace_bytes),
                       .saved_bytes = ASSAY_KERNEL(rna_saved_bytes)};
constexpr Loss transducer{.labels_take_frames = false,
                          .forward = ASSAY_KERNEL(rnnt_loss_forward),
                          .backward = ASSAY_KERNEL(rnnt_loss_backward),
                          .fused = ASSAY_KERNEL(rnnt_loss_fused),
                          .workspace_bytes = ASSAY_KERNEL(rnnt_workspace_bytes),
                          .saved_bytes = ASSAY_KERNEL(rnnt_saved_bytes)};

Rna declare_tensors(OpBuilder& op, RnaScores kind, bool labels_take_frames) {
  const bool gathered = kind == RnaScores::gathered;
  const Size batch = op.size("batch", 4);
  const Size frames = op.size("max_frames", 50);
  const Size max_labels = op.size("max_labels", 10);
  const Size vocab = gathered ? Size(2) : op.size("vocab", 28, 1);
  const std::int64_t blank = gathered ? 0 : op.integer("blank", 0);
  const bool ragged = op.choice("lengths", {"full", "ragged"}) == "ragged";
  require_symbol(op, blank, vocab);

  const TensorRef scores =
      op.input(kind == RnaScores::logits ? "logits" : "log_probs", {batch, frames, max_labels + 1, vocab})
          .allow_infinity(-INFINITY);
  const auto [frame_lengths, label_lengths] = lengths_inputs(op, batch, frames, max_labels, ragged, labels_take_frames);
  std::optional<TensorRef> labels;
  if (!gathered) labels = labels_input(op, {batch, max_labels}, label_lengths, vocab, blank);
  const std::int64_t steps = std::int64_t{frames} + (labels_take_frames ? 0 : std::int64_t{max_labels});
  const TensorRef costs = op.output("costs", {batch}, DType::f32).scale(Scale::reference).terms(steps);
  const TensorRef backward_costs = op.output("backward_costs", {batch}, DType::f32).diagnostic();
  scores.grad().scale(Scale::reference).terms(steps).exponential_of(costs);
  if (kind == RnaScores::logits) scores.grad().may_overwrite(scores);
  op.independent_rows({scores, frame_lengths, label_lengths, labels.value_or(scores), costs, backward_costs});
  return {.kind = kind,
          .labels_take_frames = labels_take_frames,
          .blank = blank,
          .scores = scores,
          .frame_lengths = frame_lengths,
          .label_lengths = label_lengths,
          .labels = labels,
          .costs = costs,
          .backward_costs = backward_costs};
}

/// Only the band is read: two scores a cell, or all its logits. The gradient is written whole.
Work least_work(const Rna& rna, const Call& call, DType type) {
  constexpr double operations_per_cell = 8;
  constexpr double operations_per_logit = 4;
  const double cells = cells_in_band(call[rna.frame_lengths], call[rna.label_lengths], rna.labels_take_frames);
  const bool train = call.pass() == Pass::train;
  const double logits = rna.kind == RnaScores::logits ? cells * static_cast<double>(rna.scores.shape()[3]) : 0;
  const double elements =
      std::max(logits, 2 * cells) + (train ? static_cast<double>(element_count(rna.scores.shape())) : 0);
  return {elements * static_cast<double>(size_of(type)),
          (train ? 2 : 1) * (operations_per_cell * cells + operations_per_logit * logits)};
}

kernels::RnaArgs arguments(const Rna& rna, RnaAlgorithm algorithm, const Call& call) {
  const Tensor& scores = call[rna.scores];
  return {.kind = rna.kind,
          .type = float_type(scores.dtype()),
          .algorithm = algorithm,
          .batch = scores.dim(0),
          .max_frames = scores.dim(1),
          .max_labels = scores.dim(2) - 1,
          .vocab = scores.dim(3),
          .blank = rna.blank,
          .scores = scores.data(),
          .labels = rna.labels ? call[*rna.labels].data<std::int32_t>() : nullptr,
          .frame_lengths = call[rna.frame_lengths].data<std::int32_t>(),
          .label_lengths = call[rna.label_lengths].data<std::int32_t>(),
          .costs = call[rna.costs].data<float>(),
          .backward_costs = call[rna.backward_costs].data<float>(),
          .d_costs = call[rna.costs.grad()].data<float>(),
          .d_scores = call[rna.scores.grad()].data(),
          .saved = as_workspace(call.saved())};
}

void declare(OpBuilder& op, const Loss& loss, RnaScores kind, const char* summary) {
  const Rna rna = declare_tensors(op, kind, loss.labels_take_frames);
  op.summary(summary);
  op.allow_nan();
  op.reference([=](const Call& call) { rna.forward_reference(call); });
  op.backward_reference([=](const Call& call) { rna.backward_reference(call); });
  op.invariant("both recursions give one likelihood", [=](const Call& call) { return rna.likelihoods_differ(call); });
  op.invariant(std::string("each ") + rna.step_name() + "'s posteriors sum to 1",
               [=](const Call& call) { return rna.posteriors_stray(call); });
  op.work([=, type = op.dtype()](const Call& call) { return least_work(rna, call, type); });

  for (const RnaAlgorithm algorithm : {RnaAlgorithm::tuned, RnaAlgorithm::simple}) {
    const auto args = [=](const Call& call) { return arguments(rna, algorithm, call); };
    op.variant(algorithm == RnaAlgorithm::tuned ? "tuned" : "simple")
        .forward(library_call(loss.forward, args))
        .backward(library_call(loss.backward, args))
        .fused(library_call(loss.fused, args))
        .workspace(library_bytes(loss.workspace_bytes, args))
        .saved(library_bytes(loss.saved_bytes, args))
        .deterministic();
  }
}

ASSAY_OP("rna_loss", [](OpBuilder& op) {
  declare(op, aligner, RnaScores::log_probs, "Recurrent Neural Aligner loss of log-probabilities");
});
ASSAY_OP("rna_loss_logits", [](OpBuilder& op) {
  declare(op, aligner, RnaScores::logits, "Recurrent Neural Aligner loss with log-softmax fused in");
});
ASSAY_OP("rna_loss_gathered", [](OpBuilder& op) {
  declare(op, aligner, RnaScores::gathered, "Recurrent Neural Aligner loss of (blank, next label) pairs");
});
ASSAY_OP("rnnt_loss_logits", [](OpBuilder& op) {
  declare(op, transducer, RnaScores::logits, "RNN Transducer loss with log-softmax fused in");
});

}  // namespace
}  // namespace assay::ops
