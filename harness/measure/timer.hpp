#pragma once

#include "harness/config/experiment.hpp"
#include "harness/device/device.hpp"
#include "harness/measure/statistics.hpp"

namespace assay {

struct Subject {
  Action work;
  Action reset;  ///< Undoes `work` outside the timed window. Empty if calls can follow each other
  /// Where `work` has overhead that isn't the variant's: the host time that the variant has taken so far.
  std::function<double()> own_host_ns;
};

/// Puts the subject's tensors, and the cache, as a sample in that mode finds them.
void set_up_sample(Device& device, const Subject& subject, Mode mode);

struct Timing {
  std::vector<double> samples_ns;  ///< Per call
  Median median;
  int calls_per_sample = 1;
  int warm_up_samples = 0;
  int discarded_samples = 0;
  bool held = true;  ///< False once the holding kernel had to be given up, so that launch latency is included
  bool converged = false;
  std::vector<double> host_samples_ns;  ///< How long a call took to return. Empty if it waits for the device

  // In the mode `sustained`.
  std::optional<double> burst_ns;
  std::optional<Conditions> under_load;
};

/// Times work on one device, which it has to itself for as long as it lives.
class Timer {
 public:
  /// Measures what the timer reads with nothing to time, which is then taken off every sample.
  explicit Timer(Device& device);

  [[nodiscard]] double overhead_ns() const { return overhead_ns_; }

  /// In graph mode the subject's work is the replay.
  [[nodiscard]] Timing measure(const Subject& subject, Mode mode, const TimingOptions& options) const;

 private:
  [[nodiscard]] Timing measure_burst(const Subject& subject, Mode mode, const TimingOptions& options) const;
  [[nodiscard]] Timing measure_sustained(const Subject& subject, const TimingOptions& options) const;

  Device& device_;
  Sharing::Claim alone_;
  double overhead_ns_ = 0;
};

}  // namespace assay
