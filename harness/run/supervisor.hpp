#pragma once

#include "harness/config/plan.hpp"
#include "harness/run/worker_process.hpp"

namespace assay {

struct WorkerOptions {
  std::string device = "auto";
  std::vector<std::string> launcher{};  ///< A tool to run the worker under, which then only exercises each variant
  Path dump{};
};

/// Runs cases in a worker process, which it replaces after any crash, error or hang. The driver itself never opens a
/// GPU, so nothing that a kernel does can reach it.
class Supervisor {
 public:
  /// Throws if the device can't be opened.
  explicit Supervisor(WorkerOptions options);
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor() { stop(); }

  /// `label`, `description`, `free_bytes`, and `no_gpu` (the reason) if `auto` fell back to the CPU.
  [[nodiscard]] const Json& device() const { return device_; }
  [[nodiscard]] bool has_gpu() const { return device_.at("label") != "cpu"; }

  /// Called several times a second while a worker is busy.
  void while_waiting(std::function<void()> callback) { while_waiting_ = std::move(callback); }

  Json calibrate();

  /// The outcome fields of the case's entry in a report, whatever becomes of the worker.
  Json run(const Experiment& experiment, const Case& planned);

  /// Lets the worker end by itself, so that a tool around it can finish its output.
  void stop();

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
  std::optional<WorkerProcess> worker_;
  std::function<void()> while_waiting_;
};

}  // namespace assay
