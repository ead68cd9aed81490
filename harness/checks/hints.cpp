// Whether a failure comes from an arithmetic that the variant uses but hasn't declared. A looser bound fits any small
// mistake too, so the error must also behave as that arithmetic's rounding does.

#include <fmt/format.h>

#include "harness/bounds/repetition.hpp"
#include "harness/bounds/wrong_region.hpp"
#include "harness/checks/checks.hpp"
#include "harness/checks/compare.hpp"
#include "harness/checks/nudged_run.hpp"

namespace assay {
namespace {

/// The declarations that allow more than `declared` does and could apply to this reference, the strictest first.
std::vector<Arithmetic> looser_than(Arithmetic declared, const Steps* steps, Pass pass) {
  const bool has_products = steps == nullptr || steps->has_products;
  const bool has_sums = steps == nullptr || steps->terms > 1 || pass == Pass::train;
  std::vector<Arithmetic> looser;
  for (const Compute compute : {Compute::f32, Compute::tf32, Compute::f16, Compute::bf16}) {
    if (declared.compute < compute && (compute != Compute::tf32 || has_products))
      looser.push_back({compute, declared.accumulate});
  }
  if (declared.compute == Compute::fp8 && !declared.accumulate && has_products)
    looser.push_back({Compute::fp8, Compute::fp8});
  const auto takes = [&](Compute sums) {
    return declared.compute == sums || (declared.compute >= Compute::f16 && has_products);
  };
  for (const Compute sums : {Compute::f16, Compute::bf16}) {
    if (takes(sums) && declared.accumulate < sums && has_sums) looser.push_back({declared.compute, sums});
  }
  if (declared.compute < Compute::fp8 && has_products) looser.push_back({Compute::fp8, declared.accumulate});
  return looser;
}

/// Judges by another arithmetic for as long as it lives.
class JudgingBy {
 public:
  JudgingBy(Oracle& oracle, Arithmetic arithmetic) : oracle_(oracle), declared_(oracle.arithmetic()) {
    oracle.judge_by(arithmetic);
  }
  JudgingBy(const JudgingBy&) = delete;
  JudgingBy& operator=(const JudgingBy&) = delete;
  ~JudgingBy() { oracle_.judge_by(declared_); }

 private:
  Oracle& oracle_;
  Arithmetic declared_;
};

class HintSearch {
 public:
  HintSearch(Oracle& oracle, const GuardedCaller& caller, const FirstRun& first)
      : oracle_(oracle), caller_(caller), first_(first), declared_(oracle.arithmetic()) {
    for (const TensorSpec* output : caller.written()) {
      if (is_right(*output)) continue;
      output_ = output;
      break;
    }
    if (output_ == nullptr || !has_own_bound(*output_)) return;
    // A mistake in a few elements would drown among the others. A failure by bias has no such elements.
    const Truth& truth = oracle.truth();
    const Tensor& got = first.results[output_->index];
    const Places wrong =
        wrong_places(mark_wrong(oracle, truth, *output_, got, truth.values[output_->index]), model::max_points);
    points_ = points_under(declared_, wrong.empty() ? places_among(got.size()) : wrong);
  }

  [[nodiscard]] std::string hint() const {
    if (points_.empty() && !are_flips()) return "";
    for (const Arithmetic& arithmetic : looser_than(declared_, oracle_.reference().steps, caller_.pass())) {
      if (explains(arithmetic)) return advice(arithmetic);
    }
    return are_flips() ? "" : "No narrower arithmetic explains this";
  }

 private:
  /// An integer is right only where jitter flips it too, which is a test of its behaviour already.
  [[nodiscard]] bool are_flips() const { return output_ != nullptr && !is_float(output_->type); }

  [[nodiscard]] bool has_own_bound(const TensorSpec& output) const {
    return is_float(output.type) && !oracle_.reference().is_exact(output) &&
           !oracle_.experiment().settings.tolerance.of(output.name);
  }

  [[nodiscard]] bool is_right(const TensorSpec& output) const {
    const Tensor& got = first_.results[output.index];
    return is_within_bound(oracle_, oracle_.truth(), output, got) &&
           !(has_own_bound(output) && bias_of(oracle_, output, got).fault);
  }

  [[nodiscard]] std::vector<Point> points_under(Arithmetic arithmetic, const Places& places) const {
    const Truth& truth = oracle_.truth();
    return points_at(places, first_.results[output_->index], truth.values[output_->index],
                     oracle_.bound(truth, *output_, arithmetic), oracle_.executor());
  }

