#include "harness/terminal/heartbeat.hpp"

#include <fmt/format.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cmath>
#include <utility>

#include "harness/support/text.hpp"
#include "harness/terminal/print.hpp"
#include "harness/terminal/progress_bar.hpp"

namespace assay {
namespace {

double hang_seconds = INFINITY;
bool (*is_crowded_now)() = nullptr;

const char* worker_in(std::string_view phase) {
  if (phase == Phase::generate) return "the inputs";
  if (phase == Phase::lock) return "its turn on the GPU";
  return phase == Phase::reference ? "the reference" : "the kernel";
}

}  // namespace

Heartbeat::Heartbeat(std::string subject, double stall_seconds)
    : subject_(std::move(subject)),
      watchdog_(hang_seconds),
      thread_([this, stall_seconds](const std::stop_token& stop) { beat(stop, stall_seconds); }) {
  Phase::listen([this](const char* phase) {
    const std::scoped_lock lock(mutex_);
    phase_ = phase;
    since_progress_ = {};
    watchdog_.heard(phase);
    has_told_of_stall_ = was_crowded_ = false;
  });
}

Heartbeat::~Heartbeat() { Phase::listen({}); }

void Heartbeat::end_process_on_hang(double timeout_seconds, bool (*is_crowded)()) {
  hang_seconds = timeout_seconds;
  is_crowded_now = is_crowded;
}

void Heartbeat::retitle(std::string subject) {
  const std::scoped_lock lock(mutex_);
  subject_ = std::move(subject);
}

void Heartbeat::beat(const std::stop_token& stop, double stall_seconds) {
  ProgressBar line;
  line.begin_uncounted();
  std::unique_lock lock(mutex_);
  const std::chrono::milliseconds tick(Watchdog::tick_milliseconds);
  while (!woken_.wait_for(lock, stop, tick, [&] { return stop.stop_requested(); })) {
    watchdog_.waited(std::chrono::duration<double>(tick).count(), false);
    was_crowded_ |= is_crowded_now != nullptr && is_crowded_now();
    if (watchdog_.expired()) syscall(SYS_exit_group, was_crowded_ ? crowded_out_exit_code : hung_exit_code);
    if (std::isinf(hang_seconds) && since_progress_.seconds() > stall_seconds &&
        !std::exchange(has_told_of_stall_, true)) {
      line.clear();
      print_error(fmt::format(
          "{} has waited {:.0f} s for one call of {}. If that hangs on the GPU, only ending the process stops it",
          printable(subject_), since_progress_.seconds(), worker_in(phase_)));
    }
    line.now_running(fmt::format("{}: {}", subject_, worker_in(phase_)));
    line.draw();
  }
  line.clear();
}

}  // namespace assay
