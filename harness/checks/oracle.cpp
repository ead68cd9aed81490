#include "harness/checks/oracle.hpp"

#include "harness/bounds/comparison_tasks.hpp"
#include "harness/bounds/rounding_tasks.hpp"
#include "harness/catalog/reference_call.hpp"
#include "harness/checks/derivatives.hpp"
#include "harness/config/host_inputs.hpp"
#include "harness/launch/footprint.hpp"
#include "harness/support/parallel.hpp"
#include "harness/support/phase.hpp"

namespace assay {
namespace {

template <class Value, class Compute>
const Value& once(std::optional<Value>& cached, Compute compute) {
  if (!cached) {
    const Phase phase(Phase::reference);
    cached = compute();
  }
  return *cached;
}

/// An exact result is the truth as its type stores it.
void round_if_exact(const TensorSpec& output, OwnedTensor& values, const Reference& reference) {
  if (reference.is_exact(output) && is_float(output.type))
    values = reference.executor.converted(reference.executor.converted(values, output.type), DType::f64);
}

/// Zeros and ones. A kernel may test them where its reference multiplies by them.
bool is_mask(const Tensor& values, const Executor& executor) {
  const auto [has_zero, has_other] = executor.fold(values.size(), MaskCensus{values});
  return has_zero && !has_other;
}

/// By sizes and not by a clock, so that a case gets the same checks on every machine.
bool costs_much(const Declaration& op, const Truth& truth, const Steps* steps) {
  if (steps != nullptr && (steps->roundings > 1000 || steps->largest_result > (1 << 26))) return true;
  std::int64_t elements = 0;
  for (const TensorSet* tensors : {&truth.inputs, &truth.values}) {
    for (const OwnedTensor& tensor : *tensors) elements += tensor.size();
  }
  return op.max_elements() > (1 << 22) && (op.framework_reference || elements > (1 << 24));
}

}  // namespace

Oracle::Oracle(const Experiment& experiment, const Declaration& op, const TensorSet& host_inputs, Device& device)
    : experiment_(experiment),
      op_(op),
      host_inputs_(host_inputs),
      device_(device),
      sample_(experiment, op, keeps_truth_on_gpu(op) ? Executor(device) : Executor()) {}

OwnedTensor Oracle::first_values(const TensorSpec& input) const {
  if (const Tensor resident = experiment_.resident(input)) {
    if (sample_.cuts(input) || executor().is_gpu() != device_.is_gpu()) return sample_.cut(input, resident, device_);
    return {{static_cast<std::byte*>(resident.data()), [](std::byte* /*the caller's*/) {}}, input.type, input.shape};
  }
  if (const OwnedTensor& made = host_inputs_[input.index]) return sample_.cut(input, made);
  return sample_.generated(input, stream_key(experiment_.settings.seed, input.name), device_);
}

/// A user's or an op's own values may obey rules that the harness doesn't know, so they only shrink a little.
OwnedTensor Oracle::second_floats(const TensorSpec& input, const OwnedTensor& first) const {
  const std::uint64_t key = combine_keys(stream_key(experiment_.settings.seed, input.name), 1);
  if (!input.fill && !experiment_.inputs.contains(input.name)) return sample_.generated(input, key, device_);
  return is_mask(first, executor()) ? first : executor().changed(first, Rescaled{key}, input.type);
}

Reference Oracle::reference() const {
  const auto seed = static_cast<std::uint64_t>(experiment_.settings.seed);
  return {op_, experiment_.widest_pass(), sample_.row_count(), seed, executor(), survey_ ? &survey_->steps : nullptr};
}

Truth Oracle::evaluate(TensorSet inputs, Pass pass, StepRun* survey) const {
  Evaluation result =
      evaluate_reference(op_, pass, views_of(inputs),
                         {.rows = sample_.row_count(), .magnitudes = true, .executor = executor(), .step_run = survey});
  Phase::progress();
  std::vector<PoolSizes> magnitudes(op_.tensors.size());
  for (const TensorSpec* output : op_.outputs(pass)) {
    const int i = output->index;
    round_if_exact(*output, result.values[i], reference());
    const bool is_by_row = is_float(output->type) && output->scale == Scale::row;
    magnitudes[i] = is_by_row ? row_sizes(result.values[i], executor()) : PoolSizes{result.magnitudes[i]};
  }
  return {std::move(inputs), std::move(result.values), std::move(magnitudes)};
}

const Truth& Oracle::truth() {
  if (model_) return truth_.value();
  const Truth& first = once(truth_, [&] {
    TensorSet inputs(op_.tensors.size());
    for (const TensorSpec* input : op_.inputs(experiment_.widest_pass())) inputs[input->index] = first_values(*input);
    if (op_.framework_reference && op_.framework_reference->is_traced) survey_.emplace();
    return evaluate(std::move(inputs), experiment_.widest_pass(), survey_ ? &*survey_ : nullptr);
  });
  const Phase phase(Phase::reference);
  is_costly_ = costs_much(op_, first, reference().steps);
  model_ = std::make_unique<RoundingModel>(reference(), first, device_.tensor_core_sums());
  return first;
}

const Allowance& Oracle::allowance(const Truth& truth, const TensorSpec& output, Arithmetic arithmetic) const {
  if (!truth.allowances.contains(arithmetic)) {
    const Phase phase(Phase::reference);
    truth.allowances.emplace(arithmetic, model_->allowances(truth, arithmetic));
  }
  return truth.allowances.at(arithmetic)[output.index];
}

OwnedTensor Oracle::bounds_on_host(const TensorSpec& output) {
  const Truth& first = truth();
  return executor().to_host(executor().changed(first.values[output.index], BoundOf{bound(first, output)}));
}

const TensorSet& Oracle::second_host_inputs() {
  return once(second_host_inputs_, [&] { return with_other_integers(experiment_, op_, host_inputs_); });
}

const TensorSet& Oracle::second_inputs() {
  TensorSet inputs = truth().inputs;
  return once(second_inputs_, [&] {
    for (const TensorSpec* input : op_.inputs(experiment_.widest_pass())) {
      OwnedTensor& values = inputs[input->index];
      if (input->fixed) continue;
      if (is_float(input->type)) {
        values = second_floats(*input, values);
      } else if (const OwnedTensor& other = second_host_inputs()[input->index]) {
        values = sample_.cut(*input, other);
      }
    }
    return inputs;
  });
}

const Truth& Oracle::second_truth() {
  return once(second_truth_, [&] { return evaluate(second_inputs(), experiment_.widest_pass()); });
}

bool Oracle::can_nudge(const TensorSpec& input) const {
  return !input.fixed && !is_mask(truth_.value().inputs[input.index], executor());
}

bool Oracle::nudges_all_floats() const {
  return std::ranges::none_of(reference().roundable_inputs(), &TensorSpec::fixed) &&
         !reference().roundable_inputs().empty();
}

TensorSet Oracle::nudged_inputs(int run, Compute compute) const {
  TensorSet inputs = truth_.value().inputs;
  for (const TensorSpec* input : reference().roundable_inputs()) {
    if (!can_nudge(*input)) continue;
    const double roundoff = std::max(traits_of(compute).roundoff, rounding_of(input->type).ulp / 2);
    const Nudged nudged{combine_keys(stream_key(experiment_.settings.seed, "nudge " + input->name), run),
                        std::clamp(model::nudge_roundings * roundoff, model::least_nudge, model::max_nudge)};
    inputs[input->index] = executor().changed(inputs[input->index], nudged, input->type);
  }
  return inputs;
}

TensorSet Oracle::results_in(Compute compute, const TensorSet& inputs) const {
  const Phase phase(Phase::reference);
  TensorSet results = values_in(compute, reference(), inputs);
  for (const TensorSpec& output : op_.tensors) {
    if (OwnedTensor& values = results[output.index]) values = executor().converted(values, output.type);
  }
  return results;
}

bool Oracle::is_coarse_double(const TensorSpec& input) const {
  return input.type == DType::f64 && !experiment_.inputs.contains(input.name);
}

bool Oracle::has_coarse_doubles() const {
  return std::ranges::any_of(op_.inputs(experiment_.widest_pass()),
                             [this](const TensorSpec* input) { return is_coarse_double(*input); });
}

const Truth& Oracle::full_precision_truth() {
  TensorSet inputs = truth().inputs;
  return once(full_precision_truth_, [&] {
    for (const TensorSpec* input : op_.inputs(experiment_.widest_pass())) {
      if (!is_coarse_double(*input)) continue;
      const std::uint64_t key = stream_key(experiment_.settings.seed, "bits " + input->name);
      inputs[input->index] = executor().changed(inputs[input->index], WithAllBits{key, input->distribution.offset});
    }
    return evaluate(inputs, experiment_.widest_pass());
  });
}

const TensorSet& Oracle::expected() {
  return once(expected_, [&] {
    TensorSet values(op_.tensors.size());
    for (const auto& [name, source] : experiment_.expect) {
      const TensorSpec& output = *op_.find_tensor(name);
      values[output.index] = sample_.cut(output, source.load(name, widened(output.type), output.shape));
      round_if_exact(output, values[output.index], reference());
    }
    return values;
  });
}

const CheckResult& Oracle::finite_difference() {
  const Truth& known = truth();
  return once(finite_difference_, [&] { return check_finite_difference(*this, known); });
}

const std::vector<Probe>& Oracle::probes() {
  const Truth& known = truth();
  return once(probes_[arithmetic_], [&] { return make_probes(*this, known); });
}

}  // namespace assay
