#pragma once

#include <cstdint>
#include <type_traits>

namespace assay::kernels {

/// Divides numbers that aren't negative by multiplying (Granlund and Montgomery, 1994).
template <class Index>
class BasicDivisor {
 public:
  struct Result {
    Index quotient, remainder;
  };

  /// 0 counts as 1, so that the sizes of an empty tensor need no care.
  BasicDivisor(std::int64_t value = 1) : value_(static_cast<Index>(value > 0 ? value : 1)) {
    while (std::int64_t{1} << shift_ < value_) ++shift_;
    const auto excess = static_cast<unsigned __int128>((std::int64_t{1} << shift_) - value_);
    multiplier_ = static_cast<Unsigned>((excess << 8 * sizeof(Index)) / value_) + 1;
  }

  __host__ __device__ Index value() const { return value_; }

  __device__ Result divide(Index number) const {
    const auto bits = static_cast<Unsigned>(number);
    const Unsigned high = sizeof(Index) == 8 ? __umul64hi(bits, multiplier_) : __umulhi(bits, multiplier_);
    const auto quotient = static_cast<Index>((high + bits) >> shift_);
    return {quotient, number - quotient * value_};
  }

 private:
  using Unsigned = std::make_unsigned_t<Index>;

  Index value_;
  Unsigned multiplier_;
  int shift_ = 0;
};

using Divisor = BasicDivisor<std::int64_t>;

/// Calls `body` with the narrowest integer that has room for indices a little beyond `count`.
template <class Body>
void with_index_type(std::int64_t count, Body body) {
  return count < INT32_MAX - 64 ? body(std::int32_t{}) : body(std::int64_t{});
}

}  // namespace assay::kernels
