#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

namespace assay::kernels {

/// The shape of a row-major, contiguous tensor. Calls refuse one of more than `max_axes` axes.
class Extents {
 public:
  static constexpr int max_axes = 8;

  constexpr Extents() = default;
  constexpr Extents(std::initializer_list<std::int64_t> sizes) : Extents(sizes.begin(), sizes.size()) {}

  /// From any container of sizes.
  template <class Sizes>
  static Extents of(const Sizes& sizes) {
    return Extents(sizes.begin(), sizes.size());
  }

  [[nodiscard]] constexpr int rank() const { return rank_; }
  [[nodiscard]] constexpr std::int64_t operator[](int axis) const { return sizes_[axis]; }

 private:
  template <class Iterator, class = decltype(*Iterator())>
  constexpr Extents(Iterator sizes, std::size_t rank) : rank_(rank > max_axes ? max_axes + 1 : static_cast<int>(rank)) {
    for (int axis = 0; axis < rank_ && axis < max_axes; ++axis) sizes_[axis] = *sizes++;
  }

  int rank_ = 0;
  std::int64_t sizes_[max_axes] = {};  // NOLINT(modernize-avoid-c-arrays): keeps this header light.
};

}  // namespace assay::kernels
