#pragma once

// Tasks for an `Executor` that treat elements as plain bits.

#include "harness/core/philox.hpp"

namespace assay {

struct Elements {
  void* data;
  std::size_t size;  ///< Of one, in bytes

  [[nodiscard]] ASSAY_HOST_DEVICE std::uint64_t get(std::int64_t i) const {
    if (size == 1) return static_cast<std::uint8_t*>(data)[i];
    if (size == 2) return static_cast<std::uint16_t*>(data)[i];
    return size == 4 ? static_cast<std::uint32_t*>(data)[i] : static_cast<std::uint64_t*>(data)[i];
  }

  ASSAY_HOST_DEVICE void set(std::int64_t i, std::uint64_t bits) const {
    if (size == 1) static_cast<std::uint8_t*>(data)[i] = static_cast<std::uint8_t>(bits);
    if (size == 2) static_cast<std::uint16_t*>(data)[i] = static_cast<std::uint16_t>(bits);
    if (size == 4) static_cast<std::uint32_t*>(data)[i] = static_cast<std::uint32_t>(bits);
    if (size == 8) static_cast<std::uint64_t*>(data)[i] = bits;
  }

  /// Numbers the values of a floating-point type in their order. Other bits keep a number of their own.
  [[nodiscard]] ASSAY_HOST_DEVICE std::int64_t rank(std::int64_t i) const {
    const std::uint64_t sign = std::uint64_t{1} << (8 * size - 1);
    const std::uint64_t bits = get(i);
    const auto magnitude = static_cast<std::int64_t>(bits & (sign - 1));
    return (bits & sign) != 0 ? -1 - magnitude : magnitude;
  }
};

struct StridedCopy {
  struct Axis {
    std::int64_t length, target_stride, source_stride;
  };

  Elements target, source;
  std::size_t rank;
  Axis axes[8];  // NOLINT(modernize-avoid-c-arrays): device code can't call std::array's members

  ASSAY_HOST_DEVICE void operator()(std::int64_t i) const {
    std::int64_t to = 0;
    std::int64_t from = 0;
    for (std::size_t axis = rank; axis-- > 0; i /= axes[axis].length) {
      to += i % axes[axis].length * axes[axis].target_stride;
      from += i % axes[axis].length * axes[axis].source_stride;
    }
    target.set(to, source.get(from));
  }
};

/// Makes every row of a tensor a copy of one of a few. Rows that lie near each other get different ones.
struct RowOrder {
  std::uint64_t key;
  std::int64_t rows, source_rows;
  std::int64_t row_length;  ///< In each block, where the rows lie along a later axis

  [[nodiscard]] ASSAY_HOST_DEVICE std::int64_t source_row(std::int64_t row) const {
    return static_cast<std::int64_t>((row + (combine_keys(key, row / source_rows) >> 1)) % source_rows);
  }

  [[nodiscard]] ASSAY_HOST_DEVICE std::int64_t source_element(std::int64_t i) const {
    const std::int64_t piece = i / row_length;
    const std::int64_t block = piece < rows ? 0 : piece / rows;
    return (block * source_rows + source_row(piece - block * rows)) * row_length + i - piece * row_length;
  }
};

struct RowCopy {
  Elements target, source;
  RowOrder order;

  ASSAY_HOST_DEVICE void operator()(std::int64_t i) const { target.set(i, source.get(order.source_element(i))); }
};

/// Flags each row with an element outside the ranks that are known to be right for it.
struct RowScreen {
  Elements values;
  const std::int64_t* ranges;  ///< The least and the greatest rank, for each element of the source rows
  RowOrder order;
  std::uint8_t* flags;

  ASSAY_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t* range = ranges + 2 * order.source_element(i);
    const std::int64_t rank = values.rank(i);
    if (rank < range[0] || rank > range[1]) flags[i / order.row_length % order.rows] = 1;
  }
};

}  // namespace assay
