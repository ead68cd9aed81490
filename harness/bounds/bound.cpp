#include "harness/bounds/bound.hpp"

#include "harness/bounds/rounding_tasks.hpp"

namespace assay {

PoolSizes pool_sizes(const Tensor& values, const Executor& executor, std::int64_t least_pool, Peak peak) {
  if (values.size() == 0) return {executor.zeros(DType::f64, {0})};
  const std::int64_t length = values.shape().empty() ? 1 : values.dim(-1);
  const std::int64_t pool = std::min((least_pool + length - 1) / length * length, values.size());
  const std::int64_t pools = (values.size() + pool - 1) / pool;
  const std::int64_t lanes = executor.is_gpu() ? std::clamp<std::int64_t>(pool / 128, 1, 1 << 16) : 1;
  const OwnedTensor memory = executor.zeros(DType::u8, {pools, lanes, sizeof(Squares)});
  auto* sums = static_cast<Squares*>(memory.data());
  const OwnedTensor sizes = executor.zeros(DType::f64, {pools});
  executor.for_each(pools * lanes, PoolSquares{sums, values, values.size(), pool, lanes}, values.size());
  executor.for_each(pools, PoolSize{sizes, sums, pool, lanes, peak == Peak::capped});
  return {sizes, pool};
}

PoolSizes row_sizes(const Tensor& values, const Executor& executor) {
  return pool_sizes(values, executor, 1, Peak::full);
}

double sum_growth(double roundoff, std::int64_t terms) {
  // Roundings add up like a random walk.
  const double walk = roundoff * std::sqrt(std::max(1.0, static_cast<double>(terms)));
  return std::min(model::margin * walk, model::max_sum_growth);
}

Bound::Bound(const TensorSpec& output, const PoolSizes& magnitudes, const Allowance& allowance,
             std::optional<Tolerance> tolerance) {
  const PoolSizes& used = allowance.capped_rows.sizes ? allowance.capped_rows : magnitudes;
  magnitudes_ = used.sizes.data<double>();
  elements_per_magnitude_ = used.pool;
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
