#pragma once

#include "harness/config/plan.hpp"
#include "harness/run/channel.hpp"
#include "harness/run/worker.hpp"
#include "harness/support/child_process.hpp"

namespace assay {

struct WorkerOptions {
  std::string device = "auto";
  // NOLINTNEXTLINE(readability-redundant-member-init): the braces let initialisers leave it out
  std::vector<std::string> launcher{};  ///< A tool to run the worker under
  Path dump{};
};

/// Takes the outcome of the case at a position in the plan.
using RecordOutcome = std::function<void(std::size_t position, Json outcome)>;

/// Runs cases in a worker process, which it replaces after any crash, error or hang. The driver itself never opens a
/// GPU, so nothing that a kernel does can reach it.
class Supervisor {
 public:
  /// Throws if the device can't be opened.
  explicit Supervisor(WorkerOptions options);
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor() { stop(); }  // NOLINT(bugprone-exception-escape): the JSON library's unreachable throw

  /// `label`, `description`, `free_bytes`, `no_gpu` (the reason) if `auto` fell back to the CPU, and `crowding` (a
  /// warning) if another process uses the GPU.
  [[nodiscard]] const Json& device() const { return device_; }
  [[nodiscard]] bool has_gpu() const { return device_.at("label") != "cpu"; }

  /// Every wait for the worker, none longer than a moment, then goes through `waiter`.
  using Waiter = std::function<void(const std::function<void()>& wait)>;
  void wait_with(Waiter waiter) { waiter_ = std::move(waiter); }

  Json calibrate();

  /// The median times of a few fixed loads, by name.
  Json time_loads();

  /// The outcome fields of the case's entry in a report, whatever becomes of the worker.
  Json run(const Experiment& experiment, const Case& planned, Task task = Task::check);

  /// Lets the worker end by itself, so that a tool around it can finish its output.
  void stop();
  void kill() { worker_.reset(); }

  /// Sees to it that what is timed next is timed by a process that has timed nothing else.
  void renew();

 private:
  struct Loss {
    bool timed_out;
    std::string reason;
  };

  void start();
  std::variant<Json, Loss> ask(const Json& request, double timeout_seconds);
  Json ask_or_throw(const Json& request);

  WorkerOptions options_;
  Json device_;
  std::optional<Channel> channel_;
  std::optional<ChildProcess> worker_;
  bool worker_is_new_ = false;
  Waiter waiter_;
};

}  // namespace assay
