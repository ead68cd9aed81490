#include "harness/checks/derivatives.hpp"

#include <fmt/format.h>

#include "harness/catalog/reference_call.hpp"
#include "harness/checks/probe_tasks.hpp"
#include "harness/support/phase.hpp"

namespace assay {
namespace {

/// A bound is made for f32 arithmetic. This brings it down to double, with room to spare.
constexpr double bound_to_double = 0x1p-26;

std::vector<const TensorSpec*> with_partner(const Declaration& op, const std::vector<const TensorSpec*>& tensors) {
  std::vector<const TensorSpec*> kept;
  for (const TensorSpec* tensor : tensors) {
    if (tensor->partner >= 0 && op.tensors[tensor->partner].in(Pass::train)) kept.push_back(tensor);
  }
  return kept;
}

struct Disagreement {
  double change = 0;
  double predicted = 0;
  double allowed = 0;

  [[nodiscard]] bool is_allowed() const { return std::abs(change - predicted) <= allowed; }

  void merge(const Disagreement& part) {
    change += part.change;
    predicted += part.predicted;
    allowed += part.allowed;
  }
};

class CentralDifference {
 public:
  CentralDifference(const Oracle& oracle, const Truth& truth)
      : oracle_(oracle), truth_(truth), centre_(forward(views_of(truth.inputs))) {}

  [[nodiscard]] Disagreement along(const TensorSpec& input, std::uint64_t key, const HostTensor& moved) const {
    constexpr double step = 0x1p-20;
    const Numbers values(truth_.inputs[input.index]);
    const double* gradient = truth_.values[input.partner].data<double>();
    const Bound gradient_bound = strict_bound(oracle_.op().tensors[input.partner]);
    const auto shift = [&](std::int64_t i, double value) {
      const double sign = 1 - 2 * static_cast<double>(combine_keys(~key, i) % 2);  // A branch would miss half the time
      return sign * step * half_to_one(key, i) * step_scale(value, gradient[i], 1e300);
    };
    const auto forward_at = [&](double side) {
      parallel_for(moved.size(), [&, out = moved.data<double>()](std::int64_t i) {
        const double value = values[i];
        out[i] = value + side * shift(i, value);
      });
      std::vector<Tensor> inputs = views_of(truth_.inputs);
      inputs[input.index] = moved;
      return forward(inputs);
    };

    Disagreement total = output_side(forward_at(1), forward_at(-1));
    total.merge(parallel_fold<Disagreement>(moved.size(), [&](Disagreement& sum, std::int64_t i) {
      const double value = values[i];
      const double offset = shift(i, value);
      const double distance = (value + offset) - (value - offset);
      if (distance == 0 || std::isnan(distance)) return;
      sum.predicted += gradient[i] * distance;
      sum.allowed +=
          (1e-7 * std::abs(gradient[i]) + bound_to_double * gradient_bound.at(i, gradient[i])) * std::abs(distance);
    }));
    return total;
  }

 private:
  /// Whatever a variant or the config declares, the reference computes in double.
  [[nodiscard]] Bound strict_bound(const TensorSpec& output) const {
    return {output, truth_.magnitudes[output.index], oracle_.allowance(truth_, output, {})};
  }

  [[nodiscard]] TensorSet forward(const std::vector<Tensor>& inputs) const {
    Phase::progress();
    return evaluate_reference(oracle_.op(), Pass::forward, inputs, {.rows = oracle_.sample().row_count()}).values;
  }

  /// The second difference bounds what a kink inside the step can do, so no op has to say where its kinks are.
  [[nodiscard]] Disagreement output_side(const TensorSet& above, const TensorSet& below) const {
    Disagreement total;
    for (const TensorSpec* output : with_partner(oracle_.op(), oracle_.op().outputs(Pass::forward))) {
      const int y = output->index;
      const Bound bound = strict_bound(*output);
      total.merge(parallel_fold<Disagreement>(centre_[y].size(), [&](Disagreement& sum, std::int64_t i) {
        const double weight = truth_.inputs[output->partner].at(i);
        const double bend = above[y].at(i) - 2 * centre_[y].at(i) + below[y].at(i);
        if (!std::isfinite(bend * weight)) return;
        const double rounding = 0x1p-50 * std::abs(centre_[y].at(i)) + bound_to_double * bound.at(i, centre_[y].at(i));
        sum.change += weight * (above[y].at(i) - below[y].at(i));
        sum.allowed += std::abs(weight) * (std::abs(bend) + rounding);
      }));
    }
    return total;
  }

