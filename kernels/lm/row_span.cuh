#pragma once

#include <cstdint>

namespace assay::kernels {

/// What of a row takes part in a softmax or a loss.
struct RowSpan {
  int count;
  int target;  ///< Within the row. Without one, the count is 0 in a loss

  __device__ static int count_of(const int* segments, std::int64_t row, int columns) {
    if (segments == nullptr) return columns;
    const int count = segments[2 * row + 1];
    return count >= 0 && count <= columns ? count : 0;
  }

  __device__ static RowSpan with_target(const int* segments, std::int64_t word, std::int64_t row, int columns) {
    const int count = count_of(segments, row, columns);
    const std::int64_t target = word - (segments != nullptr ? segments[2 * row] : 0);
    return word >= 0 && target >= 0 && target < count ? RowSpan{count, static_cast<int>(target)} : RowSpan{0, -1};
  }
};

inline constexpr std::int64_t max_columns = (1 << 30) - 1;

}  // namespace assay::kernels
