#pragma once

// Sign matrices, their packed form, and their products.

#include <Eigen/Core>
#include <cstdint>

namespace assay::reference {

using PackedRows = Eigen::Array<std::uint32_t, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
inline constexpr int word_bits = 32;

/// Each row of truth values as bits, the first in the lowest.
template <class Truths>
void pack_rows(const Eigen::ArrayBase<Truths>& truths, Eigen::Ref<PackedRows> bits) {
  bits.setZero();
  for (Eigen::Index row = 0; row < truths.rows(); ++row) {
    for (Eigen::Index column = 0; column < truths.cols(); ++column) {
      bits(row, column / word_bits) |= static_cast<std::uint32_t>(truths(row, column)) << column % word_bits;
    }
  }
}

/// The baseline x86-64 has no popcount instruction, and is several times slower without it.
#ifdef __x86_64__
[[gnu::target("popcnt")]]
#endif
inline std::int64_t
mismatches(const std::uint32_t* first, const std::uint32_t* second, Eigen::Index words) {
  std::int64_t count = 0;
  for (Eigen::Index word = 0; word < words; ++word) count += __builtin_popcount(first[word] ^ second[word]);
  return count;
}

template <class Products>
void binary_gemm(const Eigen::Ref<const PackedRows>& a, const Eigen::Ref<const PackedRows>& b, std::int64_t k,
                 Products&& c) {
  for (Eigen::Index column = 0; column < b.rows(); ++column) {
    for (Eigen::Index row = 0; row < a.rows(); ++row)
      c(row, column) = k - 2 * mismatches(a.row(row).data(), b.row(column).data(), a.cols());
  }
}

/// An ordinary product of +1 and -1, which shares nothing with the packed form. Floats sum each slice of k exactly.
template <class Left, class Right, class Products>
void xnor_matmul(const Eigen::ArrayBase<Left>& a, const Eigen::ArrayBase<Right>& b, Products&& c) {
  using Signs = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Scalar = typename Left::Scalar;
  constexpr Eigen::Index slice = 512;
  const auto signs = [](const auto& x) -> Signs { return 2 * (x >= 0).template cast<float>() - 1; };
  c.setZero();
  for (Eigen::Index first = 0; first < a.cols(); first += slice) {
    const Eigen::Index length = std::min(slice, a.cols() - first);
    c += (signs(a.middleCols(first, length)) * signs(b.middleRows(first, length))).array().template cast<Scalar>();
  }
}

}  // namespace assay::reference
