#pragma once

#include <array>

#include "harness/core/philox.hpp"

namespace assay {

/// How a case's generated floats are made awkward. It is the `data` parameter that every op has.
enum class DataStyle { plain, wide, ties, tiny, infinities, offset, negative_offset, masked, zeros, nans, subnormal };

constexpr auto names_of(DataStyle /*style*/) {
  return std::array{"plain",           "wide",   "ties",  "tiny", "infinities", "offset",
                    "negative_offset", "masked", "zeros", "nans", "subnormal"};
}

/// Whether a style plants a particular hazard, which only some ops can take and only some sizes show. The others merely
/// reshape an input's distribution.
ASSAY_HOST_DEVICE constexpr bool plants_hazard(DataStyle style) {
  return style != DataStyle::plain && style != DataStyle::wide && style != DataStyle::ties &&
         style != DataStyle::tiny && style != DataStyle::infinities;
}

struct Distribution {
  enum class Kind { normal, uniform, integer };

  Kind kind = Kind::normal;
  float offset = 0;
  float spread = 1;
  std::int64_t least = 0;
  std::uint64_t span = 0;

  DataStyle style = DataStyle::plain;
  bool positive_infinity = false;
  bool negative_infinity = false;
  bool nan = false;
  std::uint64_t row_length = 1;

  // What the styles need to know of the type.
  float tiny = 1;
  float max = INFINITY;
  double least_normal = 0;

  [[nodiscard]] ASSAY_HOST_DEVICE std::int64_t draw_integer(std::uint64_t key, std::uint64_t index) const {
    return uniform_integer(philox(key, index), least, style == DataStyle::ties && span > 3 ? 3 : span);
  }

  /// Styles keep a uniform input within its range. The value is an f32, unless it is one of f64's subnormals.
  [[nodiscard]] ASSAY_HOST_DEVICE double draw_float(std::uint64_t key, std::uint64_t index) const {
    const RandomBits bits = philox(key, index);
    if (style == DataStyle::infinities && bits.c % 16 == 0 && (positive_infinity || negative_infinity)) {
      return positive_infinity && (!negative_infinity || bits.d % 2 == 0) ? INFINITY : -INFINITY;
    }
    const bool normal = kind == Kind::normal;
    float unit = normal ? standard_normal(bits) : unit_uniform(bits.a);
    if (style == DataStyle::ties) unit = normal ? rintf(unit) : floorf(unit * 4) / 4;
    if (style == DataStyle::wide) unit *= static_cast<float>(1U << bits.c % 21) * (normal ? 0x1p-12F : 0x1p-20F);
    if (style == DataStyle::tiny) unit *= tiny;
    const float value = offset + spread * unit;
    return plants_hazard(style) ? with_hazard(value, bits, key, index) : value;
  }

 private:
  [[nodiscard]] ASSAY_HOST_DEVICE double with_hazard(float value, RandomBits bits, std::uint64_t key,
                                                     std::uint64_t index) const {
    if (style == DataStyle::masked || style == DataStyle::nans) return by_row(value, key, index);
    if (style == DataStyle::zeros || style == DataStyle::subnormal) {
      if (offset != 0 || bits.c % 4 == 0) return value;
      if (style == DataStyle::subnormal) return value / spread * least_normal / 4;
      return bits.d % 2 == 0 ? 0.0 : -0.0;
    }
    if (kind != Kind::normal) return value;
    // The first defeats a variance from one pass. The second lies below the finite numbers that stand in for -inf.
    const float shift = (style == DataStyle::offset ? 1000 : 60000) * fabsf(spread);
    return value + (style == DataStyle::offset ? 1.0F : -1.0F) * fminf(shift, 0.9375F * max);
  }

  /// Each row has a pattern of its own, such as a mask that covers its start, its end or all of it.
  [[nodiscard]] ASSAY_HOST_DEVICE double by_row(float value, std::uint64_t key, std::uint64_t index) const {
    const RandomBits row = philox(~key, index / row_length);
    const std::uint64_t column = index % row_length;
    const std::uint64_t place = row.b % row_length;
    const unsigned pattern = row.a % 8;
    if (style == DataStyle::nans) {
      if (nan && pattern < 3 && column == place) return copysign(double{NAN}, row.c % 2 == 0 ? 1.0 : -1.0);
      return negative_infinity && pattern == 0 ? -INFINITY : value;
    }
    const bool hidden = pattern < 3
                            ? column < (row_length + place) / 2
                            : (pattern < 5 && column > place) || (pattern == 5 && column != place) || pattern == 6;
    return negative_infinity && hidden ? -INFINITY : value;
  }
};

}  // namespace assay
