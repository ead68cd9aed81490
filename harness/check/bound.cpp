#include "harness/check/bound.hpp"

namespace assay {

HostTensor row_sizes(const Tensor& values, std::int64_t least_pool) {
  HostTensor sizes(DType::f64, values.shape());
  if (values.size() == 0) return sizes;
  const std::int64_t length = values.shape().empty() ? 1 : values.dim(-1);
  const std::int64_t pool = std::min((least_pool + length - 1) / length * length, values.size());
  const double* all = values.data<double>();
#pragma omp parallel for if (values.size() > parallel_block)
  for (std::int64_t first = 0; first < values.size(); first += pool) {
    const std::int64_t end = std::min(first + pool, values.size());
    double squares = 0;
    for (std::int64_t i = end - pool; i < end; ++i) squares += finite_size(all[i]) * finite_size(all[i]);
    std::fill_n(sizes.data<double>() + first, end - first, std::sqrt(squares / static_cast<double>(pool)));
  }
  return sizes;
}

double sum_growth(double roundoff, std::int64_t terms) {
  // Roundings add up like a random walk. The cap keeps a change of 0.1% visible in sums of any length.
  constexpr double margin = 8;
  constexpr double max_growth = 0x1p-11;
  return std::min(margin * roundoff * std::sqrt(std::max(1.0, static_cast<double>(terms))), max_growth);
}

Bound::Bound(const TensorSpec& output, const Tensor& magnitudes, const Allowance& allowance,
             std::optional<Tolerance> tolerance)
    : magnitudes_(magnitudes.data<double>()),
      spread_(allowance.spread.data<double>()),
      tolerance_(tolerance),
      distrusts_overflow_(output.distribution.style == DataStyle::offset ||
                          output.distribution.style == DataStyle::negative_offset) {
  if (output.scale == Scale::exact) return;
  underflow_ = rounding_of(output.type).underflow;
  ulp_ = rounding_of(output.type).ulp;
  growth_ = allowance.growth;
}

}  // namespace assay
