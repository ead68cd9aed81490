#include "tests/support/process.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "harness/support/clock.hpp"

namespace assay::test {

Process::Process(const Words& command, const Path& folder)
    : out_(memfd_create("out", MFD_CLOEXEC)), err_(memfd_create("err", MFD_CLOEXEC)) {
  std::vector<char*> words;
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  pid_ = fork();
  if (pid_ < 0) throw std::runtime_error("can't fork");
  if (pid_ > 0) return;
  for (const int signal : {SIGINT, SIGHUP}) std::signal(signal, SIG_DFL);  // Background jobs and nohup ignore these
  if (chdir(folder.c_str()) == 0 && dup2(out_.get(), STDOUT_FILENO) >= 0 && dup2(err_.get(), STDERR_FILENO) >= 0) {
    execvp(words[0], words.data());
  }
  _exit(127);
}

Process::~Process() {
  if (pid_ > 0 && kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
}

std::vector<pid_t> Process::children() const {
  std::vector<pid_t> found;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    std::string status;
    std::getline(std::ifstream(entry.path() / "stat"), status);
    // "pid (name) state parent ..."
    const std::size_t name_end = status.rfind(") ");
    if (name_end != std::string::npos && std::stoi(status.substr(name_end + 4)) == pid_) {
      found.push_back(std::stoi(status));
    }
  }
  return found;
}

Outcome Process::wait() {
  int status = 0;
  waitpid(pid_, &status, 0);
  pid_ = -1;
  const auto contents = [](const Descriptor& file) { return read_file(fmt::format("/proc/self/fd/{}", file.get())); };
  return {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status), contents(out_), contents(err_)};
}

bool is_running(pid_t pid) {
  std::string status;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", pid)), status);
  return !status.empty() && status.find(") Z ") == std::string::npos;
}

bool is_installed(const std::string& program) {
  return Process({"sh", "-c", R"(command -v "$0")", program}, "/").wait().exit == 0;
}

bool eventually(const std::function<bool()>& holds) {
  for (const WallClock clock; clock.seconds() < 30; std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    if (holds()) return true;
  }
  return false;
}

}  // namespace assay::test
