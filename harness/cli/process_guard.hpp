#pragma once

// Keeps the program's surroundings, and the plugins that it loads, from changing what it reports.

namespace assay {

/// A closed standard stream's number would go to the next file or socket that is opened, and with it the output.
void reserve_standard_streams();

/// From now on, an exit that `main` didn't choose is an error that names the plugin.
void guard_exit_code();

/// The process ends with this code, whatever a plugin's destructors do. What they print goes to standard error.
int settle_exit_code(int code);

/// In place of `_exit`, which runs no handlers.
[[noreturn]] void exit_at_once(int asked);

}  // namespace assay
