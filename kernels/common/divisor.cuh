#pragma once

#include <cstdint>

namespace assay::kernels {

/// Divides numbers from 0 to 2^63 by multiplying (Granlund and Montgomery, 1994).
class Divisor {
 public:
  struct Result {
    std::int64_t quotient, remainder;
  };

  /// 0 counts as 1, so that the sizes of an empty tensor need no care.
  Divisor(std::int64_t value = 1) : value_(value > 0 ? value : 1) {
    while (std::int64_t{1} << shift_ < value_) ++shift_;
    const auto excess = static_cast<unsigned __int128>((std::int64_t{1} << shift_) - value_);
    multiplier_ = static_cast<std::uint64_t>((excess << 64) / value_) + 1;
  }

  __host__ __device__ std::int64_t value() const { return value_; }

  __device__ Result divide(std::int64_t number) const {
    const auto quotient = static_cast<std::int64_t>((__umul64hi(number, multiplier_) + number) >> shift_);
    return {quotient, number - quotient * value_};
  }

 private:
  std::int64_t value_;
  std::uint64_t multiplier_;
  int shift_ = 0;
};

}  // namespace assay::kernels
