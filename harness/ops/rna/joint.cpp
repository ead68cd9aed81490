// The losses with their joint network.

#include "reference/joint.hpp"

#include "assay/eigen.hpp"
#include "assay/kernels/joint.hpp"
#include "harness/ops/library.hpp"
#include "harness/ops/rna/magnitudes.hpp"
#include "harness/ops/rna/sequences.hpp"

namespace assay::ops {
namespace {

using Network = reference::JointNetwork<double>;
using Doubles = reference::Matrix<double>;

struct JointLoss {
  bool labels_take_frames;
  decltype(&kernels::rna_joint_loss_forward) forward, backward;
  decltype(&kernels::rna_joint_saved_bytes) workspace_bytes, saved_bytes;
};

/// What the hooks capture.
struct Joint {
  bool labels_take_frames, is_relu;
  DType type;
  std::int64_t blank, gradient_terms;
  TensorRef encoder, predictor, weight, bias, frame_lengths, label_lengths, labels, costs;
};

Eigen::Map<Doubles> first_rows(const Tensor& tensor, std::int64_t sample, std::int64_t count) {
  return {tensor.rows(sample, 1).data<double>(), count, tensor.dim(2)};
}

Eigen::Map<Doubles> whole_matrix(const Tensor& tensor) { return {tensor.data<double>(), tensor.dim(0), tensor.dim(1)}; }

Doubles logits_of(Network& network, DType of_activations) {
  if (of_activations == DType::f16) network.round_activations<Eigen::half>();
  if (of_activations == DType::bf16) network.round_activations<Eigen::bfloat16>();
  return network.logits();
}

/// One sample's network and loss, without its padding.
class JointSample {
 public:
  JointSample(const Joint& joint, const Call& call, std::int64_t number, DType of_activations = DType::f64)
      : joint_(joint),
        number_(number),
        frames_(call[joint.frame_lengths].data<std::int32_t>()[number]),
        positions_(call[joint.label_lengths].data<std::int32_t>()[number] + 1),
        network_(first_rows(call[joint.encoder], number, frames_),
                 first_rows(call[joint.predictor], number, positions_), whole_matrix(call[joint.weight]),
                 as_row(call[joint.bias]).matrix(), joint.is_relu),
        logits_(logits_of(network_, of_activations)),
        loss_({.scores = logits_.data(),
               .labels = call[joint.labels].rows(number, 1).data<std::int32_t>(),
               .frames = frames_,
               .label_count = positions_ - 1,
               .positions = positions_,
               .vocab = logits_.cols(),
               .blank = joint.blank,
               .are_logits = true,
               .labels_take_frames = joint.labels_take_frames}),
        posteriors_(loss_.posteriors()) {}

  void write_cost(const Call& call) const {
    call[joint_.costs].set(number_, posteriors_.cost);
    if (const Tensor& magnitudes = call.magnitude(joint_.costs))
      magnitudes.set(number_, cost_magnitude(loss_, posteriors_, network_.logits_magnitude(logits_)));
  }

  void add_gradients(const Call& call) const {
    if (!std::isfinite(posteriors_.cost)) return;
    const double d_cost = call[joint_.costs.grad()].at(number_);
    const Doubles d_logits = logits_gradient(d_cost);
    const Network::Gradients gradients = network_.gradients(d_logits);
    add(gradients, [&](const TensorRef& input) { return call[input.grad()]; });
    if (!call.magnitude(joint_.weight.grad())) return;

    Doubles magnitudes = Doubles::Zero(logits_.rows(), logits_.cols());
    gradient_magnitudes(loss_, posteriors_, d_cost, network_.logits_magnitude(logits_), magnitudes.data());
    loss_.for_each_cell([&](Eigen::Index t, Eigen::Index u) {
      // The contract lets these be left out. Rounding may decide for one near the limit.
      if (posteriors_.blank(t, u) + posteriors_.label(t, u) < 2 * kernels::joint_least_posterior)
        magnitudes.row(t * positions_ + u) += d_logits.row(t * positions_ + u).cwiseAbs() * 0x1p21;
    });
    add(network_.gradient_magnitudes(magnitudes), [&](const TensorRef& input) { return call.magnitude(input.grad()); });
    if (joint_.type != DType::f32) allow_rounded_activations(call, gradients, d_cost);
  }

