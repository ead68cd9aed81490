#include "harness/ops/rna/magnitudes.hpp"

#include "assay/op.hpp"

namespace assay::ops {

/// Each step adds a rounding error of the size of a log-probability to a posterior's logarithm. An unlikely path sums
/// larger terms than a likely one, which scaling by the posterior's square root, not the posterior, allows for.
void gradient_magnitudes(const LatticeTruth& sample, const LatticeTruth::Posteriors& posteriors, double d_cost,
                         double scores_magnitude, double* magnitudes) {
  constexpr double underflow = 1e-30;
  const auto& in = sample.inputs();
  const double step = 1 + scores_magnitude + sample.typical_log_prob(posteriors);
  const auto size = [&](double posterior) { return std::abs(d_cost) * std::sqrt(posterior); };
  sample.for_each_cell([&](Eigen::Index t, Eigen::Index u) {
    double* row = magnitudes + sample.offset(t, u);
    const double visit = size(posteriors.blank(t, u) + posteriors.label(t, u));
    for (Eigen::Index symbol = 0; symbol < in.vocab && in.are_logits && visit > 0; ++symbol) {
      const double log_prob = std::max(sample.log_prob(t, u, symbol), std::log(underflow));
      row[symbol] = visit * std::exp(log_prob) * (step - log_prob);
    }
    row[in.blank] += step * size(posteriors.blank(t, u));
    if (u < in.label_count) row[sample.label(u)] += step * size(posteriors.label(t, u));
  });
}

bool is_beyond_contract(double cost) { return std::isfinite(cost) && cost > 6e37; }

double cost_magnitude(const LatticeTruth& sample, const LatticeTruth::Posteriors& posteriors, double scores_magnitude) {
  if (is_beyond_contract(posteriors.cost)) return unspecified;
  return (1 + scores_magnitude + sample.typical_log_prob(posteriors)) * std::sqrt(static_cast<double>(sample.steps()));
}

}  // namespace assay::ops
