// The check of what repeats. bounds/repetition.hpp has the idea, and this file says how much of it rounding explains.

#include <fmt/format.h>

#include <deque>

#include "harness/bounds/error_kind.hpp"
#include "harness/bounds/repetition.hpp"
#include "harness/bounds/wrong_region.hpp"
#include "harness/checks/checks.hpp"
#include "harness/checks/nudged_run.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

/// The roundoff that the tensors' own types make natural, whatever is declared. FP8 holds only operands.
double natural_roundoff(const Oracle& oracle, const TensorSpec& output, Compute compute) {
  double roundoff = std::min(traits_of(compute).roundoff, model::f32_roundoff);
  for (const TensorSpec* input : oracle.reference().roundable_inputs())
    roundoff = std::max(
        roundoff, std::min(rounding_of(input->type).ulp / 2, traits_of(std::min(compute, Compute::bf16)).roundoff));
  return std::max(roundoff, rounding_of(output.type).ulp / 2);
}

/// One output's errors. All sizes are root mean squares in units of each point's bound.
class OutputTest {
 public:
  OutputTest(Oracle& oracle, const TensorSpec& output, const Tensor& got)
      : oracle_(oracle),
        output_(output),
        compute_(oracle.arithmetic().compute.value_or(Compute::f32)),
        allowance_(oracle.allowance(oracle.truth(), output)),
        natural_roundoff_(natural_roundoff(oracle, output, compute_)),
        nudges_forward_pass_(
            std::ranges::any_of(oracle.reference().roundable_inputs(),
                                [](const TensorSpec* input) { return !input->fixed && !input->is_backward(); })),
        points_(points_at(places_among(got.size(), model::max_repeating_points), got,
                          oracle.truth().values[output.index], oracle.bound(oracle.truth(), output),
                          oracle.executor())),
        by_bound_(resolution_of(got, oracle.truth().values[output.index], oracle.bound(oracle.truth(), output),
                                oracle.executor())),
        errors_(points_),
        control_(points_) {
    errors_.add_first_run();
    slices_ = slices_of(points_, got.shape());
    if (oracle.experiment().settings.tolerance.of(output.name)) return;
    // An error that is small as a whole has no large part that repeats, so most right kernels need no further run.
    for (const Slice& slice : slices_) {
      if (std::sqrt(errors_.repetition_in(slice).total) > explained(slice, 0)) open_.push_back(&slice);
    }
  }

  [[nodiscard]] const TensorSpec& output() const { return output_; }
  [[nodiscard]] bool is_open() const { return !open_.empty(); }
  [[nodiscard]] bool is_suspect() const { return !suspects_.empty(); }
  ErrorRuns& errors() { return errors_; }
  ErrorRuns& control() { return control_; }

  /// Closes the slices that these runs have cleared, and all of them once any is suspect.
  void decide(const model::Stage& stage) {
    std::erase_if(open_, [&](const Slice* slice) {
      const Repetition found = errors_.repetition_in(*slice);
      const double least = least_failing(*slice, found);
      // The size is the root of the energy, and so is known twice as well.
      if (found.at_least() > least && 2 * found.repeating > stage.student_t * found.standard_error)
        suspects_.push_back(slice);
      return found.at_most() <= least;
    });
    if (is_suspect()) open_.clear();
  }

  /// Clears those in which the reference, computed in the same arithmetic, repeats about as much.
  void weigh_control() {
    std::erase_if(suspects_, [&](const Slice* slice) {
      return errors_.repetition_in(*slice).repeating <= std::pow(excused_by_control(*slice), 2);
    });
  }

  [[nodiscard]] OutputError summary() const {
    const Slice& whole = slices_.front();
    const double truth = root_mean_share(points_, whole, &Point::truth);
    if (truth < model::cancelled_share) return {};
    if (oracle_.experiment().settings.tolerance.of(output_.name)) return {.resolution = by_bound_};
    const Repetition found = errors_.repetition_in(whole);
    const double to_be_seen = model::stages[2].student_t *
                              std::sqrt(found.noise() / model::stages[2].runs / static_cast<double>(points_.size()));
    const double share = model::least_repeating_share;
    const double least = std::max({explained(whole, found.noise()), std::sqrt(found.noise() * share / (1 - share)),
                                   to_be_seen, excused_by_control(whole)});
    // A mistake could first cancel what the kernel is off by now.
    const double by_repeats = (least + std::abs(along_truth(whole))) / truth;
    return {.resolution = std::min(by_bound_, by_repeats),
            .repeating =
                errors_.runs() > 1 ? std::optional(std::sqrt(std::max(found.repeating, 0.0)) / truth) : std::nullopt};
  }