  [[nodiscard]] bool explains(Arithmetic arithmetic) const {
    const JudgingBy judging(oracle_, arithmetic);
    if (!std::ranges::all_of(caller_.written(), [this](const TensorSpec* output) { return is_right(*output); }))
      return false;
    if (blind_spot(oracle_, caller_.pass())) return false;
    if (are_flips()) return true;
    const bool holds = behaves_as(arithmetic) &&
                       (oracle_.experiment().from_edge_sweep || !check_repeats(oracle_, caller_, first_).failed());
    caller_.inputs().load();
    return holds;
  }

  /// The first run is left out, since the points were chosen for its errors.
  [[nodiscard]] bool behaves_as(Arithmetic arithmetic) const {
    const Compute compute = arithmetic.compute.value_or(Compute::f32);
    ErrorRuns own(points_, INFINITY);
    ErrorRuns simulated(points_, INFINITY);
    const int i = output_->index;
    for (int run = 1; run <= model::stages[1].runs; ++run) {
      const NudgedRun nudged(oracle_, run, compute);
      own.add_run(results_on(nudged.inputs, oracle_, caller_)[i], nudged.truth[i], oracle_.executor());
      simulated.add_run(nudged.results_in(compute, oracle_)[i], nudged.truth[i], oracle_.executor());
    }
    const Slice all = slices_of(points_, {}).front();
    const Repetition found = own.repetition_in(all);
    const Repetition control = simulated.repetition_in(all);
    const double deviation = std::pow(looseness(arithmetic, &Point::before_storing) / model::margin, 2);
    // The library functions of f32 repeat their errors.
    const double natural = std::max(control.at_least(), is_narrow(compute) ? 0 : deviation);
    const double excused =
        std::max(model::least_repeating_share * found.total, std::pow(model::over_control, 2) * natural);
    if (found.repeating > excused) return false;

    const double mismatch = std::pow(model::noise_mismatch, 2);
    if (arithmetic.accumulate != declared_.accumulate) return found.noise() * mismatch >= deviation;
    if (!is_narrow(compute)) return true;
    return found.noise() * mismatch >= control.noise() &&
           (oracle_.reference().steps == nullptr || found.total <= mismatch * control.total);
  }

  /// The median of that part of the looser bound, in units of the declared one.
  [[nodiscard]] double looseness(Arithmetic arithmetic, double Point::*part) const {
    const std::vector<Point> looser = points_under(arithmetic, places_of(points_));
    if (looser.size() != points_.size()) return INFINITY;
    std::vector<double> ratios(points_.size());
    std::ranges::transform(looser, points_, ratios.begin(),
                           [&](const Point& after, const Point& before) { return after.*part / before.bound; });
    const auto middle = ratios.begin() + std::ssize(ratios) / 2;
    std::ranges::nth_element(ratios, middle);
    return *middle;
  }

  [[nodiscard]] std::string advice(Arithmetic explaining) const {
    const bool sums = explaining.accumulate != declared_.accumulate;
    const char* key = sums ? "accumulate" : "compute";
    const std::string_view type = name_of((sums ? explaining.accumulate : explaining.compute).value());
    const std::array<std::string, 3> spellings{
        fmt::format(R"("{0}": "{1}" in the experiment, or .{0}("{1}") on the variant)", key, type),
        fmt::format(R"({}="{}")", key, type), fmt::format("--{} {}", key, type)};
    const double factor = are_flips() ? 0 : looseness(explaining, &Point::bound);
    const std::string cost = are_flips()
                                 ? "It lets more results flip"
                                 : fmt::format("That bound is {:.{}f} times as loose", factor, factor < 10 ? 1 : 0);
    return fmt::format(
        "This is within what {} {} allows, and behaves as its rounding would. {}. If the kernel uses that, say {}",
        type, sums ? "accumulation" : "arithmetic", cost,
        spellings.at(static_cast<std::size_t>(caller_.variant().declaring)));
  }

  Oracle& oracle_;
  const GuardedCaller& caller_;
  const FirstRun& first_;
  Arithmetic declared_;
  const TensorSpec* output_ = nullptr;
  std::vector<Point> points_;
};

}  // namespace

std::string hint_for(const CheckResult& failed, Oracle& oracle, const GuardedCaller& caller, const FirstRun& first) {
  // An error of that size is no rounding, and isn't worth more runs of the reference.
  if (!std::isfinite(failed.max_abs_error.value_or(0))) return "";
  return HintSearch(oracle, caller, first).hint();
}

}  // namespace assay