 private:
  [[nodiscard]] Doubles logits_gradient(double d_cost) const {
    Doubles d_logits = Doubles::Zero(logits_.rows(), logits_.cols());
    loss_.gradient(posteriors_, d_cost, d_logits.data());
    return d_logits;
  }

  /// Where logits are in the thousands, the contract's rounding of the activations can make another path the likely
  /// one, which a few noisy runs may not show. This adds the magnitude whose bound is what that very rounding changes.
  void allow_rounded_activations(const Call& call, const Network::Gradients& exact, double d_cost) const {
    const JointSample rounded(joint_, call, number_, joint_.type);
    if (!std::isfinite(rounded.posteriors_.cost)) return;
    const Network::Gradients other = rounded.network_.gradients(rounded.logits_gradient(d_cost));
    const double per_error = 0x1p21 / std::sqrt(static_cast<double>(joint_.gradient_terms));
    const auto between = [&](const auto& a, const auto& b) { return ((a - b).cwiseAbs() * per_error).eval(); };
    add({between(exact.encoder, other.encoder), between(exact.predictor, other.predictor),
         between(exact.weight, other.weight), between(exact.bias, other.bias)},
        [&](const TensorRef& input) { return call.magnitude(input.grad()); });
  }

  template <class Target>
  void add(const Network::Gradients& own, Target target_for) const {
    first_rows(target_for(joint_.encoder), number_, frames_) += own.encoder;
    first_rows(target_for(joint_.predictor), number_, positions_) += own.predictor;
    whole_matrix(target_for(joint_.weight)) += own.weight;
    as_row(target_for(joint_.bias)) += own.bias.array();
  }

