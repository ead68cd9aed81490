#include "harness/report/case_record.hpp"

#include <algorithm>
#include <cmath>

#include "harness/measure/statistics.hpp"

namespace assay {
namespace {

void pool(TimingRecord& timing, const TimingRecord& more) {
  std::ranges::copy(more.process_medians_ns, std::back_inserter(timing.process_medians_ns));
  const Median median = median_of(timing.process_medians_ns);
  timing.median_ns = median.value;
  timing.interval_ns = {median.low, median.high};
  timing.noise = median.noise();
  timing.held = timing.held && more.held;
}

}  // namespace

Exit CaseRecord::exit() const {
  if (!failed()) return Exit::ok;
  if (blame == Blame::machine) return Exit::machine;
  return blame == Blame::input ? Exit::bad_input : Exit::wrong;
}

const CheckResult* CaseRecord::find_check(std::string_view wanted) const {
  const auto found = std::ranges::find(checks, wanted, &CheckResult::name);
  return found == checks.end() ? nullptr : &*found;
}

std::optional<double> CaseRecord::share_of_bound() const {
  std::optional<double> largest;
  for (const CheckResult& check : checks) {
    if (!check.share_of_bound) continue;
    largest = std::max(largest.value_or(0), std::isnan(*check.share_of_bound) ? INFINITY : *check.share_of_bound);
  }
  return largest;
}

std::optional<std::string> CaseRecord::changed_tensor(const Hashes& others) const {
  for (const auto& [tensor, hash] : others) {
    const auto own = hashes.find(tensor);
    if (own != hashes.end() && own->second != hash) return tensor;
  }
  return std::nullopt;
}

void CaseRecord::end(CaseStatus ending, std::string why) {
  status = ending;
  reason = std::move(why);
  timing.reset();
}

void CaseRecord::end_like(const CaseRecord& other) {
  end(other.status, other.reason);
  blame = other.blame;
  interrupted = other.interrupted;
}

void CaseRecord::add_check(CheckResult check) {
  if (check.failed() && status != CaseStatus::fail) end(CaseStatus::fail, check.name + ": " + check.detail);
  checks.push_back(std::move(check));
}

void CaseRecord::add_repeat(const CaseRecord& other) {
  if (failed() || other.skipped()) return;
  if (skipped()) {
    CaseRecord ran = other;  // What places it in this report stays
    ran.experiment = experiment;
    ran.position = position;
    *this = std::move(ran);
  } else if (other.failed()) {
    end_like(other);
    if (other.status == CaseStatus::fail) checks = other.checks;
  } else if (timing && other.timing) {
    pool(*timing, *other.timing);
  } else if (other.timing) {
    timing = other.timing;
  }
}

void CaseRecord::add_rates(const Environment& environment) {
  if (!timing || timing->unit.empty()) return;
  const double nanoseconds = std::max(timing->median_ns, 1.0);
  timing->gb_s = timing->bytes / nanoseconds;
  timing->gop_s = timing->operations / nanoseconds;

  // A cpu variant in a run on a GPU has no ceilings of its own.
  if ((device == "cpu") != environment.device.is_cpu()) return;
  const Ceilings& ceilings = environment.ceilings;
  const auto share = [](double rate, std::optional<double> ceiling) { return ceiling > 0 ? rate / *ceiling : 0; };
  const bool binary = timing->unit == "binary";
  const double memory_share = share(timing->gb_s, ceilings.copy_gb_s);
  const double arithmetic_share = share(timing->gop_s, binary ? ceilings.binary_gop_s : ceilings.f32_gop_s);
  timing->share_of_ceiling = std::max(memory_share, arithmetic_share);
  timing->ceiling = memory_share >= arithmetic_share ? "copy_gb_s" : timing->unit + "_gop_s";
  timing->above_peak = timing->mode == Mode::cold && share(timing->gb_s, environment.device.peak_gb_s) > 1;
}

}  // namespace assay
