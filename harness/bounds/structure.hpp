#pragma once

// What can be learnt of an op's formula by watching its reference.

#include "harness/bounds/truth.hpp"

namespace assay {

/// How many terms each element of each output sums: as traced or declared, or else the most that the shapes suggest and
/// the reference doesn't rule out.
std::vector<std::int64_t> terms_of_outputs(const Reference& reference, const Truth& truth);

/// What the inputs' values say of how well f32 can do with them.
struct Awkwardness {
  bool has_offset = false;
  bool has_special_values = false;  ///< Infinities, NaN, negative zeros, or many subnormal numbers

  [[nodiscard]] bool any() const { return has_offset || has_special_values; }
};

Awkwardness awkwardness_of(const Reference& reference, const Truth& truth);

/// Whether some -0 of the inputs must reach this output, however ties between the two zeros are broken.
bool passes_on_negative_zeros(const TensorSpec& output, const Reference& reference, const Truth& truth);

/// Its size as a share of what it is when no input is negative: 1 where its terms have one sign, and small where they
/// cancel.
double coherence_of(const TensorSpec& output, const Reference& reference, const Truth& truth);

/// An output as a polynomial in some of the inputs.
enum class Degree { constant, linear, product, other };

std::vector<Degree> degrees_in(const std::vector<const TensorSpec*>& operands, const Reference& reference,
                               const Truth& truth);

}  // namespace assay
