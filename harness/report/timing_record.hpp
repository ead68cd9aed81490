#pragma once

#include "harness/measure/mode.hpp"
#include "harness/report/environment.hpp"
#include "harness/report/kernel_time.hpp"

namespace assay {

struct TimingRecord {
  Mode mode = Mode::cold;
  double median_ns = 0;
  std::vector<double> process_medians_ns;
  std::vector<double> process_mean_ratios;    ///< Each process's mean over its median, which shows its stalls
  std::vector<double> process_host_means_ns;  ///< Where every process has a time on the host
  std::vector<double> interval_ns;            ///< Its two ends
  double noise = 0;
  bool held = true;
  std::vector<double> slow_samples_ns;  ///< Where they weigh on the mean, in the process that had the most
  std::int64_t slow_samples_among = 0;

  // Of the first process.
  std::vector<double> samples_ns;
  bool converged = false;
  std::int64_t calls_per_sample = 1, warm_up_samples = 0, discarded_samples = 0;
  std::optional<double> prepare_ns;
  std::optional<double> host_ns;   ///< How long a call takes to return, where it only queues its work
  std::optional<double> burst_ns;  ///< Before the load of the mode `sustained`
  std::vector<KernelTime> kernels;
  std::string untraced;  ///< Why `kernels` is empty, where they were asked for
  std::optional<std::int64_t> sm_clock_mhz, memory_clock_mhz;
  std::optional<std::vector<std::string>> throttled_by;

  // The least work that the op declares, and what follows from it.
  double bytes = 0, operations = 0;
  std::string unit;
  double gb_s = 0, gop_s = 0;
  std::optional<double> share_of_ceiling;
  std::string ceiling;
  bool above_peak = false;
  Leftovers leftovers;

  /// Adds another process's times.
  void pool(const TimingRecord& more);

  /// How many times the median the mean is, going by `slow_samples_ns` alone.
  [[nodiscard]] double stall_factor() const;

  /// Sets the rates, and their share of the ceilings.
  void add_rates(const Environment& environment, bool has_ceilings);

  /// Without their units. Empty where the op declares no such work.
  [[nodiscard]] std::string gb_s_text() const;
  [[nodiscard]] std::string tflop_s_text() const;

  /// Names the slow samples that the median hides, if there are any.
  [[nodiscard]] std::optional<std::string> stall_warning() const;

  /// Why the time may not be what it seems, or what a real program would get.
  [[nodiscard]] std::vector<std::string> warnings() const;
};

}  // namespace assay
