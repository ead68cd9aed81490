#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "harness/support/clock.hpp"
#include "harness/support/phase.hpp"
#include "harness/support/watchdog.hpp"

namespace assay {

/// Speaks for a check that has no supervisor, as in a Python program. On a terminal it shows what the check is doing
/// once that has lasted a second, and anywhere it says what a stalled one waits for. It has a thread of its own, since
/// the check's may be blocked in the driver.
class Heartbeat {
 public:
  Heartbeat(std::string subject, double stall_seconds);
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;
  ~Heartbeat();

  void retitle(std::string subject);

  /// For a process that another one replaces. A call that takes longer than this ends it, with one of the codes below.
  /// `is_crowded` says whether others may be slowing it down, and is called from another thread.
  static void end_process_on_hang(double timeout_seconds, bool (*is_crowded)());
  static constexpr int hung_exit_code = 124;
  static constexpr int crowded_out_exit_code = 123;

 private:
  void beat(const std::stop_token& stop, double stall_seconds);

  std::string subject_;
  std::mutex mutex_;
  std::condition_variable_any woken_;
  const char* phase_ = Phase::generate;
  WallClock since_progress_;
  Watchdog watchdog_;
  bool has_told_of_stall_ = false;
  bool was_crowded_ = false;  ///< Since the last progress
  std::jthread thread_;
};

}  // namespace assay
