#pragma once

// How far from the truth a result may lie. docs/bounds.md gives the reasons.

#include "harness/bounds/truth.hpp"
#include "harness/config/experiment.hpp"

namespace assay {

/// The root mean square of each element's row. Rows shorter than `least_pool` count together with their neighbours.
OwnedTensor row_sizes(const Tensor& values, const Executor& executor, std::int64_t least_pool = 1);

/// The relative error of a sum of `terms` in an arithmetic with this unit roundoff.
double sum_growth(double roundoff, std::int64_t terms);

class Bound : public ElementBound {
 public:
  /// A `tolerance` replaces all the rest.
  Bound(const TensorSpec& output, const Tensor& magnitudes, const Allowance& allowance,
        std::optional<Tolerance> tolerance = {});
};

}  // namespace assay
