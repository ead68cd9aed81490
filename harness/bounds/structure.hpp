#pragma once

// What can be learnt of an op's formula by watching its reference.

#include "harness/bounds/truth.hpp"

namespace assay {

/// How many terms each element of each output sums: as declared, or else the most that the shapes suggest and the
/// reference doesn't rule out.
std::vector<std::int64_t> terms_of_outputs(const Reference& reference, const Truth& truth);

/// An output as a polynomial in some of the inputs.
enum class Degree { constant, linear, product, other };

std::vector<Degree> degrees_in(const std::vector<const TensorSpec*>& operands, const Reference& reference,
                               const Truth& truth);

}  // namespace assay
