#pragma once

// Helpers for variants that imitate a kernel's arithmetic on the CPU.

#include <algorithm>
#include <assay/assay.hpp>
#include <cmath>
#include <numeric>

namespace assay::test {

using Floats = std::vector<float>;

inline Floats floats_of(const Tensor& tensor) {
  Floats values(tensor.size());
  for (std::int64_t i = 0; i < tensor.size(); ++i) values[i] = static_cast<float>(tensor.at(i));
  return values;
}

inline float rounded_to(DType type, double value) {
  double storage = 0;
  const Tensor one(&storage, type, {2});
  one.set(0, value);
  return static_cast<float>(one.at(0));
}

/// Keeps this many bits after the point, and drops the rest.
inline float truncated_to(int bits, float value) {
  int exponent = 0;
  const float fraction = std::frexp(value, &exponent);
  return std::ldexp(std::trunc(std::ldexp(fraction, bits + 1)), exponent - bits - 1);
}

/// A variant `cpu_NAME` for each name, which `forward` gets after the call.
template <class Forward>
std::vector<VariantRef> add_on_cpu(OpBuilder& op, const std::vector<std::string>& names, const Forward& forward) {
  std::vector<VariantRef> variants;
  variants.reserve(names.size());
  for (const std::string& name : names)
    variants.push_back(op.variant("cpu_" + name).on_cpu().forward([=](const Call& call) { forward(call, name); }));
  return variants;
}

}  // namespace assay::test
