#include "harness/run/supervisor.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include "harness/config/config.hpp"
#include "harness/support/clock.hpp"
#include "harness/support/interruption.hpp"
#include "harness/support/phase.hpp"

namespace assay {
namespace {

constexpr double start_timeout_seconds = 120;

/// The time-out is for a variant's calls. The reference may be far slower, and another's lock may last any time.
double limit_during(const std::string& phase, double timeout_seconds) {
  if (phase == waiting_for_lock) return INFINITY;
  return phase == Phase::generate || phase == Phase::reference ? 10 * timeout_seconds : timeout_seconds;
}

}  // namespace

Supervisor::Supervisor(WorkerOptions options) : options_(std::move(options)) { start(); }

void Supervisor::start() {
  std::vector<std::string> command = options_.launcher;
  command.insert(command.end(), {own_program().string(), worker_command});
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw machine_limit("can't start a worker: {}", system_error_text());
  }
  channel_.emplace(Descriptor(ends[0]));
  // What a plugin prints goes with the diagnostics, not into the table.
  worker_.emplace(command, Descriptor(ends[1]).get(), STDERR_FILENO);
  worker_is_new_ = true;
  device_ = ask_or_throw({{"open", options_.device}, {"config", config_json(Json::array(), ".")}});
  options_.device = device_.at("label");  // A replacement must use the same device
}

void Supervisor::stop() {
  const double patience_seconds = options_.launcher.empty() ? 30 : 600;
  if (!worker_) return;
  if (std::uncaught_exceptions() == 0) {
    channel_->send({{"stop", true}});
    worker_->reap(patience_seconds);
  }
  worker_.reset();
}

std::variant<Json, Supervisor::Loss> Supervisor::ask(const Json& request, double timeout_seconds) {
  constexpr int tick_milliseconds = 100;
  if (!worker_) throw std::logic_error("no worker is running");
  Channel& channel = *channel_;
  channel.send(request);
  std::string phase = Phase::generate;
  for (WallClock silence;;) {
    std::optional<Json> message;
    double silent_seconds = 0;  // Taken before the waiter's own delays, during which messages may be queueing
    const auto wait = [&] {
      message = channel.receive(tick_milliseconds);
      silent_seconds = message ? 0 : silence.seconds();
    };
    waiter_ ? waiter_(wait) : wait();
    throw_if_interrupted();
    if (message && !message->contains("phase")) return std::move(*message);
    if (message) {
      phase = message->at("phase");
      silence = {};
    }
    const double limit = limit_during(phase, timeout_seconds);
    if (channel.closed() || silent_seconds > limit) {
      const bool timed_out = !channel.closed();
      const std::string ending = worker_->reap(timed_out ? 0 : 5);
      worker_.reset();
      const std::string cause = timed_out ? fmt::format("no call returned for {} s", limit) : "the worker " + ending;
      return Loss{timed_out, fmt::format("{}, in the {} phase", cause, phase)};
    }
  }
}

Json Supervisor::ask_or_throw(const Json& request) {
  std::variant<Json, Loss> answer = ask(request, start_timeout_seconds);
  if (const Loss* loss = std::get_if<Loss>(&answer)) throw machine_limit("can't use the device: {}", loss->reason);
  Json& reply = std::get<Json>(answer);
  if (!reply.contains("failure")) return std::move(reply);
  worker_.reset();
  throw Failure(reply.at("exit").get<Exit>(), reply.at("failure").get<std::string>());
}

Json Supervisor::calibrate() { return ask_or_throw({{"calibrate", true}}); }

Json Supervisor::time_loads() {
  if (!worker_) start();
  worker_is_new_ = false;
  return ask_or_throw({{"time_loads", true}});
}

void Supervisor::renew() {
  if (!worker_is_new_) stop();
}

Json Supervisor::run(const Experiment& experiment, const Case& planned, Task task) {
  if (!worker_) start();
  worker_is_new_ = false;
  const WallClock clock;
  std::variant<Json, Loss> answer = ask({{"experiment", experiment_json(experiment, ".")},
                                         {"id", planned.id},
                                         {"variant", planned.variant},
                                         {"pass", planned.pass},
                                         {"mode", planned.mode},
                                         {"task", task},
                                         {"dump", options_.dump.string()}},
                                        experiment.settings.timeout_seconds);
  Json outcome{{"device", options_.device}, {"checks", Json::array()}};
  if (const Loss* loss = std::get_if<Loss>(&answer)) {
    outcome.update({{"status", loss->timed_out ? "timeout" : "error"}, {"reason", loss->reason}});
  } else {
    outcome.update(std::get<Json>(answer));
  }
  // A CUDA error sticks to its process, and a stray write may have landed anywhere in it.
  const auto wrote_astray = [](const Json& check) {
    return check.at("name") == "memory" && check.at("status") == "fail";
  };
  if (outcome.at("status") == "error" || std::ranges::any_of(outcome.at("checks"), wrote_astray)) stop();
  outcome["seconds"] = std::round(clock.seconds() * 1e4) / 1e4;
  return outcome;
}

}  // namespace assay