  void report(CheckResult& result) const {
    Diagnosis diagnosis{.output = output_.name, .shape = output_.shape, .where = "throughout"};
    const Slice region = locate_suspects(diagnosis);
    classify(mean_values_in(region),
             {oracle_.op(), output_, oracle_.truth().values[output_.index], oracle_.truth().inputs, oracle_.executor()},
             diagnosis);
    if (diagnosis.kind == Diagnosis::Kind::noise) describe_without_noise(region, diagnosis);
    const Slice& suspect = *suspects_.front();
    const Repetition found = errors_.repetition_in(suspect);
    const double truth = root_mean_share(points_, suspect, &Point::truth);
    result.fail(
        fmt::format("{} is within its bound, but an error of {} of its size came back in {} runs on nudged inputs, "
                    "where rounding would "
                    "change. {} arithmetic explains {} at most. {}",
                    output_.name, ratio_text(std::sqrt(found.repeating) / truth), errors_.runs(), name_of(compute_),
                    ratio_text(explained(suspect, found.noise()) / truth), diagnosis.text()));
    result.diagnosis = std::make_shared<Diagnosis>(std::move(diagnosis));
  }

 private:
  /// What may repeat in a right kernel with that much noise.
  [[nodiscard]] double explained(const Slice& slice, double noise) const {
    const double scale = root_mean_share(points_, slice, &Point::scale);
    const double deviation = root_mean_share(points_, slice, &Point::before_storing) / model::margin;
    // In f32 much of the error is that of library functions, which repeats. Where steps aren't seen there is no control
    // to show what a rounded constant or table does, and the deviation stands in for that.
    const bool is_traced = oracle_.reference().steps != nullptr;
    const bool may_all_repeat = !is_narrow(compute_) || (!is_traced && !oracle_.nudges_all_floats());
    // A model that takes only token ids rounds alike in every run, and the control is then one draw of that.
    const double deviations = may_all_repeat ? model::over_control : is_traced && nudges_forward_pass_ ? 0 : 1;
    const double roundings = model::repeating_roundings * traits_of(compute_).max_slope / 2;
    double declared = std::max(roundings * traits_of(compute_).roundoff * scale, deviations * deviation);
    // A narrow accumulator rounds each term at the sum's size, which is far coarser than a nudge.
    declared = std::max(declared, model::over_control * allowance_.stagnation / model::margin * scale);
    const bool is_only_declared = traits_of(compute_).roundoff > natural_roundoff_ || allowance_.stagnation > 0;
    if (is_only_declared && !may_all_repeat) declared = std::min(declared, model::max_over_noise * std::sqrt(noise));
    const double natural = std::max(model::least_repeating, model::repeating_roundings * natural_roundoff_) * scale;
    const double underflow =
        root_mean_share(points_, slice, [this](const Point&) { return rounding_of(output_.type).underflow; });
    const double all = std::max(natural, declared) + allowance_.truncation * scale + underflow;
    return slice.axis < 0 ? all : model::slice_leniency * all;
  }

  /// The part of the mean error that is a multiple of the truth.
  [[nodiscard]] double along_truth(const Slice& slice) const {
    double products = 0;
    for (const int i : slice.points)
      products += errors_.mean_error(i) * points_[i].truth / std::pow(points_[i].bound, 2);
    const double truth = root_mean_share(points_, slice, &Point::truth);
    return truth > 0 ? products / static_cast<double>(slice.points.size()) / truth : 0;
  }

  /// A narrow accumulator stops growing where its terms have one sign, which makes the whole result too small.
  [[nodiscard]] double stagnation_in(const Slice& slice, double noise) const {
    if (allowance_.stagnation == 0) return 0;
    const double allowed = allowance_.stagnation * root_mean_share(points_, slice, &Point::truth);
    return std::clamp(-along_truth(slice), 0.0, std::min(allowed, model::max_over_noise * std::sqrt(noise)));
  }

  /// What repeats is no noise, though noise may hide its pattern from single elements.
  void describe_without_noise(const Slice& region, Diagnosis& diagnosis) const {
    const double along = along_truth(region);
    if (along * along > model::one_sided_share * errors_.repetition_in(region).repeating)
      return describe_as_factor(1 + along / root_mean_share(points_, region, &Point::truth), diagnosis);
    diagnosis.kind = Diagnosis::Kind::irregular;
    diagnosis.how = "an error without a simple pattern, as from a mistake in an inner step";
  }

  /// As an energy.
  [[nodiscard]] double least_failing(const Slice& slice, const Repetition& found) const {
    return std::max(std::pow(explained(slice, found.noise()), 2), model::least_repeating_share * found.total) +
           std::pow(stagnation_in(slice, found.noise()), 2);
  }

  [[nodiscard]] double excused_by_control(const Slice& slice) const {
    return control_.runs() > 0 ? model::over_control * std::sqrt(control_.repetition_in(slice).at_least()) : 0;
  }

  /// What repeats in each slice, as a share of its truth.
  [[nodiscard]] std::vector<std::pair<const Slice*, double>> relative_energies_along(int axis) const {
    std::vector<std::pair<const Slice*, double>> energies;
    for (const Slice& slice : slices_) {
      if (slice.axis != axis) continue;
      const double truth = root_mean_share(points_, slice, &Point::truth);
      if (truth > model::cancelled_share)
        energies.emplace_back(&slice, errors_.repetition_in(slice).repeating / (truth * truth));
    }
    return energies;
  }

