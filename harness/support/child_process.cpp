#include "harness/support/child_process.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <thread>

#include <array>
#include "harness/support/failure.hpp"
#include "harness/support/interruption.hpp"
#include "harness/support/program.hpp"

namespace assay {
namespace {

std::optional<pid_t> forked_warm(const std::vector<std::string>& command, int input, int output,
                                 ChildProcess::Group group, const std::vector<std::string>& environment) {
  const Program& own = own_program();
  const auto [unmatched, arguments] = std::ranges::mismatch(own.launcher, command);
  if (!own.fork_warm || unmatched != own.launcher.end()) return std::nullopt;
  return own.fork_warm({arguments, command.end()}, input, output, group == ChildProcess::Group::own, environment);
}

void close_from(int first) {
  constexpr long close_range = 436;  // Linux before 5.9 lacks it, and so do its headers
  if (syscall(close_range, first, ~0U, 0) == 0) return;
  for (auto descriptor = sysconf(_SC_OPEN_MAX) - 1; descriptor >= first; --descriptor)
    close(static_cast<int>(descriptor));
}

}  // namespace

ChildProcess::ChildProcess(const std::vector<std::string>& command, int input, int output, Group group,
                           const std::vector<std::string>& environment)
    : group_(group), pid_(forked_warm(command, input, output, group, environment).value_or(-1)) {
  if (pid_ > 0) return;
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  std::vector<char*> settings;
  settings.reserve(environment.size());
  for (const std::string& setting : environment) settings.push_back(const_cast<char*>(setting.c_str()));
  for (char** inherited = environ; *inherited != nullptr && group != Group::apart; ++inherited) {
    const std::string_view name(*inherited, std::strcspn(*inherited, "=") + 1);
    if (std::ranges::none_of(environment, [&](const std::string& each) { return each.starts_with(name); }))
      settings.push_back(*inherited);
  }
  settings.push_back(nullptr);
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ < 0) throw machine_limit("can't start {}: {}", command[0], system_error_text());
  if (group != Group::shared) setpgid(pid_, pid_);  // In both processes, since either may be the first to rely on it
  if (pid_ > 0) return;

  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() == parent && dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0) {
    if (group == Group::apart) {
      dup2(output, STDERR_FILENO);
      close_from(STDERR_FILENO + 1);
    }
    execve(words[0], words.data(), settings.data());
  }
  _exit(127);
}

bool ChildProcess::is_running() {
  int status = 0;
  if (!status_ && waitpid(pid_, &status, WNOHANG) != 0) {
    status_ = status;
    if (group_ != Group::shared) kill(-pid_, SIGKILL);
  }
  return !status_;
}

bool ChildProcess::is_stopped() const {
  siginfo_t change{};
  return !status_ && waitid(P_PID, pid_, &change, WSTOPPED | WNOHANG | WNOWAIT) == 0 && change.si_pid == pid_;
}

bool ChildProcess::was_interrupted() const {
  constexpr std::array from_outside{SIGKILL, SIGTERM, SIGINT,  SIGHUP,  SIGQUIT,
                                    SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ, SIGPIPE};
  return status_ && WIFSIGNALED(*status_) && std::ranges::count(from_outside, WTERMSIG(*status_)) > 0;
}

std::optional<int> ChildProcess::exit_code() const {
  return status_ && WIFEXITED(*status_) ? std::optional(WEXITSTATUS(*status_)) : std::nullopt;
}

std::string ChildProcess::reap(double patience_seconds) {
  // Counting pauses, unlike reading a clock, leaves out the time for which this process is suspended.
  for (std::int64_t milliseconds = 0; is_running(); ++milliseconds) {
    if (static_cast<double>(milliseconds) >= 1000 * patience_seconds) kill(pid_, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  if (const auto code = exit_code()) return fmt::format("exited with code {}", *code);
  const int signal = WTERMSIG(status_.value_or(0));
  if (signal == SIGKILL) return "was killed, perhaps for lack of memory";
  if (was_interrupted()) return fmt::format("was ended by signal {} ({})", signal, strsignal(signal));
  return fmt::format("crashed with signal {} ({})", signal, strsignal(signal));
}

RunningProgram::RunningProgram(const std::vector<std::string>& command, const std::vector<std::string>& environment,
                               int input)
    : output_(memfd_create("output", MFD_CLOEXEC)),
      child_(command, input >= 0 ? input : Descriptor(open("/dev/null", O_RDONLY | O_CLOEXEC)).get(), output_.get(),
             ChildProcess::Group::shared, environment) {}

Finished RunningProgram::wait() {
  for (; child_.is_running(); std::this_thread::sleep_for(std::chrono::milliseconds(2))) throw_if_interrupted();
  throw_if_interrupted();
  return {child_.exit_code(), child_.reap(0), read_file(fmt::format("/proc/self/fd/{}", output_.get()))};
}

Finished run_program(const std::vector<std::string>& command, const std::vector<std::string>& environment) {
  return RunningProgram(command, environment).wait();
}

std::pair<Descriptor, Descriptor> socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw machine_limit("can't start a process: {}", system_error_text());
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

}  // namespace assay
