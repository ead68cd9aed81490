#include "harness/support/program.hpp"

namespace assay {
namespace {

Program& this_program() {
  static Program program = [] {
    const Path executable = std::filesystem::read_symlink("/proc/self/exe");
    return Program{.file = executable, .prefix = executable.parent_path().parent_path()};
  }();
  return program;
}

}  // namespace

const Program& own_program() { return this_program(); }
void set_own_program(Program program) { this_program() = std::move(program); }

}  // namespace assay