  /// Along the axis whose slices differ most, those that hold nearly all of the error.
  Slice locate_suspects(Diagnosis& diagnosis) const {
    Slice region = slices_.front();
    const bool is_sampled = oracle_.sample().cuts(output_);
    for (int axis = 0; axis < std::ssize(output_.shape); ++axis) {
      if (is_sampled && axis == output_.row_axis) continue;
      const auto energies = relative_energies_along(axis);
      double most = 0;
      for (const auto& entry : energies) most = std::max(most, entry.second);
      AxisEvidence evidence{axis_name(oracle_.op(), output_, axis), output_.shape[axis]};
      Slice part;
      for (const auto& [slice, energy] : energies) {
        const bool is_wrong = energy > most / 16;
        for (std::int64_t index = slice->start; index < slice->stop; ++index) evidence.indices.push_back(index);
        evidence.is_wrong.resize(evidence.indices.size(), is_wrong);
        if (is_wrong) part.points.insert(part.points.end(), slice->points.begin(), slice->points.end());
      }
      const AxisPattern pattern = pattern_along(evidence);
      if (pattern.words.empty() || part.points.size() >= region.points.size()) continue;
      region = std::move(part);
      diagnosis.where = pattern.words;
      diagnosis.spans.clear();
      if (pattern.span) diagnosis.spans.emplace_back(*pattern.span).axis = axis;
    }
    return region;
  }

  /// The truth plus the mean error, where that stands out most from the noise.
  [[nodiscard]] WrongValues mean_values_in(Slice region) const {
    const auto standing = [this](int i) { return -std::abs(errors_.mean_error(i)) / points_[i].bound; };
    std::ranges::sort(region.points, {}, standing);
    region.points.resize(std::min<std::size_t>(region.points.size(),
                                               std::max<std::size_t>(region.points.size() / 4, model::least_pool)));
    std::ranges::sort(region.points);
    WrongValues values;
    for (const int i : region.points) {
      values.places.push_back(points_[i].index);
      values.got.push_back(points_[i].truth + errors_.mean_error(i));
      values.want.push_back(points_[i].truth);
      values.leeway.push_back(0);
    }
    return values;
  }

  Oracle& oracle_;
  const TensorSpec& output_;
  Compute compute_;
  const Allowance& allowance_;
  double natural_roundoff_;
  bool nudges_forward_pass_;
  std::vector<Point> points_;
  double by_bound_;
  ErrorRuns errors_, control_;
  std::vector<Slice> slices_;
  std::vector<const Slice*> open_, suspects_;
};

using Tests = std::deque<OutputTest>;

void run_until_decided(Oracle& oracle, const GuardedCaller& caller, Tests& tests) {
  int run = 1;
  for (const model::Stage& stage : model::stages) {
    if (std::ranges::none_of(tests, &OutputTest::is_open)) return;
    for (; run < stage.runs; ++run) {
      if (run == 1) caller.inputs().load();
      const NudgedRun nudged(oracle, run, oracle.arithmetic().compute.value_or(Compute::f32));
      const TensorSet results = results_on(nudged.inputs, oracle, caller);
      for (OutputTest& test : tests) {
        const int i = test.output().index;
        if (test.is_open()) test.errors().add_run(results[i], nudged.truth[i], oracle.executor());
      }
    }
    for (OutputTest& test : tests) test.decide(stage);
  }
}

void run_control(Oracle& oracle, Tests& tests) {
  int runs = 0;
  for (OutputTest& test : tests) runs = std::max(runs, test.is_suspect() ? test.errors().runs() : 0);
  const Compute compute = oracle.arithmetic().compute.value_or(Compute::f32);
  for (int run = 1; run <= runs; ++run) {
    const NudgedRun nudged(oracle, run, compute);
    const TensorSet results = oracle.results_in(compute, nudged.inputs);
    for (OutputTest& test : tests) {
      const int i = test.output().index;
      if (test.is_suspect()) test.control().add_run(results[i], nudged.truth[i], oracle.executor());
    }
  }
  for (OutputTest& test : tests) test.weigh_control();
}

}  // namespace

CheckResult check_repeats(Oracle& oracle, const GuardedCaller& caller, const FirstRun& first) {
  CheckResult result{"repeats"};
  Tests tests;
  for (const TensorSpec* output : caller.written()) {
    if (is_float(output->type) && !oracle.reference().is_exact(*output))
      tests.emplace_back(oracle, *output, first.results[output->index]);
  }
  run_until_decided(oracle, caller, tests);
  run_control(oracle, tests);
  for (const OutputTest& test : tests) {
    if (const OutputError summary = test.summary(); summary.resolution) result.outputs[test.output().name] = summary;
    if (test.is_suspect() && !result.failed()) test.report(result);
  }
  return result;
}

}  // namespace assay
