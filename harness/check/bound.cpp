#include "harness/check/bound.hpp"

#include "harness/support/parallel.hpp"

namespace assay {
namespace {

/// The longest sum that the shapes suggest: along any input's longest axis, or over an input as a whole.
std::int64_t assumed_terms(const Declaration& op, const TensorSpec& output) {
  const std::int64_t outputs = std::max<std::int64_t>(element_count(output.shape), 1);
  std::int64_t terms = 1;
  for (const TensorSpec* input : op.inputs(Pass::forward)) {
    for (const std::int64_t size : input->shape) terms = std::max(terms, size);
    terms = std::max(terms, element_count(input->shape) / outputs);
  }
  return terms;
}

double finite_size(double value) { return std::isfinite(value) ? std::abs(value) : 0; }

void fill_with_row_size(const Tensor& truth, double* magnitude) {
  const std::int64_t length = truth.shape().empty() ? 1 : truth.dim(-1);
  const double* values = truth.data<double>();
#pragma omp parallel for if (truth.size() > parallel_block)
  for (std::int64_t row = 0; row < truth.size() / std::max<std::int64_t>(length, 1); ++row) {
    double squares = 0;
    for (std::int64_t i = row * length; i < (row + 1) * length; ++i)
      squares += finite_size(values[i]) * finite_size(values[i]);
    std::fill_n(magnitude + row * length, length, std::sqrt(squares / static_cast<double>(length)));
  }
}

}  // namespace

HostTensor default_bound(const Declaration& op, const TensorSpec& output, const Tensor& truth,
                         const HostTensor& magnitude) {
  HostTensor bound = magnitude ? magnitude : HostTensor(DType::f64, truth.shape());
  if (output.scale == Scale::exact) return bound;
  auto* bounds = bound.data<double>();
  if (output.scale == Scale::row) fill_with_row_size(truth, bounds);

  // Roundings add up like a random walk. The cap keeps a change of 0.1% visible in sums of any length.
  constexpr double margin = 8;
  constexpr double max_growth = 0x1p-11;
  const Rounding& storage = rounding_of(output.type);
  const std::int64_t terms = output.terms >= 0 ? output.terms : assumed_terms(op, output);
  const double growth =
      std::min(margin * storage.sum_roundoff * std::sqrt(std::max(1.0, static_cast<double>(terms))), max_growth);
  const double* values = truth.data<double>();
  parallel_for(truth.size(), [&](std::int64_t i) {
    const double size = finite_size(values[i]);
    bounds[i] = storage.underflow + storage.ulp * size + growth * std::max(size, finite_size(bounds[i]));
  });
  return bound;
}

}  // namespace assay
