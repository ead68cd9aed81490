#include "harness/cli/process_guard.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <optional>

#include "harness/catalog/plugin_scope.hpp"
#include "harness/support/failure.hpp"

namespace assay {
namespace {

pid_t guarded_process = 0;
std::optional<int> settled_code;

int code_to_exit_with(int asked) {
  if (getpid() != guarded_process || *PluginScope::last_entered() == 0) return asked;
  if (settled_code) return asked != 0 && *settled_code == 0 ? asked : *settled_code;
  std::fprintf(stderr, "assay: plugin %s: it ended the program, with code %d, before the work was done\n",
               PluginScope::last_entered(), asked);
  settled_code = static_cast<int>(Exit::bad_input);
  return *settled_code;
}

[[noreturn]] void end_process(int code) {
  while (true) syscall(SYS_exit_group, code);
}

}  // namespace

void reserve_standard_streams() {
  // Standard output is opened for reading, so that a command whose product it is still finds that it can't write.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDERR_FILENO ? O_WRONLY : O_RDONLY);
  }
}

void guard_exit_code() {
  guarded_process = getpid();
  on_exit(
      [](int asked, void* /*argument*/) {
        if (const int code = code_to_exit_with(asked); code != asked) end_process(code);
      },
      nullptr);
  std::at_quick_exit([] { end_process(code_to_exit_with(0)); });
}

int settle_exit_code(int code) {
  std::fflush(stdout);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  settled_code = code;
  return code;
}

void exit_at_once(int asked) { end_process(code_to_exit_with(asked)); }

}  // namespace assay
