#include "harness/report/timing_record.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/core/demangle.hpp>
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

std::string kernel_name(const std::string& mangled) {
  // The demangler would take a plain name such as "f" for a type.
  return mangled.starts_with("_Z") ? boost::core::demangle(mangled.c_str()) : mangled;
}

std::string KernelTime::text() const {
  std::vector<std::string> facts{(launches == 1 ? "" : fmt::format("{:g} x ", launches)) + duration_text(median_ns)};
  if (registers) facts.push_back(fmt::format("{} registers", *registers));
  if (shared_bytes > 0) facts.push_back(bytes_text(static_cast<double>(*shared_bytes)) + " shared");
  if (local_bytes > 0) facts.push_back(bytes_text(static_cast<double>(*local_bytes)) + " of spills and stack");
  return fmt::format("{}: {:.80}", join(facts), name);
}

void TimingRecord::pool(const TimingRecord& more) {
  std::ranges::copy(more.process_medians_ns, std::back_inserter(process_medians_ns));
  for (const auto list : {&TimingRecord::process_mean_ratios, &TimingRecord::process_host_means_ns}) {
    std::ranges::copy(more.*list, std::back_inserter(this->*list));
    if ((this->*list).size() != process_medians_ns.size()) (this->*list).clear();
  }
  const Median median = median_of(process_medians_ns);
  median_ns = median.value;
  interval_ns = {median.low, median.high};
  noise = median.noise();
  held = held && more.held;
  if (more.slow_samples_ns.size() <= slow_samples_ns.size()) return;
  slow_samples_ns = more.slow_samples_ns;
  slow_samples_among = more.slow_samples_among;
}

double TimingRecord::stall_factor() const {
  double delay = 0;
  for (const double sample : slow_samples_ns) delay += std::max(sample / std::max(median_ns, 1.0) - 1, 0.0);
  return 1 + delay / static_cast<double>(std::max<std::int64_t>(slow_samples_among, 1));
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
  above_peak = is_cold(mode) && share(gb_s, environment.device.peak_gb_s) > 1;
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

std::vector<std::string> TimingRecord::warnings() const {
  constexpr double plain_launch_ns = 10'000;  // Below this the host's time is CUDA's, and no kernel can avoid it
  constexpr double least_slowdown = 0.03;
  constexpr double heavy_load = 0.6;
  std::vector<std::string> all;
  if (above_peak) all.emplace_back("faster than the memory's peak rate; the op declares too many bytes, or skips work");
  if (const auto stalls = stall_warning()) all.push_back(*stalls);
  if (!held && mode != Mode::sustained)
    all.emplace_back("the stream couldn't be held, so the time includes launch latency");
  if (throttled_by && !throttled_by->empty()) all.push_back("the GPU was throttled by " + join(*throttled_by));
  if (host_ns > std::max(burst_ns.value_or(median_ns), plain_launch_ns)) {
    all.push_back(fmt::format("a call takes {} on the host, longer than on the GPU, which will wait for it",
                              duration_text(*host_ns)));
  }
  if (burst_ns > 0 && median_ns > *burst_ns * (1 + least_slowdown)) {
    all.push_back(fmt::format("{} slower under sustained load than in a burst, where it takes {}",
                              percent_text(median_ns / *burst_ns - 1), duration_text(*burst_ns)));
  }
  const bool loads_tensor_cores = ceiling == unit + "_gop_s" && unit != "f32" && share_of_ceiling > heavy_load;
  if (loads_tensor_cores && mode != Mode::sustained)
    all.emplace_back("a GPU may not keep its clock under such a load; the mode \"sustained\" measures that");
  if (!untraced.empty()) all.push_back("its kernels can't be traced: " + untraced);
  return all;
}

}  // namespace assay