  const Oracle& oracle_;
  const Truth& truth_;
  TensorSet centre_;
};

/// Differences say nothing about an output that isn't finite, so its gradient must be left out of the prediction.
Truth without_infinite_outputs(const Oracle& oracle, const Truth& truth) {
  TensorSet inputs = truth.inputs;
  bool changed = false;
  for (const TensorSpec* output : with_partner(oracle.op(), oracle.op().outputs(Pass::forward))) {
    const double* values = truth.values[output->index].data<double>();
    const Tensor& upstream = truth.inputs[output->partner];
    if (parallel_find(upstream.size(), [&](std::int64_t i) { return !std::isfinite(values[i]); }).count == 0) continue;
    const Tensor& kept = inputs[output->partner] = HostTensor(upstream.dtype(), upstream.shape());
    parallel_for(kept.size(), [&](std::int64_t i) { kept.set(i, std::isfinite(values[i]) ? upstream.at(i) : 0); });
    changed = true;
  }
  if (!changed) return truth;
  Truth finite = oracle.evaluate(std::move(inputs), Pass::train);
  finite.allowances = truth.allowances;
  return finite;
}

/// Values of a narrow type may lie exactly on many kinks at once, whose second differences then cancel. A point some
/// steps away lies on none.
Truth off_the_kinks(const Oracle& oracle, const Truth& truth, const TensorSpec& input, std::uint64_t key) {
  constexpr double distance = 0x1p-11;
  const Numbers values(truth.inputs[input.index]);
  const double* gradient = truth.values[input.partner].data<double>();
  TensorSet inputs = truth.inputs;
  const Tensor& moved = inputs[input.index] = HostTensor(DType::f64, truth.inputs[input.index].shape());
  parallel_for(moved.size(), [&, out = moved.data<double>()](std::int64_t i) {
    const double value = values[i];
    out[i] = value + distance * half_to_one(key, i) * step_scale(value, gradient[i], 1e300);
  });
  Truth nearby = oracle.evaluate(std::move(inputs), Pass::train);
  nearby.allowances = truth.allowances;
  return nearby;
}

void place_probe(const Oracle& oracle, const Truth& truth, Probe& probe) {
  const Executor& executor = oracle.executor();
  const TensorSpec& input = *probe.input;
  const Tensor& values = truth.inputs[input.index];
  const Tensor& gradient = truth.values[input.partner];
  probe.above = executor.zeros(input.type, values.shape());
  probe.below = executor.zeros(input.type, values.shape());
  const PlaceProbe place{.above = probe.above,
                         .below = probe.below,
                         .values = values,
                         .gradient = gradient,
                         .bound = oracle.bound(truth, oracle.op().tensors[input.partner]),
                         .max_gradient = rounding_of(input.type).max / 2,
                         .key = stream_key(oracle.experiment().settings.seed, "probe " + input.name)};
  probe.noise = executor.fold(values.size(), place).value;
  probe.curvature = -weighted_change(gradient, probe.above, probe.below, executor);
}

void weigh_probe(const Oracle& oracle, const Truth& truth, Probe& probe) {
  const auto truth_at = [&](const OwnedTensor& value) {
    TensorSet inputs = truth.inputs;
    inputs[probe.input->index] = value;
    Truth nearby = oracle.evaluate(std::move(inputs), Pass::forward);
    nearby.allowances = truth.allowances;
    return nearby;
  };
  const Truth above = truth_at(probe.above);
  const Truth below = truth_at(probe.below);
  probe.weights.resize(truth.values.size());
  for (const TensorSpec* output : with_partner(oracle.op(), oracle.op().outputs(Pass::forward))) {
    const int y = output->index;
    const Tensor& weights = probe.weights[y] = oracle.executor().converted(truth.inputs[output->partner], DType::f64);
    const WeighProbe weigh{.weights = weights,
                           .above = above.values[y],
                           .below = below.values[y],
                           .above_bound = oracle.bound(above, *output),
                           .below_bound = oracle.bound(below, *output),
                           .max_output = rounding_of(output->type).max / 2};
    probe.noise += oracle.executor().fold(weights.size(), weigh).value;
    probe.curvature += weighted_change(weights, above.values[y], below.values[y], oracle.executor());
  }
}

}  // namespace

double weighted_change(const Tensor& weights, const Tensor& above, const Tensor& below, const Executor& executor) {
  return executor.fold(weights.size(), WeightedChange{weights, above, below}).value;
}

CheckResult check_finite_difference(const Oracle& oracle, const Truth& truth) {
  // One direction through millions of elements shows a wrong formula as surely as three, which take seconds there.
  const int directions = oracle.op().max_elements() > (1 << 20) ? 1 : 3;
  CheckResult result{"finite_difference"};
  std::ignore = oracle.allowance(truth, *oracle.op().outputs(Pass::forward).front(), {});  // Before the truth is copied
  const Truth finite = without_infinite_outputs(oracle, truth);
  const CentralDifference difference(oracle, finite);
  for (const TensorSpec* input : with_partner(oracle.op(), oracle.op().inputs(Pass::forward))) {
    const HostTensor moved(DType::f64, truth.inputs[input->index].shape());
    for (int direction = 0; direction < directions; ++direction) {
      const std::uint64_t key =
          stream_key(oracle.experiment().settings.seed, fmt::format("{} {}", input->name, direction));
      const Disagreement found = difference.along(*input, key, moved);
      if (found.is_allowed()) continue;
      const Truth nearby = off_the_kinks(oracle, finite, *input, key + 1);
      if (CentralDifference(oracle, nearby).along(*input, key, moved).is_allowed()) continue;
      result.fail(
          fmt::format("the reference's own d_{} is wrong: along a random direction its forward pass changes by "
                      "{:.9g}, but its gradient predicts {:.9g} (bound {:.3g})",
                      input->name, found.change, found.predicted, found.allowed));
    }
  }
  return result;
}

std::vector<Probe> make_probes(const Oracle& oracle, const Truth& truth) {
  std::vector<Probe> probes;
  for (const TensorSpec* input : with_partner(oracle.op(), oracle.op().inputs(Pass::forward))) {
    if (input->fixed) continue;
    Probe& probe = probes.emplace_back();
    probe.input = input;
    place_probe(oracle, truth, probe);
    weigh_probe(oracle, truth, probe);
  }
  return probes;
}

}  // namespace assay
