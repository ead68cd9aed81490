// What is true of both losses: the reference over a batch, and the invariants.

#include <fmt/format.h>

#include "assay/eigen.hpp"
#include "harness/ops/rna/magnitudes.hpp"
#include "harness/ops/rna/tensors.hpp"

namespace assay::ops {
namespace {

using Eigen::Index;

double* row_of(const Tensor& tensor, std::int64_t n) { return tensor.rows(n, 1).data<double>(); }

LatticeTruth sample_of(const Rna& rna, const Call& call, std::int64_t n) {
  const Shape& shape = rna.scores.shape();
  return LatticeTruth({.scores = row_of(call[rna.scores], n),
                       .labels = rna.labels ? call[*rna.labels].rows(n, 1).data<std::int32_t>() : nullptr,
                       .frames = call[rna.frame_lengths].data<std::int32_t>()[n],
                       .label_count = call[rna.label_lengths].data<std::int32_t>()[n],
                       .positions = shape[2],
                       .vocab = shape[3],
                       .blank = rna.blank,
                       .are_logits = rna.kind == kernels::RnaScores::logits,
                       .labels_take_frames = rna.labels_take_frames});
}

struct Bounded {
  double value = 0;
  double bound = 0;
};

/// d_cost times the probability of visiting a cell, as a gradient implies it. Through a log-softmax it shows in the
/// symbols that the cell can't emit, and so not at all if those have no probability.
Bounded implied_visit(const LatticeTruth& sample, Index t, Index u, const Tensor& gradient, const double* bounds) {
  const auto& in = sample.inputs();
  const Index first = sample.offset(t, u);
  const Index label = u < in.label_count ? sample.label(u) : in.blank;
  if (!in.are_logits) {
    const Bounded by_blank{-gradient.at(first + in.blank), bounds[first + in.blank]};
    if (label == in.blank) return by_blank;
    return {by_blank.value - gradient.at(first + label), by_blank.bound + bounds[first + label]};
  }
  Index likeliest = -1;
  for (Index symbol = 0; symbol < in.vocab; ++symbol) {
    if (symbol == in.blank || symbol == label) continue;
    if (likeliest < 0 || in.scores[first + symbol] > in.scores[first + likeliest]) likeliest = symbol;
  }
  const double probability = likeliest < 0 ? 0 : std::exp(sample.log_prob(t, u, likeliest));
  if (probability < 1e-30) return {0, INFINITY};
  return {gradient.at(first + likeliest) / probability, bounds[first + likeliest] / probability};
}

}  // namespace

void Rna::forward_reference(const Call& call) const {
  for (std::int64_t n = 0; n < call[costs].size(); ++n) {
    const LatticeTruth sample = sample_of(*this, call, n);
    if (call[backward_costs]) call[backward_costs].set(n, sample.backward_cost());
    if (!call.magnitude(costs)) {
      call[costs].set(n, sample.cost());
      continue;
    }
    const LatticeTruth::Posteriors posteriors = sample.posteriors();
    call[costs].set(n, posteriors.cost);
    call.magnitude(costs).set(n, cost_magnitude(sample, posteriors, 0));
  }
}

void Rna::backward_reference(const Call& call) const {
  for (std::int64_t n = 0; n < call[costs].size(); ++n) {
    const LatticeTruth sample = sample_of(*this, call, n);
    const LatticeTruth::Posteriors posteriors = sample.posteriors();
    const double d_cost = call[costs.grad()].at(n);
    sample.gradient(posteriors, d_cost, row_of(call[scores.grad()], n));
    const Tensor magnitudes = call.magnitude(scores.grad()).rows(n, 1);
    if (magnitudes) gradient_magnitudes(sample, posteriors, d_cost, 0, magnitudes.data<double>());
    if (!is_beyond_contract(posteriors.cost)) continue;
    as_row(call[scores.grad()].rows(n, 1)) = NAN;
    as_row(magnitudes) = unspecified;
  }
}

std::optional<std::string> Rna::likelihoods_differ(const Call& call) const {
  for (std::int64_t n = 0; n < call[backward_costs].size(); ++n) {
    const double forward = call[costs].at(n);
    const double backward = call[backward_costs].at(n);
    const bool same = forward == backward || (std::isnan(forward) && std::isnan(backward));
    if (same || (std::isfinite(forward) && std::abs(forward - backward) <= 2 * call.bound(costs).at(n))) continue;
    return fmt::format("sample {} costs {:.9g}, but {:.9g} by the backward recursion", n, forward, backward);
  }
  return std::nullopt;
}

std::optional<std::string> Rna::posteriors_stray(const Call& call) const {
  for (std::int64_t n = 0; n < call[costs].size(); ++n) {
    const double d_cost = call[costs.grad()].at(n);
    if (!std::isfinite(call[costs].at(n)) || !std::isfinite(d_cost)) continue;
    const Tensor gradient = call[scores.grad()].rows(n, 1);
    const double* bounds = row_of(call.bound(scores.grad()), n);
    const LatticeTruth sample = sample_of(*this, call, n);

    const Index positions = sample.inputs().label_count + 1;
    std::vector<Bounded> visits(sample.inputs().frames * positions);
    sample.for_each_cell(
        [&](Index t, Index u) { visits[t * positions + u] = implied_visit(sample, t, u, gradient, bounds); });
    std::vector<Bounded> sums(sample.steps());
    for (Index cell = 0; cell < std::ssize(visits); ++cell) {
      Bounded& sum = sums[sample.step(cell / positions, cell % positions)];
      sum = {sum.value + visits[cell].value, sum.bound + visits[cell].bound};
    }
    for (std::size_t t = 0; t < sums.size(); ++t) {
      const auto [sum, bound] = sums[t];
      if (std::abs(sum - d_cost) <= bound + 1e-12 * std::abs(d_cost) || std::isinf(sum)) continue;  // f16 may overflow
      return fmt::format("in sample {}, {} {}, they sum to {:.7g}", n, step_name(), t, sum / d_cost);
    }
  }
  return std::nullopt;
}

}  // namespace assay::ops
