#pragma once

// The table of arithmetics that a variant can declare.

#include <array>
#include <optional>

#include "assay/op.hpp"

namespace assay {

constexpr auto names_of(Compute /*compute*/) { return std::array{"f64", "f32", "tf32", "f16", "bf16", "fp8"}; }
constexpr auto names_of(Work::Unit /*unit*/) {
  return std::array{"f32", "binary", "f64", "tf32", "f16", "bf16", "fp8", "int8"};
}

struct ComputeTraits {
  double roundoff;   ///< The largest relative error of one rounding to nearest
  double underflow;  ///< The spacing of its smallest numbers, where data can come near it
  double max_slope;  ///< The error that a whole output can share, as from a rounded constant, in roundoffs
  /// What tensor cores lose within one instruction, beyond what an f32 sum would, relative to the terms' size
  double block_error;
  Work::Unit unit;
};

const ComputeTraits& traits_of(Compute compute);

/// Whether it is coarser than f32.
inline bool is_narrow(Compute compute) { return compute > Compute::f32; }

/// By any spelling that a type has, and "tf32".
std::optional<Compute> compute_named(std::string_view text);

/// What a variant says that it computes in. Saying nothing keeps the strict bound.
struct Arithmetic {
  std::optional<Compute> compute;
  std::optional<Compute> accumulate;

  [[nodiscard]] bool is_declared() const { return compute || accumulate; }
  bool operator<(const Arithmetic& other) const {
    return std::pair(compute, accumulate) < std::pair(other.compute, other.accumulate);
  }
};

}  // namespace assay
