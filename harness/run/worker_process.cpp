#include "harness/run/worker_process.hpp"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "harness/support/clock.hpp"
#include "harness/support/failure.hpp"

namespace assay {

WorkerProcess::WorkerProcess(const std::vector<std::string>& command) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw machine_limit("can't start a worker: {}", system_error_text());
  }
  channel_.emplace(Descriptor(ends[0]));
  const Descriptor far_end(ends[1]);
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });

  const pid_t driver = getpid();
  pid_ = fork();
  if (pid_ < 0) throw machine_limit("can't start a worker: {}", system_error_text());
  if (pid_ > 0) return;

  // What a plugin prints goes with the diagnostics, not into the table.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() == driver && dup2(far_end.get(), STDIN_FILENO) >= 0 && dup2(STDERR_FILENO, STDOUT_FILENO) >= 0) {
    execv(words[0], words.data());
  }
  _exit(127);
}

std::string WorkerProcess::reap(double patience_seconds) {
  if (pid_ <= 0) return "ended";
  int status = 0;
  for (const WallClock clock; waitpid(pid_, &status, WNOHANG) == 0;) {
    if (clock.seconds() >= patience_seconds) kill(pid_, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  pid_ = -1;
  if (!WIFSIGNALED(status)) return fmt::format("exited with code {}", WEXITSTATUS(status));
  if (WTERMSIG(status) == SIGKILL) return "was killed, perhaps for lack of memory";
  return fmt::format("crashed with signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
}

}  // namespace assay
