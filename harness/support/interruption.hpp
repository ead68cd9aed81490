#pragma once

namespace assay {

/// Thrown in the driver after SIGINT, SIGTERM or SIGHUP, so that it can save its report before it dies.
struct Interrupted {
  int signal;
};

void catch_interruptions();
void throw_if_interrupted();

}  // namespace assay
