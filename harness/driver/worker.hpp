#pragma once

namespace assay {

/// Answers the driver's commands, on the socket that is standard input, until told to stop.
int serve_driver();

}  // namespace assay
