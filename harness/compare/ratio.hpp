#pragma once

// The ratio of two times, from the processes that measured each. docs/gating.md gives the reasons.

#include <cstddef>

#include "harness/report/report.hpp"

namespace assay {

/// The standard deviation between processes, as a share of the time, where there are too few to measure it.
inline constexpr double assumed_process_noise = 0.005;

struct Ratio {
  double value = 1;
  double low = 1;
  double high = 1;
  bool assumed_noise = false;
};

/// Any one case can raise a false alarm, so the lower ends of all `cases` hold together, 97.5 times in 100. A pass
/// needs every case to clear its upper end, so that takes no such correction, and holds 95 times in 100.
Ratio ratio_of(const TimingRecord& baseline, const TimingRecord& candidate, std::size_t cases);

/// The same for a loop of calls, which waits for the host where that takes longer than the GPU. The host's times vary
/// more than assumed, so this gives nothing unless there are enough processes to show by how much.
std::optional<Ratio> ratio_with_host_of(const TimingRecord& baseline, const TimingRecord& candidate, std::size_t cases);

/// The standard deviation of the logarithms.
double process_noise(const std::vector<double>& medians);

/// How far beyond the threshold a slowdown must be for this many processes a side to catch it 95 times in 100.
double detectable_margin(double noise, int processes, std::size_t cases);

/// The value that Student's t exceeds with probability `tail`.
double student_quantile(double tail, int freedom);

}  // namespace assay
