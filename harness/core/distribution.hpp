#pragma once

#include "harness/core/philox.hpp"

namespace assay {

/// How a case's generated floats are made awkward. It is the `data` parameter that every op has.
enum class DataStyle { plain, wide, ties, tiny, infinities };

struct Distribution {
  enum class Kind { normal, uniform, integer };

  Kind kind = Kind::normal;
  float offset = 0;
  float spread = 1;
  std::int64_t least = 0;
  std::uint64_t span = 0;

  DataStyle style = DataStyle::plain;
  float tiny = 1;  ///< The scale of that style, which depends on the type
  bool positive_infinity = false;
  bool negative_infinity = false;

  [[nodiscard]] ASSAY_HOST_DEVICE std::int64_t draw_integer(std::uint64_t key, std::uint64_t index) const {
    return uniform_integer(philox(key, index), least, style == DataStyle::ties && span > 3 ? 3 : span);
  }

  /// Styles keep a uniform input within its range.
  [[nodiscard]] ASSAY_HOST_DEVICE float draw_float(std::uint64_t key, std::uint64_t index) const {
    const RandomBits bits = philox(key, index);
    if (style == DataStyle::infinities && bits.c % 16 == 0 && (positive_infinity || negative_infinity)) {
      return positive_infinity && (!negative_infinity || bits.d % 2 == 0) ? INFINITY : -INFINITY;
    }
    const bool normal = kind == Kind::normal;
    float unit = normal ? standard_normal(bits) : unit_uniform(bits.a);
    if (style == DataStyle::ties) unit = normal ? rintf(unit) : floorf(unit * 4) / 4;
    if (style == DataStyle::wide) unit *= static_cast<float>(1U << bits.c % 21) * (normal ? 0x1p-12F : 0x1p-20F);
    if (style == DataStyle::tiny) unit *= tiny;
    return offset + spread * unit;
  }
};

}  // namespace assay
