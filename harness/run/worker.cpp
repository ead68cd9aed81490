#include "harness/run/worker.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "harness/config/config.hpp"
#include "harness/measure/calibration.hpp"
#include "harness/run/case_runner.hpp"
#include "harness/run/channel.hpp"
#include "harness/support/phase.hpp"

namespace assay {
namespace {

/// The parent-death signal doesn't reach a worker that a tool has started, but the driver's end of the socket closes.
void die_with_driver(int socket) {
  std::thread([watched = fcntl(socket, F_DUPFD_CLOEXEC, 0)] {
    pollfd hang_up{watched, POLLRDHUP, 0};
    while (poll(&hang_up, 1, -1) <= 0) {
    }
    _exit(1);
  }).detach();
}

class Worker {
 public:
  explicit Worker(Channel& channel) : channel_(channel) {}

  Json answer(const Json& request) {
    if (request.contains("experiment")) return runner_->run(request);
    try {
      if (request.contains("open")) return open(request);
      return request.contains("calibrate") ? calibrate(*device_) : time_loads(*device_);
    } catch (const Failure& failure) {
      return {{"failure", failure.what()}, {"exit", failure.exit() == Exit::wrong ? Exit::machine : failure.exit()}};
    }
  }

 private:
  Json open(const Json& request) {
    load_plugins(Document("the request", &request.at("config")).root(), ".");
    const std::string wanted = request.at("open");
    const std::optional<std::string> obstacle = wanted == "auto" ? gpu_obstacle() : std::nullopt;
    const std::size_t colon = wanted.find(':');
    const auto index = colon == std::string::npos ? std::nullopt : std::optional(std::stoi(wanted.substr(colon + 1)));
    device_ = wanted == "cpu" || obstacle ? open_cpu() : open_gpu(index, [this] {
      fmt::print(stderr, "assay: waiting for another process to release the GPU\n");
      channel_.send({{"phase", waiting_for_lock}});
    });
    runner_ = std::make_unique<CaseRunner>(*device_);
    Json reply{
        {"label", device_->label()}, {"description", device_->describe()}, {"free_bytes", device_->free_bytes()}};
    if (obstacle) reply["no_gpu"] = *obstacle;
    if (const auto crowding = device_->crowding()) reply["crowding"] = *crowding;
    return reply;
  }

  Channel& channel_;
  std::unique_ptr<Device> device_;
  std::unique_ptr<CaseRunner> runner_;
};

}  // namespace

int serve_driver() {
  std::signal(SIGINT, SIG_IGN);  // The terminal sends it to both, and the driver decides
  const int socket = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
  dup2(Descriptor(open("/dev/null", O_RDONLY | O_CLOEXEC)).get(), STDIN_FILENO);
  die_with_driver(socket);
  keep_freed_memory();
  Channel channel{Descriptor(socket)};
  Phase::listen([&](const char* phase) { channel.send({{"phase", phase}}); });
  Worker worker(channel);
  while (!channel.closed()) {
    const std::optional<Json> request = channel.receive(-1);
    if (request && request->contains("stop")) break;
    if (request) channel.send(worker.answer(*request));
  }
  Phase::listen({});
  return 0;
}

}  // namespace assay
