#include "harness/engine/engine.hpp"

#include "harness/check/checks.hpp"
#include "harness/engine/dump.hpp"
#include "harness/engine/timing.hpp"
#include "harness/support/phase.hpp"

namespace assay {
namespace {

struct Skipped {
  std::string reason;
};

/// Empty unless the mode times a graph.
Action graph_for(const Launcher& launcher, Mode mode) {
  if (mode != Mode::graph) return {};
  const Device::Capture captured = launcher.device().capture(launcher.bare_call());
  if (!captured.replay) throw Skipped{"can't be captured in a graph: " + captured.obstacle};
  return captured.replay;
}

/// Takes every path through the variant for a sanitizer to watch, and reads what each wrote.
void exercise(const Launcher& launcher) {
  const Phase phase(Phase::check);
  launcher.run();
  std::ignore = launcher.hashes();
  if (launcher.pass() == Pass::train && launcher.variant().backward)
    launcher.run({.route = RunOptions::Route::separate, .diagnostics = true});
  if (!launcher.overwriters().empty()) launcher.run({.in_place = true});
}

TimingRecord time_briefly(const Workload& workload, const Launcher& launcher, Mode mode) {
  TimingOptions options = workload.experiment().settings.timing;
  options.max_seconds /= 4;
  launcher.run();
  return time_case(workload, launcher, mode, graph_for(launcher, mode), options);
}

void show_to_profiler(const Launcher& launcher) {
  {
    const Phase phase(Phase::warm_up);
    launcher.run();
    launcher.restore_in_outs();
    launcher.device().finish();
  }
  const Action call = launcher.bare_call();
  const Phase phase(Phase::measure);
  call();
  launcher.device().finish();
}

void check_and_time(Workload& workload, const Launcher& launcher, const Request& request, CaseRecord& record) {
  Oracle& oracle = workload.oracle();
  const std::int64_t rows = workload.op().rows.value_or(1);
  record.coverage = {.rows_checked = oracle.sample().row_count().value_or(rows), .rows = rows};
  oracle.truth();
  const Action dump_if_asked = [&] {
    if (!request.dump_folder.empty()) record.dump = dump_case(request.dump_folder, request.id, oracle, launcher);
  };
  const FirstRun first = [&] {
    const Phase phase(Phase::check);
    return run_checks(oracle, launcher, dump_if_asked, record);
  }();
  if (!record.passed()) return;

  const TimingOptions& options = workload.experiment().settings.timing;
  const Action graph = options.enabled ? graph_for(launcher, request.mode) : Action();
  if (options.enabled) record.timing = time_case(workload, launcher, request.mode, graph, options);
  const Phase phase(Phase::check);
  record.add_check(check_after_timing(oracle, launcher, first, graph));
}

Blame blame_for(Exit exit) {
  if (exit == Exit::wrong) return Blame::variant;
  return exit == Exit::machine ? Blame::machine : Blame::input;
}

}  // namespace

void Engine::run_into(const Request& request, CaseRecord& record) {
  std::optional<Phase> generating(Phase::generate);
  if (!workload_ || experiment_ != request.experiment) {
    workload_.reset();  // First, so that two never hold memory at once
    experiment_ = request.experiment;
    workload_ = std::make_unique<Workload>(*experiment_);
  }
  const VariantSpec* variant = workload_->op().find_variant(request.variant);
  if (variant == nullptr) throw Skipped{"the op has no such variant for these parameters"};
  if (variant->on_gpu && !device_.is_gpu()) throw Skipped{"needs a GPU"};
  Device& device = variant->on_gpu ? device_ : *cpu_;
  record.device = device.label();
  if (request.mode == Mode::graph && !device.is_gpu()) throw Skipped{"graphs need a GPU"};

  const Guarding guarding = request.task == Task::exercise ? Guarding::bare : Guarding::guarded;
  const DeviceInputs& inputs = workload_->inputs_on(device, guarding);
  Launcher launcher(inputs, *variant, request.pass);
  record.hashes = workload_->given_hashes();
  for (const TensorSpec* input : launcher.op().inputs(request.pass))
    record.hashes.try_emplace(input->name, hash_text(inputs.hash(input->index)));
  if (const auto objection = launcher.accept()) throw Skipped{*objection};
  record.workspace_bytes = launcher.workspace_bytes();
  generating.reset();

  switch (request.task) {
    case Task::check:
      return check_and_time(*workload_, launcher, request, record);
    case Task::time:
      record.timing = time_briefly(*workload_, launcher, request.mode);
      return;
    case Task::exercise:
      return exercise(launcher);
    case Task::profile:
      return show_to_profiler(launcher);
  }
}

CaseRecord Engine::run(const Request& request) {
  const Range range(request.id);
  CaseRecord record = blank_record(request);
  record.device = device_.label();
  try {
    run_into(request, record);
    if (record.failed()) workload_->drop_device_inputs();
  } catch (const Skipped& skipped) {
    record.end(CaseStatus::skipped, skipped.reason);
  } catch (const Failure& failure) {
    record.end(CaseStatus::error, failure.what());
    record.blame = blame_for(failure.exit());
  } catch (const std::exception& error) {
    record.end(CaseStatus::error, error.what());
  }
  return record;
}

}  // namespace assay
