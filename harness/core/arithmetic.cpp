#include "harness/core/arithmetic.hpp"

#include <algorithm>

#include "harness/core/types.hpp"

namespace assay {

const ComputeTraits& traits_of(Compute compute) {
  using Unit = Work::Unit;
  static constexpr std::array<ComputeTraits, 6> table{{
      {.roundoff = 0x1p-53, .max_slope = 2, .unit = Unit::f64},
      {.roundoff = 0x1p-24, .max_slope = 2, .unit = Unit::f32},
      // Tensor cores truncate TF32 operands that a kernel hasn't rounded.
      {.roundoff = 0x1p-11, .max_slope = 4, .unit = Unit::tf32},
      {.roundoff = 0x1p-11, .underflow = 0x1p-24, .max_slope = 2, .unit = Unit::f16},
      {.roundoff = 0x1p-8, .max_slope = 2, .unit = Unit::bf16},
      // Ada and Hopper keep about 14 bits of a sum of FP8 products.
      {.roundoff = 0x1p-4, .underflow = 0x1p-9, .max_slope = 2, .block_error = 0x1p-9, .unit = Unit::fp8},
  }};
  return table.at(static_cast<std::size_t>(compute));
}

std::optional<Compute> compute_named(std::string_view text) {
  const auto same_letter = [](unsigned char letter, char lower) { return std::tolower(letter) == lower; };
  if (std::ranges::equal(text, std::string_view("tf32"), same_letter)) return Compute::tf32;
  const std::optional<DType> type = dtype_named(text);
  return type && is_float(*type) ? rounding_of(*type).compute : std::nullopt;
}

}  // namespace assay
