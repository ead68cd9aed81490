#include "harness/driver/supervisor.hpp"

#include <unistd.h>

#include <utility>

#include "harness/support/clock.hpp"
#include "harness/support/interruption.hpp"
#include "harness/support/watchdog.hpp"

namespace assay {

Supervisor::Supervisor(std::string device, std::vector<std::string> wrapper)
    : wrapper_(std::move(wrapper)), device_{.label = std::move(device)} {
  start();
}

template <class Answer>
Answer Supervisor::ask_or_throw(const Command& command) {
  constexpr double timeout_seconds = 120;
  std::variant<Reply, Loss> outcome = ask(command, timeout_seconds);
  if (const Loss* loss = std::get_if<Loss>(&outcome)) throw machine_limit("can't use the device: {}", loss->reason);
  auto& reply = std::get<Reply>(outcome);
  if (auto* answer = std::get_if<Answer>(&reply)) return std::move(*answer);
  worker_.reset();
  const Refusal& refusal = std::get<Refusal>(reply);
  throw Failure(refusal.exit, refusal.message);
}

// What a plugin prints goes with the diagnostics, not into the table.
Supervisor::Process::Process(const std::vector<std::string>& command, Descriptor own_end, const Descriptor& its_end)
    : channel(std::move(own_end)), child(command, its_end.get(), STDERR_FILENO, ChildProcess::Group::own) {}

std::unique_ptr<Supervisor::Process> Supervisor::launch() const {
  std::vector<std::string> command = wrapper_;
  std::ranges::copy(own_program().command_at(pinned_program().location()), std::back_inserter(command));
  command.emplace_back(worker_command);
  auto [own_end, its_end] = socket_pair();
  return std::make_unique<Process>(command, std::move(own_end), its_end);
}

void Supervisor::start() {
  worker_ = launch();
  worker_is_new_ = true;
  worker_tag_.clear();
  // The label names one device from now on, so a replacement opens the same.
  device_ = ask_or_throw<OpenedDevice>(OpenDevice{device_.label, loaded_plugins(), code_.emplace().location()});
  if (!loaded_plugins().empty())
    code_->read();  // Fingerprints are slow only at first, and a gate's round now waits anyway
}

void Supervisor::dismiss() {
  if (worker_) worker_->channel.send(encode_command(Stop{}));
}

void Supervisor::stop() {
  const double patience_seconds = wrapper_.empty() ? 30 : 600;
  if (!worker_) return;
  if (std::uncaught_exceptions() == 0) {
    dismiss();
    worker_->child.reap(patience_seconds);
  }
  worker_.reset();
}

std::variant<Reply, Supervisor::Loss> Supervisor::ask(const Command& command, double timeout_seconds) {
  if (!worker_) throw std::logic_error("no worker is running");
  Channel& channel = worker_->channel;
  channel.send(encode_command(command));
  for (Watchdog watchdog(timeout_seconds);;) {
    // A process that the worker has forked keeps the socket open, so its closing is not the only sign of an end.
    const bool was_running = worker_->child.is_running();
    std::optional<Json> message;
    const auto wait = [&] {
      const WallClock clock;
      message = channel.receive(was_running ? Watchdog::tick_milliseconds : 0);
      if (!message) watchdog.waited(clock.seconds(), worker_->child.is_stopped());
    };
    waiter_ ? waiter_(wait) : wait();
    throw_if_interrupted();
    if (std::optional<Reply> reply = message ? decode_reply(*message) : std::nullopt) {
      auto* progress = std::get_if<Progress>(&*reply);
      if (progress == nullptr) return std::move(*reply);
      had_company_ |= progress->has_company;
      watchdog.heard(std::move(progress->phase));
      continue;
    }
    const bool ended = message || channel.closed() || !was_running;
    if (!ended && !watchdog.expired()) continue;

    const std::string ending = worker_->child.reap(ended ? 5 : 0);
    const std::string cause =
        ended ? "the worker " + ending : fmt::format("no call returned for {} s", watchdog.limit());
    Loss loss{fmt::format("{}, in the {} phase", cause, watchdog.phase()), !ended,
              ended && worker_->child.was_interrupted()};
    worker_.reset();
    return loss;
  }
}

Calibration Supervisor::calibrate() { return ask_or_throw<Calibration>(Calibrate{}); }

LoadTimes Supervisor::time_loads() {
  if (!worker_) start();
  worker_is_new_ = false;
  return ask_or_throw<LoadTimes>(TimeLoads{});
}

void Supervisor::prepare(const Plan& plan) {
  std::optional<std::size_t> last;
  for (const Case& planned : plan.cases) {
    const Experiment& experiment = plan.experiments[planned.experiment];
    if (!worker_ || !experiment.settings.timing.enabled ||
        std::exchange(last, planned.experiment) == planned.experiment)
      continue;
    ask(request_for(experiment, planned, Task::declare), experiment.settings.timeout_seconds);
  }
}

void Supervisor::renew() {
  if (!worker_is_new_) stop();
}

/// Others on the GPU must never decide a verdict, so a case that ran out of memory or time gets another try alone.
CaseRecord Supervisor::run(const Request& request) {
  had_company_ = false;
  CaseRecord record = run_once(request);
  const bool may_be_crowded =
      record.cause == Cause::out_of_memory || (record.status == CaseStatus::timeout && had_company_);
  if (!may_be_crowded || !device_.is_gpu() || is_guest_) return record;
  stop();
  Request alone = request;
  alone.is_alone = true;
  return run_once(alone);
}

CaseRecord Supervisor::run_once(const Request& request) {
  if (!worker_) start();
  worker_is_new_ = false;
  if (worker_tag_.empty()) worker_tag_ = hash_text(stream_key(0, request.id)).substr(0, 12);
  const std::optional<ProblemFiles>& problem = request.experiment->problem;
  const WallClock clock;
  std::variant<Reply, Loss> outcome = ask(request, request.experiment->settings.timeout_seconds);
  CaseRecord record = blank_record(request);
  record.device = device_.label;
  if (const Loss* loss = std::get_if<Loss>(&outcome)) {
    record.end(loss->timed_out ? CaseStatus::timeout : CaseStatus::error, loss->reason);
    record.interrupted = loss->interrupted;
  } else if (const auto* refusal = std::get_if<Refusal>(&std::get<Reply>(outcome))) {
    record.end(CaseStatus::error, refusal->message);
    record.blame = refusal->exit == Exit::machine ? Blame::machine : Blame::input;
  } else {
    record = std::get<CaseRecord>(std::get<Reply>(std::move(outcome)));
  }
  record.worker = worker_tag_;
  if (problem || !loaded_plugins().empty()) record.loaded = code_.value().read();
  if (problem && problem->solutions.contains(request.variant)) kill();  // It may have changed anything in its process
  // A CUDA error sticks to its process, and a stray write may have landed anywhere in it.
  const CheckResult* memory = record.find_check("memory");
  if (record.status == CaseStatus::error || (memory != nullptr && memory->failed())) stop();
  record.seconds = std::round(clock.seconds() * 1e4) / 1e4;
  return record;
}

}  // namespace assay