  const Joint& joint_;
  std::int64_t number_, frames_, positions_;
  Network network_;
  Doubles logits_;
  LatticeTruth loss_;
  LatticeTruth::Posteriors posteriors_;
};

Joint declare_network(OpBuilder& op, bool labels_take_frames) {
  const Size batch = op.size("batch", 4);
  const Size frames = op.size("max_frames", 30);
  const Size max_labels = op.size("max_labels", 10);
  const Size hidden = op.size("hidden", 48);
  const Size vocab = op.size("vocab", 28, 1);
  const std::int64_t blank = op.integer("blank", 0);
  const bool is_relu = op.choice("activation", {"tanh", "relu"}) == "relu";
  const bool ragged = op.choice("lengths", {"full", "ragged"}) == "ragged";
  require_symbol(op, blank, vocab);

  const TensorRef encoder = op.input("encoder", {batch, frames, hidden});
  const TensorRef predictor = op.input("predictor", {batch, max_labels + 1, hidden});
  const TensorRef weight =
      op.input("weight", {vocab, hidden}).normal(0, 1 / std::sqrt(1 + static_cast<double>(hidden)));
  const TensorRef bias = op.input("bias", {vocab}).allow_infinity(-INFINITY);
  const Lengths lengths = lengths_inputs(op, batch, frames, max_labels, ragged, labels_take_frames);
  const TensorRef labels = labels_input(op, {batch, max_labels}, lengths.labels, vocab, blank);
  op.reference_holds({batch, frames, std::int64_t{max_labels} + 1, std::max<std::int64_t>(hidden, vocab)});
  const std::int64_t terms = std::int64_t{frames} + std::int64_t{max_labels} + std::int64_t{hidden};
  const TensorRef costs = op.output("costs", {batch}, DType::f32).scale(Scale::reference).terms(terms);
  const std::int64_t gradient_terms = terms + std::int64_t{vocab};
  for (const TensorRef& input : {encoder, predictor, weight, bias})
    input.grad().scale(Scale::reference).terms(gradient_terms);
  return {labels_take_frames, is_relu,        op.dtype(), blank, gradient_terms, encoder, predictor, weight, bias,
          lengths.frames,     lengths.labels, labels,     costs};
}

Work least_products(const Joint& joint, const Call& call) {
  const double cells = cells_in_band(call[joint.frame_lengths], call[joint.label_lengths], joint.labels_take_frames);
  const auto bytes =
      static_cast<double>(call[joint.encoder].bytes() + call[joint.predictor].bytes() + call[joint.weight].bytes());
  const double product = 2 * cells * static_cast<double>(call[joint.weight].size());
  // Cells that no path visits need no gradient, so only the forward product is sure.
  return {call.pass() == Pass::train ? 2 * bytes : bytes, product};
}

kernels::JointArgs joint_arguments(const Joint& joint, const Call& call) {
  const Tensor& encoder = call[joint.encoder];
  return {.type = float_type(encoder.dtype()),
          .activation = joint.is_relu ? kernels::JointActivation::relu : kernels::JointActivation::tanh,
          .batch = encoder.dim(0),
          .max_frames = encoder.dim(1),
          .max_labels = call[joint.labels].dim(1),
          .hidden = encoder.dim(2),
          .vocab = call[joint.weight].dim(0),
          .blank = joint.blank,
          .encoder = encoder.data(),
          .predictor = call[joint.predictor].data(),
          .weight = call[joint.weight].data(),
          .bias = call[joint.bias].data(),
          .labels = call[joint.labels].data<std::int32_t>(),
          .frame_lengths = call[joint.frame_lengths].data<std::int32_t>(),
          .label_lengths = call[joint.label_lengths].data<std::int32_t>(),
          .costs = call[joint.costs].data<float>(),
          .d_costs = call[joint.costs.grad()].data<float>(),
          .d_encoder = call[joint.encoder.grad()].data(),
          .d_predictor = call[joint.predictor.grad()].data(),
          .d_weight = call[joint.weight.grad()].data(),
          .d_bias = call[joint.bias.grad()].data(),
          .saved = as_workspace(call.saved())};
}

void declare_joint(OpBuilder& op, const JointLoss& loss) {
  const Joint joint = declare_network(op, loss.labels_take_frames);
  op.allow_nan();
  op.reference([=](const Call& call) {
    for (std::int64_t n = 0; n < call[joint.costs].size(); ++n) JointSample(joint, call, n).write_cost(call);
  });
  op.backward_reference([=](const Call& call) {
    for (std::int64_t n = 0; n < call[joint.costs].size(); ++n) JointSample(joint, call, n).add_gradients(call);
  });
  op.work([=](const Call& call) { return least_products(joint, call); });

  const auto add_variant = [&](const char* name, kernels::JointPath path, std::int64_t chunk_bytes) {
    const auto args = [=](const Call& call) {
      kernels::JointArgs made = joint_arguments(joint, call);
      made.path = path;
      made.chunk_bytes = chunk_bytes;
      return made;
    };
    op.variant(name)
        .forward(library_call(loss.forward, args))
        .backward(library_call(loss.backward, args))
        .workspace(library_bytes(loss.workspace_bytes, args))
        .saved(library_bytes(loss.saved_bytes, args))
        .compute(op.dtype())
        .deterministic();
  };
  add_variant("tuned", kernels::JointPath::automatic, kernels::JointArgs{}.chunk_bytes);
  add_variant("portable", kernels::JointPath::portable, kernels::JointArgs{}.chunk_bytes);
  add_variant("least_memory", kernels::JointPath::automatic, 0);
}

ASSAY_OP("rna_joint_loss", [](OpBuilder& op) {
  op.summary("Recurrent Neural Aligner loss of the logits weight activation(encoder + predictor) + bias");
  declare_joint(op, {true, ASSAY_KERNEL(rna_joint_loss_forward), ASSAY_KERNEL(rna_joint_loss_backward),
                     ASSAY_KERNEL(rna_joint_workspace_bytes), ASSAY_KERNEL(rna_joint_saved_bytes)});
});

ASSAY_OP("rnnt_joint_loss", [](OpBuilder& op) {
  op.summary("RNN Transducer loss of the logits weight activation(encoder + predictor) + bias");
  declare_joint(op, {false, ASSAY_KERNEL(rnnt_joint_loss_forward), ASSAY_KERNEL(rnnt_joint_loss_backward),
                     ASSAY_KERNEL(rnnt_joint_workspace_bytes), ASSAY_KERNEL(rnnt_joint_saved_bytes)});
});

}  // namespace
}  // namespace assay::ops
