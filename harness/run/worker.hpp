#pragma once

namespace assay {

/// The hidden subcommand that makes the program a worker.
inline constexpr const char* worker_command = "worker";

/// The phase in which the watchdog waits without limit.
inline constexpr const char* waiting_for_lock = "lock";

/// What a worker is to do with a case.
enum class Task {
  check,     ///< And time it, if its settings say so
  time,      ///< Briefly: another process has checked it
  exercise,  ///< Take each of its paths once, on exact buffers, for a sanitizer
  profile,   ///< Call it within the measure phase and do nothing else there, for a profiler
};

/// Answers the driver's requests, on the socket that is standard input, until told to stop.
int serve_driver();

}  // namespace assay
