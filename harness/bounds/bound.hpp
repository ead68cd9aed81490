#pragma once

// How far from the truth a result may lie. docs/bounds.md gives the reasons.

#include "harness/bounds/truth.hpp"
#include "harness/config/experiment.hpp"

namespace assay {

/// Whether a row's largest element counts in full, or up to `model::max_peak_weight`.
enum class Peak { full, capped };

/// Root mean squares. Rows shorter than `least_pool` count together with their neighbours.
PoolSizes pool_sizes(const Tensor& values, const Executor& executor, std::int64_t least_pool, Peak peak);

/// The root mean square of each row.
PoolSizes row_sizes(const Tensor& values, const Executor& executor);

/// The relative error of a sum of `terms` in an arithmetic with this unit roundoff.
double sum_growth(double roundoff, std::int64_t terms);

class Bound : public ElementBound {
 public:
  /// A `tolerance` replaces all the rest.
  Bound(const TensorSpec& output, const PoolSizes& magnitudes, const Allowance& allowance,
        std::optional<Tolerance> tolerance = {});
};

}  // namespace assay
