#pragma once

namespace assay {

/// The hidden subcommand that makes the program a worker.
inline constexpr const char* worker_command = "worker";

/// The phase in which the watchdog waits without limit.
inline constexpr const char* waiting_for_lock = "lock";

/// Answers the driver's requests, on the socket that is standard input, until told to stop.
int serve_driver();

}  // namespace assay
