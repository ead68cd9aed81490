#include "harness/bounds/bound.hpp"

#include "harness/bounds/rounding_tasks.hpp"

namespace assay {

OwnedTensor row_sizes(const Tensor& values, const Executor& executor, std::int64_t least_pool) {
  if (values.size() == 0) return executor.zeros(DType::f64, values.shape());
  const std::int64_t length = values.shape().empty() ? 1 : values.dim(-1);
  const std::int64_t pool = std::min((least_pool + length - 1) / length * length, values.size());
  const std::int64_t pools = (values.size() + pool - 1) / pool;
  const std::int64_t lanes = executor.is_gpu() ? std::clamp<std::int64_t>(pool / 128, 1, 1 << 16) : 1;
  const OwnedTensor sums = executor.zeros(DType::f64, {pools, lanes});
  const OwnedTensor sizes = executor.zeros(DType::f64, {pools});
  executor.for_each(sums.size(), PoolSquares{sums, values, values.size(), pool, lanes}, values.size());
  executor.for_each(pools, PoolSize{sizes, sums, pool, lanes});
  return executor.changed(values, OfPool{sizes, pool});
}

double sum_growth(double roundoff, std::int64_t terms) {
  // Roundings add up like a random walk.
  const double walk = roundoff * std::sqrt(std::max(1.0, static_cast<double>(terms)));
  return std::min(model::margin * walk, model::max_sum_growth);
}

Bound::Bound(const TensorSpec& output, const Tensor& magnitudes, const Allowance& allowance,
             std::optional<Tolerance> tolerance) {
  magnitudes_ = magnitudes.data<double>();
  spread_ = allowance.spread.data<double>();
  is_typed_ = tolerance.has_value();
  rtol_ = tolerance.value_or(Tolerance()).rtol;
  atol_ = tolerance.value_or(Tolerance()).atol;
  distrusts_overflow_ = allowance.distrusts_overflow;
  if (allowance.is_exact) return;
  underflow_ = rounding_of(output.type).underflow;
  ulp_ = rounding_of(output.type).ulp;
  growth_ = allowance.growth;
}

}  // namespace assay
