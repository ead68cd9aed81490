#include "harness/bounds/rounding_model.hpp"

#include "harness/bounds/rounding_tasks.hpp"

namespace assay {
namespace {

using model::f32_roundoff;
using model::margin;

/// Whether the arithmetic holds the tensor's values without rounding them.
bool fits(const TensorSpec& input, Compute compute) {
  return traits_of(rounding_of(input.type).compute.value()).roundoff >= traits_of(compute).roundoff;
}

double sum_roundoff(Arithmetic arithmetic) {
  if (arithmetic.accumulate == Compute::fp8) return model::fp8_sum_step;
  return traits_of(arithmetic.accumulate.value_or(std::min(arithmetic.compute.value_or(Compute::f32), Compute::f32)))
      .roundoff;
}

double root_mean_square(const Tensor& values, const Executor& executor) {
  const double squares = executor.fold(values.size(), SumOfSquares{values}).value;
  return finite_size(std::sqrt(squares / static_cast<double>(values.size())));
}

bool is_chaotic(const Tensor& deviations, const Tensor& truth, const Executor& executor) {
  return root_mean_square(deviations, executor) > model::chaotic_share * root_mean_square(truth, executor);
}

OfPool by_element(const PoolSizes& pools) { return {pools.sizes, pools.pool}; }

/// `factor` times the size of each element, of its row or `least`, whichever is largest.
OwnedTensor floored_sizes(const Tensor& values, const PoolSizes& rows, double factor, double least,
                          const Executor& executor) {
  return executor.changed(values, AtLeastRow{by_element(rows), factor, least});
}

void widen(const Allowance& allowance, const Tensor& deviations, const Executor& executor) {
  executor.change_in_place(allowance.spread, Widened{deviations});
}

/// Kernels for an activation or a norm often take its gradient from the stored output, whose rounding then doesn't
/// cancel as the exact terms do. The runs show this only if the reference reads that output too.
void allow_for_stored(const TensorSpec& stored, const TensorSpec& gradient, const Truth& truth, bool is_awkward,
                      const Allowance& allowance, const Executor& executor) {
  const OwnedTensor terms = executor.changed(truth.values[stored.index], StoredTerm{truth.inputs[stored.partner]});
  const PoolSizes term_rows = row_sizes(terms, executor);
  const PoolSizes rows = row_sizes(truth.values[gradient.index], executor);
  // In long rows of ordinary data the terms don't all cancel, so a small gradient means a small factor.
  const bool may_all_cancel = is_awkward || stored.shape.empty() || stored.shape.back() < model::least_pool;
  executor.change_in_place(terms, StoredTermError{by_element(term_rows), by_element(rows),
                                                  rounding_of(stored.type).ulp / 2, may_all_cancel});
  widen(allowance, terms, executor);
}

}  // namespace

RoundingModel::RoundingModel(const Reference& reference, const Truth& first, TensorCoreSums tensor_cores)
    : reference_(reference),
      first_(first),
      tensor_cores_(tensor_cores),
      awkwardness_(awkwardness_of(reference, first)),
      terms_(terms_of_outputs(reference, first)) {}

Degree RoundingModel::degree_in(const std::vector<const TensorSpec*>& operands, const TensorSpec& output) {
  if (!degrees_.contains(operands)) degrees_[operands] = degrees_in(operands, reference_, first_);
  return degrees_[operands][output.index];
}

/// What the trace allows. The values then show whether it is a product. Its scales and its bias may be steps of their
/// own, but a gradient has a sum for each of those, and for each move that repeats a value.
bool RoundingModel::may_be_one_product(const TensorSpec& output) const {
  const Steps* steps = reference_.steps;
  if (steps == nullptr) return true;
  if (steps->rounds_inside) return false;
  if (output.is_backward()) return steps->roundings <= 1 && !steps->has_moves;
  return steps->roundings == 1 || steps->sums == 1;
}

RoundingModel::Roundings RoundingModel::roundings_for(const TensorSpec& output, Compute compute) {
  if (!is_narrow(compute)) return {};
  std::vector<const TensorSpec*> operands = reference_.roundable_inputs();
  std::erase_if(operands, [&](const TensorSpec* input) { return !fits(*input, compute); });
  const bool holds_results = compute != Compute::fp8;
  if (operands.empty()) return {.of_wider_inputs = true, .of_result = holds_results};
  if (!is_float(output.type)) return {.of_wider_inputs = true, .of_operands = holds_results ? 1.0 : 0.0};

  // The scales of FP4 blocks may be FP8, and so fit too, without being what the tensor cores multiply.
  const auto bits = [](const TensorSpec* input) { return type_of(input->type).bits; };
  std::vector<const TensorSpec*> narrowest = operands;
  std::erase_if(narrowest,
                [&, least = bits(std::ranges::min(operands, {}, bits))](auto* input) { return bits(input) > least; });
  const Degree degree = !may_be_one_product(output)                       ? Degree::other
                        : degree_in(narrowest, output) == Degree::product ? Degree::product
                                                                          : degree_in(operands, output);
  if (degree == Degree::other) return {.of_wider_inputs = true, .of_operands = 1, .of_result = holds_results};

  // One product has no intermediates, except that a kernel may round it to the result's type before adding a bias.
  const bool may_round_early = holds_results && rounding_of(output.type).compute == compute;
  const bool has_wider = degree != Degree::product && operands.size() < reference_.roundable_inputs().size();
  return {.of_wider_inputs = has_wider,
          .of_operands = may_round_early ? model::one_rounding : 0,
          .of_result = has_wider && holds_results};
}

/// A single product has no steps, and jitter on its operands would round them a second time.
bool RoundingModel::takes_step_rounding(const TensorSpec& output, Arithmetic arithmetic) {
  if (reference_.steps == nullptr || !arithmetic.is_declared()) return false;
  return !may_be_one_product(output) || roundings_for(output, arithmetic.compute.value_or(Compute::f32)).of_result;
}

/// Jitter of a narrow type reaches every element, and shows which of them a large one's rounding can move. A single
/// product has no such jitter, and f32's may be less than what its sums lose, so there the whole row must speak.
Peak RoundingModel::peak_for(const TensorSpec& output, Compute compute) {
  return is_narrow(compute) && roundings_for(output, compute).of_result ? Peak::capped : Peak::full;
}

Allowance RoundingModel::allowance_for_sums(const TensorSpec& output, Arithmetic arithmetic) const {
  const auto terms = static_cast<double>(terms_[output.index]);
  const Compute compute = arithmetic.compute.value_or(Compute::f32);
  const Compute sums = arithmetic.accumulate.value_or(Compute::f32);
  Allowance allowance;
  if (is_narrow(compute)) {
    // Tensor cores truncate each product and each group's sum, so their errors add up instead of cancelling. On average
    // each loses half of its last place, which is at most a roundoff of the finished sum.
    const double group = compute == Compute::tf32 ? tensor_cores_.group / 2.0 : tensor_cores_.group;
    const double per_term = f32_roundoff * (std::ldexp(1.0, -tensor_cores_.extra_bits) + 1 / group);
    allowance.truncation = std::min(terms * per_term, model::max_truncation) + traits_of(compute).block_error;
  }
  if (sums == Compute::fp8) {
    // Truncated products pull the sum one way only as far as they have one sign.
    const double pulls = coherence_of(output, reference_, first_) + 1 / model::fp8_sum_group;
    allowance.truncation += terms * pulls * model::fp8_sum_step / 2;
  }
  if (is_narrow(sums))
    allowance.stagnation = margin * model::accumulator_deviation * sum_roundoff(arithmetic) * std::sqrt(terms);
  const bool is_wide = !arithmetic.is_declared() || compute == Compute::f64;
  const double walk = sum_growth(is_wide ? rounding_of(output.type).sum_roundoff : f32_roundoff, terms_[output.index]);
  allowance.slope = allowance.growth = walk + allowance.truncation + allowance.stagnation;
  return allowance;
}

Perturbation RoundingModel::perturbation_for(Arithmetic arithmetic, const Roundings& roundings) const {
  const auto is_double = [](const TensorSpec* output) { return !is_float(output->type) || output->type == DType::f64; };
  const bool in_double = arithmetic.is_declared()
                             ? arithmetic.compute == Compute::f64
                             : std::ranges::all_of(reference_.op.outputs(reference_.pass), is_double);
  // A formula rounds several times, and a sum on its way, such as a mean, rounds as often as it has terms.
  const double root_of_terms = std::sqrt(static_cast<double>(std::max<std::int64_t>(std::ranges::max(terms_), 0)));
  const double least = (in_double ? 0x1p-53 : f32_roundoff) *
                       std::clamp(root_of_terms / 2, model::library_roundings, model::max_unseen_roundings);
  const Compute compute = arithmetic.compute.value_or(Compute::f32);
  const ComputeTraits& traits = traits_of(compute);
  Perturbation perturbation{.stored_outputs = arithmetic.is_declared()};
  for (const TensorSpec* input : reference_.roundable_inputs()) {
    Jitter& jitter = perturbation.inputs[input->index];
    if (fits(*input, compute)) jitter = {roundings.of_operands * traits.roundoff};
    if (!fits(*input, compute) && roundings.of_wider_inputs) jitter = {traits.roundoff, traits.underflow};
    jitter.roundoff = std::max(jitter.roundoff, least);
  }
  return perturbation;
}

void RoundingModel::add_log_space(const TensorSpec& output, const Truth& truth, Allowance& allowance) const {
  const Tensor& logarithms = truth.values[output.logarithm];
  const Tensor& values = truth.values[output.index];
  const PoolSizes& magnitudes = truth.magnitudes[output.index];
  const double per_unit =
      model::accumulator_deviation * f32_roundoff * std::sqrt(static_cast<double>(terms_[output.index]));
  widen(allowance,
        changed(values,
                [&](double value, std::int64_t i) {
                  const double terms = magnitudes.sizes ? finite_size(magnitudes.sizes.at(i / magnitudes.pool)) : 0;
                  const double size = std::max(finite_size(value), terms / 4);
                  return per_unit * finite_size(logarithms.at(i / (values.size() / logarithms.size()))) * size;
                }),
        reference_.executor);
  double largest = 0;
  for (std::int64_t row = 0; row < logarithms.size(); ++row)
    largest = std::max(largest, finite_size(logarithms.at(row)));
  allowance.slope += margin * per_unit * largest;
}

void RoundingModel::add_declared(const TensorSpec& output, const Truth& truth, Compute compute, Allowance& allowance) {
  const ComputeTraits& traits = traits_of(compute);
  const Roundings roundings = roundings_for(output, compute);
  if (roundings.of_result || roundings.of_wider_inputs || roundings.of_operands > 0)
    allowance.slope += traits.max_slope * traits.roundoff;
  if (roundings.of_result) {
    // Jitter on the inputs says nothing of the last steps where a function is flat, as a sigmoid is near 1.
    // A framework's step may be a whole library function, whose polynomial is good to a few roundings of f32.
    const bool is_library_function = reference_.steps != nullptr && compute == Compute::f32;
    const double roundoff = (is_library_function ? model::library_roundings : 1) * traits.roundoff;
    const Tensor& values = truth.values[output.index];
    const Executor& executor = reference_.executor;
    const Peak peak = peak_for(output, compute);
    const PoolSizes rows = pool_sizes(values, executor, model::least_pool, peak);
    widen(allowance, floored_sizes(values, rows, model::last_steps * roundoff, 0, executor), executor);
    if (peak == Peak::capped && output.scale == Scale::row && rows.pool > model::max_peak_weight)
      allowance.capped_rows = rows;
  }
  if (output.logarithm >= 0) add_log_space(output, truth, allowance);
  const Declaration& op = reference_.op;
  for (const TensorSpec* stored : op.outputs(Pass::forward)) {
    const bool is_alike = output.is_backward() && stored->shape == output.shape && !reference_.is_exact(*stored) &&
                          stored->partner >= 0 && op.tensors[stored->partner].in(Pass::train);
    if (!is_alike) continue;
    const Degree degree = roundings.of_result ? Degree::other : degree_in(reference_.roundable_inputs(), output);
    const bool has_been_rounded = reference_.steps != nullptr && rounding_of(stored->type).ulp / 2 <= traits.roundoff;
    if ((degree == Degree::other || degree == Degree::constant) && !has_been_rounded)
      allow_for_stored(*stored, output, truth, awkwardness_.any(), allowance, reference_.executor);
    allowance.slope += degree == Degree::other ? rounding_of(stored->type).ulp : 0;
  }
}

void RoundingModel::add_deviation(const TensorSpec& output, const Truth& truth, Arithmetic arithmetic,
                                  const Deviation& deviation, Allowance& allowance) {
  const Executor& executor = reference_.executor;
  allowance.is_unbounded = output.is_backward() && awkwardness_.any() &&
                           is_chaotic(deviation.elements, truth.values[output.index], executor);
  const Compute compute = arithmetic.compute.value_or(Compute::f32);
  const PoolSizes rows = pool_sizes(deviation.elements, executor, model::least_pool, peak_for(output, compute));
  double least = arithmetic.is_declared() ? model::share_of_whole * root_mean_square(rows.sizes, executor) : 0;
  if (reference_.steps != nullptr && output.is_backward() && arithmetic.compute != Compute::f64) {
    const double walk = f32_roundoff * std::sqrt(model::terms_per_step * reference_.steps->roundings);
    least = std::max(least, walk * root_mean_square(truth.values[output.index], executor));
  }
  // An element may be lucky in a few runs, but its row can't.
  allowance.spread =
      floored_sizes(deviation.elements, rows, margin, allowance.is_unbounded ? INFINITY : least, executor);
  allowance.slope += margin * deviation.slope;
  if (arithmetic.is_declared()) add_declared(output, truth, compute, allowance);
}

std::vector<Allowance> RoundingModel::allowances(const Truth& truth, Arithmetic arithmetic) {
  const bool declared = arithmetic.is_declared();
  const Compute compute = arithmetic.compute.value_or(Compute::f32);
  std::vector<Allowance> all(truth.values.size());
  std::map<Perturbation, std::vector<const TensorSpec*>> by_perturbation;
  std::vector<TensorSet> flipped;
  for (const TensorSpec* output : reference_.op.outputs(reference_.pass)) {
    Allowance& allowance = all[output->index];
    if (!is_float(output->type) && declared && !output->admits) {
      if (flipped.empty())
        flipped = flipped_under(perturbation_for(arithmetic, roundings_for(*output, compute)), reference_, truth);
      for (const TensorSet& run : flipped) allowance.alternatives.push_back(run[output->index]);
    }
    allowance.is_exact = reference_.is_exact(*output);
    if (!allowance.is_exact) allowance = allowance_for_sums(*output, arithmetic);
    allowance.distrusts_overflow = awkwardness_.has_offset;
    if (allowance.is_exact) continue;
    if (takes_step_rounding(*output, arithmetic)) {
      by_perturbation[{.of_steps = compute, .sum_roundoff = sum_roundoff(arithmetic)}].push_back(output);
    } else if (declared || awkwardness_.any()) {
      by_perturbation[perturbation_for(arithmetic, roundings_for(*output, compute))].push_back(output);
    }
  }
  for (const auto& [perturbation, outputs] : by_perturbation) {
    const std::vector<Deviation> deviations = deviations_under(perturbation, outputs, reference_, truth);
    for (const TensorSpec* output : outputs)
      add_deviation(*output, truth, arithmetic, deviations[output->index], all[output->index]);
  }
  return all;
}

}  // namespace assay
