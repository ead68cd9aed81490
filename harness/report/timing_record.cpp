#include "harness/report/timing_record.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "harness/measure/statistics.hpp"
#include "harness/support/text.hpp"

namespace assay {
namespace {

std::string rate_text(double rate) {
  if (!(rate > 0)) return "";
  return rate >= 100 ? fmt::format("{:.0f}", rate) : fmt::format("{:.3g}", rate);
}

}  // namespace

void TimingRecord::pool(const TimingRecord& more) {
  std::ranges::copy(more.process_medians_ns, std::back_inserter(process_medians_ns));
  const Median median = median_of(process_medians_ns);
  median_ns = median.value;
  interval_ns = {median.low, median.high};
  noise = median.noise();
  held = held && more.held;
  if (more.slow_samples_ns.size() <= slow_samples_ns.size()) return;
  slow_samples_ns = more.slow_samples_ns;
  slow_samples_among = more.slow_samples_among;
}

void TimingRecord::add_rates(const Environment& environment, bool has_ceilings) {
  if (unit.empty()) return;
  const double nanoseconds = std::max(median_ns, 1.0);
  gb_s = bytes / nanoseconds;
  gop_s = operations / nanoseconds;
  if (!has_ceilings) return;

  const auto share = [](double rate, std::optional<double> most) { return most > 0 ? rate / *most : 0; };
  const double memory_share = share(gb_s, environment.ceilings.copy_gb_s);
  double arithmetic_share = 0;
  for (const ArithmeticCeiling& each : arithmetic_ceilings) {
    if (name_of(each.unit) == unit) arithmetic_share = share(gop_s, environment.ceilings.*each.gop_s);
  }
  share_of_ceiling = std::max(memory_share, arithmetic_share);
  ceiling = memory_share >= arithmetic_share ? "copy_gb_s" : unit + "_gop_s";
  above_peak = mode == Mode::cold && share(gb_s, environment.device.peak_gb_s) > 1;
}

std::string TimingRecord::gb_s_text() const { return rate_text(gb_s); }
std::string TimingRecord::tflop_s_text() const { return rate_text(gop_s / 1000); }

std::optional<std::string> TimingRecord::stall_warning() const {
  if (slow_samples_ns.empty()) return std::nullopt;
  constexpr std::size_t max_named = 4;
  std::vector<std::string> times;
  for (std::size_t i = 0; i < std::min(slow_samples_ns.size(), max_named); ++i)
    times.push_back(duration_text(slow_samples_ns[i]));
  return fmt::format("{} of {} samples were slow ({}{}), which the median of {} hides", slow_samples_ns.size(),
                     slow_samples_among, join(times), slow_samples_ns.size() > max_named ? ", ..." : "",
                     duration_text(median_ns));
}

}  // namespace assay
