#pragma once

namespace assay {

/// The whole program. Returns its exit code.
int run_program_main(int argc, char** argv);

}  // namespace assay
