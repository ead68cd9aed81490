#include <unistd.h>

#include <cstdlib>

#include "harness/cli/command_line.hpp"
#include "harness/cli/process_guard.hpp"

// These run no handlers, so the program stands in for the C library's.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
extern "C" void _exit(int code) { assay::exit_at_once(code); }
extern "C" void _Exit(int code) noexcept { assay::exit_at_once(code); }
// NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)

int main(int argc, char** argv) { return assay::run_program_main(argc, argv); }
