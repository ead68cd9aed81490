#include "harness/support/interruption.hpp"

#include <csignal>
#include <initializer_list>

namespace assay {
namespace {

volatile std::sig_atomic_t caught = 0;

}  // namespace

void catch_interruptions() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler == SIG_IGN) continue;  // As under nohup
    action.sa_handler = [](int number) { caught = number; };
    action.sa_flags = SA_RESETHAND | SA_RESTART;  // A second one kills at once
    sigaction(signal, &action, nullptr);
  }
  std::signal(SIGPIPE, SIG_IGN);  // A closed pipe for the table must not cost the report
}

void throw_if_interrupted() {
  if (caught != 0) throw Interrupted{caught};
}

}  // namespace assay
