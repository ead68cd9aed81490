#pragma once

#include <algorithm>
#include <string>

#include "harness/support/phase.hpp"

namespace assay {

/// Decides when a silent worker has hung. It adds up short waits rather than reading a clock, so that the time for
/// which a run is suspended doesn't count.
class Watchdog {
 public:
  static constexpr int tick_milliseconds = 100;

  explicit Watchdog(double timeout_seconds) : timeout_seconds_(timeout_seconds) {}

  void heard(std::string phase) {
    phase_ = std::move(phase);
    running_seconds_ = stopped_seconds_ = 0;
  }

  void waited(double seconds, bool worker_is_stopped) {
    (worker_is_stopped ? stopped_seconds_ : running_seconds_) += std::min(seconds, 1.5e-3 * tick_milliseconds);
  }

  /// A worker that alone is stopped, as by a debugger, gets long enough to be continued, but not for ever.
  [[nodiscard]] bool expired() const {
    return running_seconds_ > limit() || stopped_seconds_ > std::max(60.0, 10 * limit());
  }

  /// The time-out is for a variant's calls. The reference may be far slower.
  [[nodiscard]] double limit() const {
    return phase_ == Phase::generate || phase_ == Phase::reference ? 10 * timeout_seconds_ : timeout_seconds_;
  }

  [[nodiscard]] const std::string& phase() const { return phase_; }

 private:
  double timeout_seconds_;
  std::string phase_ = Phase::generate;
  double running_seconds_ = 0;
  double stopped_seconds_ = 0;
};

}  // namespace assay
